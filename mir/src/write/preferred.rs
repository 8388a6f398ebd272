//! Puts hints for LLVM's allocator into the `registers:` list.

use std::io;

use wavesched_amdgpu::{Class, PhysReg};
use wavesched_ir::{Bank, Function, Reg};

use crate::syntax::cursor::{Span, line_start};
use crate::syntax::register_list::Entry;
use crate::write::invalid;
use crate::write::names::Names;
use crate::{Edit, MirFunction};

/// Adds the replacements for `edit`'s hints to `fields`.
pub(super) fn replacements(
    parsed: &MirFunction<'_>,
    edit: &Edit<'_>,
    names: &Names<'_>,
    fields: &mut Vec<(Span, String)>,
) -> io::Result<()> {
    let text = parsed.source.text;
    let mut units = vec![None; edit.function.reg_count()];
    for &(reg, unit) in edit.preferred {
        *units.get_mut(reg.index()).ok_or_else(|| invalid("a hint names no register"))? =
            Some(unit);
    }
    for (entry, reg) in parsed.registers.listed() {
        let hint = reg.and_then(|reg| Some((reg, units[reg.index()].take()?)));
        if let Some(name) = hint.and_then(|(reg, unit)| physical_name(edit.function, reg, unit)) {
            fields.push(set_field(text, entry, &name));
        }
    }

    let list = parsed.registers.list.trim_ascii_end();
    let Some(item) = list.lines().skip(1).find(|line| line.trim_ascii_start().starts_with('-'))
    else {
        return Ok(());
    };
    let indent = &item[..item.len() - item.trim_ascii_start().len()];
    let line_break = line_break(text, Span::locate(text, item).start());
    let unlisted = units.into_iter().enumerate().filter_map(|(index, unit)| {
        let reg = Reg::new(index);
        let name = physical_name(edit.function, reg, unit?)?;
        let id = names.fresh_number(reg).or_else(|| parsed.reg_name(reg)[1..].parse().ok())?;
        let class = Class::of(edit.function.class(reg))?.name();
        Some(format!(
            "{line_break}{indent}- {{ id: {id}, class: {class}, preferred-register: {name} }}"
        ))
    });
    fields.push((Span::point(Span::locate(text, list).end()), unlisted.collect()));
    Ok(())
}

fn set_field(text: &str, entry: &Entry, name: &str) -> (Span, String) {
    if !entry.preferred.is_empty() {
        return (entry.preferred, name.to_owned());
    }
    let start = line_start(text, entry.id.start());
    let before = &text[start..entry.id.start()];
    let in_braces =
        before.contains(['{', ',']) || text[entry.id.end()..].trim_start().starts_with([',', '}']);
    let separator = if in_braces {
        ", ".to_owned()
    } else {
        line_break(text, start).to_owned() + &" ".repeat(before.find("id").unwrap_or(0))
    };
    (Span::point(entry.id.end()), format!("{separator}preferred-register: {name}"))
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
    let parts = (0..class.dwords()).map(|part| format!("{file}{}", u32::from(first) + part));
    let name = parts.collect::<Vec<_>>().join("_");
    let fits = class.lanes.0 > 1 && first.is_multiple_of(class.align.into());
    (fits && PhysReg::named(&name).is_some()).then(|| format!("'${name}'"))
}
