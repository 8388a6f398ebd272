//! Puts hints for LLVM's allocator into the `registers:` list.

use std::fmt::Write;
use std::io;

use rustc_hash::FxHashMap;
use wavesched_amdgpu::{Class, PhysReg};
use wavesched_ir::{Bank, Function, Reg};

use crate::MirFunction;
use crate::syntax::cursor::{Span, line_start};
use crate::syntax::register_list::Entry;
use crate::write::fields::Fields;
use crate::write::invalid;
use crate::write::names::Names;

/// Adds to `fields` the replacements that make `hints` the only hints to vector registers.
pub(super) fn replacements(
    parsed: &MirFunction<'_>,
    function: &Function,
    hints: &[(Reg, u16)],
    names: &Names<'_>,
    fields: &mut Fields,
) -> io::Result<()> {
    if hints.is_empty() && !names_vector_register(parsed.registers.list) {
        return Ok(());
    }
    let text = parsed.source.text;
    let mut units = vec![None; function.reg_count()];
    for &(reg, unit) in hints {
        *units.get_mut(reg.index()).ok_or_else(|| invalid("a hint names no register"))? =
            Some(unit);
    }
    // Thousands of hints name a few hundred physical registers.
    let mut known = FxHashMap::default();
    let mut name_of = |reg: Reg, unit: u16, fields: &mut Fields| {
        let name = || Some(fields.keep(&physical_name(function, reg, unit)?));
        let class = function.class(reg);
        known.entry((class.lanes, class.align, unit)).or_insert_with(name).clone()
    };
    for (entry, reg) in parsed.registers.listed() {
        let hint = reg.and_then(|reg| name_of(reg, units[reg.index()].take()?, fields));
        match hint {
            Some(name) if entry.preferred.is_empty() => {
                let end = Span::point(entry.id.end());
                fields.replace_with(end, &new_key(text, entry));
                fields.replace(end, name);
            }
            Some(name) => fields.replace(entry.preferred, name),
            None if names_vector_register(entry.preferred.of(text)) => {
                fields.replace_with(entry.preferred, "''");
            }
            None => {}
        }
    }

    let list = parsed.registers.list.trim_ascii_end();
    let Some(item) = list.lines().skip(1).find(|line| line.trim_ascii_start().starts_with('-'))
    else {
        return Ok(());
    };
    let indent = &item[..item.len() - item.trim_ascii_start().len()];
    let line_break = line_break(text, Span::locate(text, item).start());
    let end = Span::point(Span::locate(text, list).end());
    let unlisted = |(index, unit): (usize, Option<u16>)| {
        let reg = Reg::new(index);
        let name = name_of(reg, unit?, fields)?;
        let id = names.fresh_number(reg).or_else(|| parsed.reg_name(reg)[1..].parse().ok())?;
        Some((id, Class::of(function.class(reg))?.name(), name))
    };
    let unlisted: Vec<_> = units.into_iter().enumerate().filter_map(unlisted).collect();
    for (id, class, name) in unlisted {
        let item =
            format!("{line_break}{indent}- {{ id: {id}, class: {class}, preferred-register: ");
        fields.replace_with(end, &item);
        fields.replace(end, name);
        fields.replace_with(end, " }");
    }
    Ok(())
}

fn names_vector_register(text: &str) -> bool {
    memchr::memchr_iter(b'$', text.as_bytes())
        .any(|at| matches!(text.get(at..at + 5), Some("$vgpr" | "$agpr")))
}

/// What must follow the `id` of an `entry` that has no field for a hint.
fn new_key(text: &str, entry: &Entry) -> String {
    let start = line_start(text, entry.id.start());
    let before = &text[start..entry.id.start()];
    let in_braces =
        before.contains(['{', ',']) || text[entry.id.end()..].trim_start().starts_with([',', '}']);
    let separator = if in_braces {
        ", ".to_owned()
    } else {
        line_break(text, start).to_owned() + &" ".repeat(before.find("id").unwrap_or(0))
    };
    separator + "preferred-register: "
}

/// What ends the line before the one that starts at `start`.
fn line_break(text: &str, start: usize) -> &'static str {
    if text[..start].ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// The quoted name of the physical register for `reg` at `unit`, if its class has such a one.
fn physical_name(function: &Function, reg: Reg, unit: u16) -> Option<String> {
    let (machine, class) = (function.machine(), function.class(reg));
    let (bank, first) = machine.locate(unit)?;
    let file = match bank {
        Bank::Scalar => "sgpr",
        Bank::Accumulator => "agpr",
        Bank::Vector | Bank::Either => "vgpr",
    };
    let mut name = String::with_capacity(8 * class.dwords() as usize + 8);
    for part in 0..class.dwords() {
        let lead = if part == 0 { "'$" } else { "_" };
        write!(name, "{lead}{file}{}", u32::from(first) + part).expect("a string takes any text");
    }
    let fits = class.lanes.0 > 1 && first.is_multiple_of(class.align.into());
    (fits && PhysReg::named(&name["'$".len()..]).is_some()).then(|| name + "'")
}
