//! The sizes of IR types under AMDGPU's data layout.

use rustc_hash::FxHashMap;

use crate::source::Source;

/// Types that nest deeper have no size here.
const MAX_NESTING: u32 = 32;

#[derive(Clone, Copy)]
struct Layout {
    /// From one element of an array to the next.
    size: u64,
    align: u64,
}

enum Shape<'a> {
    Array(u64, &'a str),
    Vector(u64, &'a str),
    /// The text after its brace, and whether it is packed.
    Struct(&'a str, bool),
    Scalar(u64),
}

#[derive(Default)]
pub(crate) struct Types<'a> {
    layouts: FxHashMap<&'a str, Option<Layout>>,
}

impl<'a> Types<'a> {
    /// The bytes from one element of type `text` to the next.
    pub fn size(&mut self, text: &'a str, source: &Source<'a>) -> Option<i64> {
        self.layout(text, source, 0)?.size.try_into().ok()
    }

    /// The type of member `index` of an aggregate, and for a struct its offset.
    pub fn member(
        &mut self,
        text: &'a str,
        index: Option<i64>,
        source: &Source<'a>,
    ) -> Option<(&'a str, Option<i64>)> {
        match shape(text, source)? {
            Shape::Array(_, element) | Shape::Vector(_, element) => Some((element, None)),
            Shape::Struct(members, packed) => {
                let mut end = 0;
                let places = fields(members).map_while(|member| {
                    Some((member, place(&mut end, self.layout(member, source, 0)?, packed)?))
                });
                let (member, offset) = { places }.nth(index?.try_into().ok()?)?;
                Some((member, Some(offset.try_into().ok()?)))
            }
            Shape::Scalar(_) => None,
        }
    }

    fn layout(&mut self, text: &'a str, source: &Source<'a>, nesting: u32) -> Option<Layout> {
        if let Some(&known) = self.layouts.get(text) {
            return known;
        }
        let layout = self.measure(text, source, nesting);
        self.layouts.insert(text, layout);
        layout
    }

    fn measure(&mut self, text: &'a str, source: &Source<'a>, nesting: u32) -> Option<Layout> {
        let mut inner =
            |text| (nesting < MAX_NESTING).then(|| self.layout(text, source, nesting + 1))?;
        match shape(text, source)? {
            Shape::Scalar(size) => Some(Layout { size, align: size }),
            Shape::Array(count, element) => {
                let element = inner(element)?;
                Some(Layout { size: element.size.checked_mul(count)?, ..element })
            }
            Shape::Vector(count, element) => {
                let size = inner(element)?.size.checked_mul(count)?.checked_next_power_of_two()?;
                Some(Layout { size, align: size })
            }
            Shape::Struct(members, packed) => {
                let (mut end, mut align) = (0, 1);
                for member in fields(members) {
                    let member = inner(member)?;
                    place(&mut end, member, packed)?;
                    align = if packed { 1 } else { member.align.max(align) };
                }
                Some(Layout { size: end.checked_next_multiple_of(align)?, align })
            }
        }
    }
}

/// Adds `member` to a struct that reaches to `end`, and returns its offset.
fn place(end: &mut u64, member: Layout, packed: bool) -> Option<u64> {
    let offset = if packed { *end } else { end.checked_next_multiple_of(member.align)? };
    *end = offset.checked_add(member.size)?;
    Some(offset)
}

fn shape<'a>(text: &'a str, source: &Source<'a>) -> Option<Shape<'a>> {
    let text = match text.starts_with('%') {
        true => source.global(text)?.strip_prefix("type ")?,
        false => text,
    };
    let counted = |open, close| {
        let (count, element) = text.strip_prefix(open)?.strip_suffix(close)?.split_once(" x ")?;
        Some((count.parse().ok()?, element))
    };
    let members = |open, close| text.strip_prefix(open).filter(|_| text.ends_with(close));
    match text {
        "i8" => Some(Shape::Scalar(1)),
        "i16" | "half" | "bfloat" => Some(Shape::Scalar(2)),
        "i32" | "float" | "ptr addrspace(3)" | "ptr addrspace(5)" => Some(Shape::Scalar(4)),
        "i64" | "double" | "ptr" | "ptr addrspace(1)" | "ptr addrspace(4)" => {
            Some(Shape::Scalar(8))
        }
        _ => None
            .or_else(|| members("{", "}").map(|members| Shape::Struct(members, false)))
            .or_else(|| members("<{", "}>").map(|members| Shape::Struct(members, true)))
            .or_else(|| counted('[', ']').map(|(count, element)| Shape::Array(count, element)))
            .or_else(|| counted('<', '>').map(|(count, element)| Shape::Vector(count, element))),
    }
}

/// The parts of a list between its commas, up to a comment or a bracket that it did not open.
pub(crate) fn fields(text: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = Some(text).filter(|text| !text.trim_ascii_start().starts_with([')', '}']));
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let (mut depth, mut quoted) = (0usize, false);
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'"' => quoted = !quoted,
                _ if quoted => {}
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' if depth > 0 => depth -= 1,
                b',' if depth > 0 => {}
                b',' | b')' | b']' | b'}' | b'>' | b';' => {
                    rest = (byte == b',').then(|| &text[at + 1..]);
                    return Some(text[..at].trim_ascii());
                }
                _ => {}
            }
        }
        Some(text.trim_ascii())
    })
}

/// Splits off the last word, which may be a name in quotes.
pub(crate) fn split_last_word(text: &str) -> Option<(&str, &str)> {
    let end = text.strip_suffix('"').map_or(Some(text.len()), |name| name.rfind('"'))?;
    let blank = text[..end].rfind(' ')?;
    Some((&text[..blank], &text[blank + 1..]))
}
