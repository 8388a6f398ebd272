//! Facts that llc takes from the IR module, and that a line added to it can restore.

use std::cell::LazyCell;

use memchr::memmem;
use rustc_hash::FxHashSet;
use wavesched_amdgpu::Convention;

use super::scopes::Scopes;
use super::{Loss, Repairs};
use crate::MirFunction;
use crate::source::Source;
use crate::syntax::cursor::{Span, line_end, line_start};
use crate::syntax::ir_module::{IrModule, UNNAMED, global_name};
use crate::syntax::yaml;

pub(super) fn repair(
    source: &Source<'_>,
    functions: &[(usize, &MirFunction<'_>)],
    repairs: &mut Repairs,
) {
    let (text, ir) = (source.text, source.ir);
    let is_first_word = |&at: &usize| ir[line_start(ir, at)..at].trim_ascii().is_empty();
    let Some(first) = memmem::find_iter(ir.as_bytes(), "define ").find(is_first_word) else {
        return;
    };
    let (globals, first_line) = (&ir[..line_start(ir, first)], line_start(ir, first));
    let declared: LazyCell<FxHashSet<&str>, _> =
        LazyCell::new(|| globals.lines().map(str::trim_ascii).collect());
    let has_named_barriers = globals.contains("target(\"amdgcn.named.barrier\"");
    let (mut module, mut scopes, mut lines) = (IrModule::new(ir), Scopes::default(), Vec::new());

    for &(index, function) in functions {
        let is_callable = function.kernel.convention == Convention::Callable;
        let is_unnamed = yaml::unquote(function.document.name).is_empty();
        let fences = Scopes::fences(function);
        if !(is_callable || is_unnamed || has_named_barriers || function.kernel.dynamic_lds)
            && fences.is_empty()
        {
            continue;
        }
        let Some(header) = module.header(function.name()) else { continue };
        let name = escaped(function.name());
        scopes.learn(index, &fences, header.body());

        // Callers have been told that it saves registers. With interprocedural allocation, a
        // function would not if it is local and nobody has its address.
        let is_local = |word| matches!(word, "internal" | "private");
        if is_callable && header.prefix.split_ascii_whitespace().any(is_local) {
            lines.push(format!("@\"wavesched.saves.{name}\" = private constant ptr @\"{name}\", section \"llvm.metadata\""));
        }
        // This array tells llc that the kernel gets the hidden argument with its dynamic LDS's size.
        let has_hidden_arguments =
            !header.attributes.iter().any(|(key, _)| *key == "amdgpu-no-implicitarg-ptr");
        if function.kernel.convention == Convention::Kernel
            && has_hidden_arguments
            && module.names_dynamic_lds(&header)
            && source.is_for("amdhsa")
            && !globals.contains(&format!("llvm.amdgcn.{name}.dynlds"))
        {
            lines.push(format!(
                "@\"llvm.amdgcn.{name}.dynlds\" = external addrspace(3) global [0 x i8]"
            ));
        }
        if has_named_barriers
            && function.gpu.name().starts_with("gfx125")
            && header.body().contains("ptr addrspace(3) @")
            && header.body().contains(".barrier.")
        {
            repairs.losses.push((index, Loss::NamedBarriers));
        }
        if is_unnamed {
            repairs.losses.extend(
                rename(function, &mut repairs.replacements).err().map(|loss| (index, loss)),
            );
        }
    }
    lines.retain(|line| !declared.contains(line.as_str()));

    let next_line = |at: usize| ir.len().min(line_end(ir, at) + 1);
    let (indent, end) = yaml::margins(&ir[first_line..next_line(first)]);
    let mut entry = next_line(first);
    if ir[entry..next_line(entry)].trim_ascii_end().ends_with(':') {
        entry = next_line(entry);
    }
    for (at, lines) in [(first_line, lines), (entry, scopes.mentions(ir, &mut repairs.losses))] {
        let added = lines.iter().flat_map(|line| [indent, line, end]).collect();
        repairs.replacements.push((Span::point(Span::locate(text, ir).start() + at), added));
    }
}

/// `name` as it stands between the quotes of LLVM IR.
fn escaped(name: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    name.bytes().map(byte).collect()
}

/// Gives a function without a name that of its symbol. That is certain only if it is the module's
/// one such global, and no instruction names it.
fn rename(function: &MirFunction<'_>, out: &mut Vec<(Span, String)>) -> Result<(), Loss> {
    let (text, ir) = (function.source.text, function.source.ir);
    let marks = memchr::memchr_iter(b'@', text.as_bytes());
    let is_number = |name: &[u8]| !name.is_empty() && name.iter().all(u8::is_ascii_digit);
    let mut numbered = marks.filter(|at| is_number(&global_name(&text[at + 1..]).0));
    let (Some(at), None) = (numbered.next(), numbered.next()) else { return Err(Loss::Name) };
    if at >= Span::locate(text, ir).end() {
        return Err(Loss::Name);
    }
    out.push((
        Span::new(at + 1, text.len() - global_name(&text[at + 1..]).1.len()),
        UNNAMED.into(),
    ));
    out.push((Span::locate(text, function.document.name), UNNAMED.into()));
    Ok(())
}
