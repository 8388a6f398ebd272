//! Integer comparisons, which the scalar and the vector unit spell alike.

use std::cmp::Ordering;

use super::signed;

#[derive(Clone, Copy)]
pub struct Comparison {
    holds: fn(Ordering) -> bool,
    bits: u64,
    is_signed: bool,
}

impl Comparison {
    /// Reads the end of a mnemonic, such as `lt_u32`.
    pub fn named(name: &str) -> Option<Self> {
        let (relation, kind) = name.split_once('_')?;
        let holds = match relation {
            "eq" => Ordering::is_eq,
            "ne" | "lg" => Ordering::is_ne,
            "lt" => Ordering::is_lt,
            "le" => Ordering::is_le,
            "gt" => Ordering::is_gt,
            "ge" => Ordering::is_ge,
            _ => return None,
        };
        let bits = kind.strip_prefix(['i', 'u'])?.parse().ok()?;
        Some(Self { holds, bits, is_signed: kind.starts_with('i') })
    }

    pub fn holds(self, a: u64, b: u64) -> bool {
        let (a, b) = (signed(a, self.bits), signed(b, self.bits));
        // Sign extension keeps the unsigned order too.
        (self.holds)(if self.is_signed { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) })
    }
}
