//! Reads a memory operand, such as `volatile load (s32) from %ir.p + 4, addrspace 1`.

use wavesched_amdgpu::{MemoryOperand, Pointer};

use crate::error::Fault;
use crate::syntax::cursor::{Cursor, Span};

/// What a memory operand names in the IR module. The caller gives these their meaning.
#[derive(Default)]
pub(crate) struct References {
    pub value: Option<Span>,
    pub alias_scope: Option<Span>,
    pub noalias: Option<Span>,
}

/// The operand at `cursor`.
pub(crate) fn parse(mut cursor: Cursor<'_>) -> Result<(MemoryOperand, References), Fault> {
    let first = cursor;
    let mut operand = MemoryOperand::default();
    let mut names = References::default();
    while !cursor.is_done() {
        match cursor.blanks() {
            b'(' => operand.size = size(&mut cursor)?,
            b'"' => cursor.skip_to(b" \t")?,
            b',' => break,
            _ => {
                let word = cursor.identifier();
                match cursor.slice(word) {
                    b"load" => operand.loads = true,
                    b"store" => operand.stores = true,
                    b"invariant" => operand.invariant = true,
                    b"dereferenceable" => operand.dereferenceable = true,
                    b"non-temporal" | b"unordered" | b"unknown-size" => {}
                    b"syncscope" => cursor.skip_to(b" \t")?,
                    b"from" | b"into" | b"on" => names.value = pointer(&mut cursor, &mut operand)?,
                    [] if cursor.is_done() => {}
                    [] => return Err(cursor.expected("a part of a memory operand")),
                    [b'0'..=b'9', ..] => {}
                    // `volatile`, the atomic orderings, and whatever a newer LLVM may add.
                    _ => operand.ordered = true,
                }
            }
        }
    }
    while cursor.eat(b",") {
        cursor.blanks();
        if cursor.eat(b"addrspace") {
            cursor.blanks();
            let number = cursor.number().and_then(|number| number.try_into().ok());
            operand.address_space = number.ok_or_else(|| cursor.expected("an address space"))?;
        }
        let list = if cursor.eat(b"!alias.scope ") {
            Some(&mut names.alias_scope)
        } else {
            cursor.eat(b"!noalias ").then_some(&mut names.noalias)
        };
        let start = cursor.at;
        cursor.skip_to(b",")?;
        if let Some(list) = list {
            *list = Some(cursor.since(start));
        }
    }
    if !operand.loads && !operand.stores {
        return Err(first.expected("`load` or `store`"));
    }
    Ok((operand, names))
}

/// The bytes in a type such as `(s32)`, `(p1)` or `(<4 x s16>)`.
fn size(cursor: &mut Cursor<'_>) -> Result<Option<u32>, Fault> {
    cursor.at += 1;
    let bits = bits(*cursor);
    cursor.close_group()?;
    Ok(bits.and_then(|bits| bits.div_ceil(8).try_into().ok()))
}

fn bits(mut cursor: Cursor<'_>) -> Option<u64> {
    let mut count = 1;
    if cursor.eat(b"<") {
        count = cursor.number()?;
        cursor.eat(b" x ").then_some(())?;
    }
    let kind = cursor.take_while(|byte| byte.is_ascii_lowercase());
    let element = match (cursor.slice(kind), cursor.number()?) {
        (b"p", 2 | 3 | 5 | 6) => 32,
        (b"p", 7) => 160,
        (b"p", 8) => 128,
        (b"p", 9) => 192,
        (b"p", _) => 64,
        (_, bits) => bits,
    };
    count.checked_mul(element)
}

fn pointer(cursor: &mut Cursor<'_>, operand: &mut MemoryOperand) -> Result<Option<Span>, Fault> {
    cursor.blanks();
    let start = cursor.at;
    cursor.skip_to(b" \t,+")?;
    let name = cursor.since(start);
    let mut value = None;
    match cursor.slice(name) {
        text if text.ends_with(b" poison`") || text.ends_with(b" undef`") => {}
        [b'%', b'i', b'r', b'.', ..] | [b'@' | b'`', ..] => value = Some(name),
        b"constant-pool" | b"got" | b"jump-table" => operand.pointer = Pointer::Constant,
        b"unknown-address" => {}
        b"custom" | b"call-entry" => {
            operand.pointer = Pointer::Pseudo;
            cursor.skip_to(b",")?;
        }
        _ => operand.pointer = Pointer::Pseudo,
    }
    if let sign @ (b'+' | b'-') = cursor.blanks() {
        cursor.at += 1;
        cursor.blanks();
        let offset = cursor.number().ok_or_else(|| cursor.expected("an offset"))? as i64;
        operand.offset = if sign == b'-' { offset.wrapping_neg() } else { offset };
    }
    Ok(value)
}
