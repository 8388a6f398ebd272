//! Operands that llc prints and cannot read back.

use memchr::memmem;
use wavesched_ir::OperandFlags;

use crate::MirFunction;
use crate::syntax::statement::{Register, Statement};

/// In wave32, llc narrows each implicit `$vcc` to `$vcc_lo` after it has checked the operands
/// against the opcode's. Inline assembly is never narrowed, so there `$vcc_lo` is meant.
#[inline]
pub(crate) fn is_narrowed_vcc(text: &str, statement: &Statement, register: &Register) -> bool {
    register.name.bytes(text) == b"$vcc_lo"
        && register.flags.contains(OperandFlags::IMPLICIT)
        && !statement.opcode.bytes(text).starts_with(b"INLINEASM")
}

/// The text of a `DS_` instruction, with its offset as the hardware reads it.
pub(crate) fn with_unsigned_offsets(text: &str) -> String {
    let (operands, memory) = text.split_at(text.find("::").unwrap_or(text.len()));
    let words = operands.split_inclusive([' ', ',']).map(|word| {
        let (number, end) = word.split_at(word.trim_end_matches([' ', ',']).len());
        match number.parse() {
            Ok(negative @ ..0) => format!("{}{end}", wavesched_amdgpu::unsigned_offset(negative)),
            _ => word.to_owned(),
        }
    });
    words.collect::<String>() + memory
}

/// The pieces of `text` around each note such as `, !range <0x55ed…>`. llc prints the address of
/// metadata that it made after the IR. Such notes only allow optimisations, so they can go.
pub(crate) fn without_addresses(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let notes = memmem::find_iter(text, " <0x").filter_map(|at| {
        let kind = text[..at].iter().rev().take_while(|&&c| c.is_ascii_lowercase() || c == b'.');
        let before = text[..at - kind.count()].strip_suffix(b", !")?;
        let end = at + 4 + text[at + 4..].iter().take_while(|c| c.is_ascii_hexdigit()).count();
        (text.get(end) == Some(&b'>')).then_some(before.len()..end + 1)
    });
    let mut done = 0;
    notes
        .chain(std::iter::once(text.len()..text.len()))
        .map(move |note| &text[std::mem::replace(&mut done, note.end)..note.start])
}

impl MirFunction<'_> {
    /// Whether a fence covers only some address spaces. Written back, it covers all.
    pub fn has_narrowed_fences(&self) -> bool {
        self.document.body.is_some_and(|body| body.of(self.source.text).contains(" mmra "))
    }
}
