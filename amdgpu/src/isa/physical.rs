//! Physical registers, as runs of units. A unit is a dword.

use std::ops::Range;

use wavesched_ir::Bank;

use super::facts::IMPLICIT_REGISTERS;

/// Special registers beyond those that opcodes name implicitly. Each has two units.
const OTHER_SPECIALS: [&str; 9] = [
    "xnack_mask",
    "tba",
    "tma",
    "sp_reg",
    "fp_reg",
    "private_rsrc_reg",
    "pc_reg",
    "lds_direct",
    "src_pops_exiting_wave_id",
];
const TTMPS: Range<u16> = 48..64;
const SGPRS: Range<u16> = 64..170;
const AGPRS: Range<u16> = 176..432;
const VGPRS: Range<u16> = 432..1456;

/// A physical register. A 16-bit half counts as its whole dword.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PhysReg {
    pub(crate) first: u16,
    /// Zero for `$noreg` and for registers that hold a constant.
    pub(crate) count: u16,
}

impl PhysReg {
    pub(crate) const EXEC: Self = Self::implicit(0);
    pub(crate) const VCC: Self = Self::implicit(1);
    pub(crate) const SCC: Self = Self::implicit(3);
    pub(crate) const MODE: Self = Self::implicit(5);
    pub(crate) const FIRST_SGPR: u16 = SGPRS.start;
    pub(crate) const FIRST_AGPR: u16 = AGPRS.start;
    pub(crate) const FIRST_VGPR: u16 = VGPRS.start;

    /// The register that MIR calls `name`, without the `$`. `noreg` and placeholders such as
    /// `sp_reg` count as registers.
    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        match name.as_ref() {
            b"exec" => Some(Self::EXEC),
            b"mode" => Some(Self::MODE),
            b"scc" => Some(Self::SCC),
            name => Self::parse(str::from_utf8(name).ok()?),
        }
    }

    /// `count` registers of `bank` from number `first` on, if there are that many.
    pub fn run(bank: Bank, first: u16, count: u16) -> Option<Self> {
        match bank {
            Bank::Scalar => Self::within(SGPRS, first, count),
            Bank::Vector => Self::within(VGPRS, first, count),
            Bank::Accumulator => Self::within(AGPRS, first, count),
            Bank::Either => None,
        }
    }

    /// The units that it covers, as in [`PhysOperand`](wavesched_ir::PhysOperand).
    pub fn units(self) -> Range<u16> {
        self.first..self.first + self.count
    }

    /// LLVM 22's number for the register that covers `units`, for those that loads read.
    pub fn number_of(units: Range<u16>) -> Option<u32> {
        const SPECIALS: [(&str, u32); 7] = [
            ("exec", 2),
            ("flat_scr", 5),
            ("fp_reg", 14),
            ("private_rsrc_reg", 18),
            ("sp_reg", 22),
            ("vcc", 45),
            ("m0", 323),
        ];
        let within = |file: Range<u16>| u32::from(units.start - file.start);
        match (SGPRS.contains(&units.start), VGPRS.contains(&units.start), units.len()) {
            (true, _, 1) => Some(324 + within(SGPRS)),
            (true, _, 2) => Some(7675 + within(SGPRS) / 2),
            (true, _, 4) => Some(7754 + within(SGPRS) / 4),
            (true, _, 8) => Some(7857 + within(SGPRS) / 4),
            (_, true, 1) => Some(486 + within(VGPRS)),
            (_, true, 2) => Some(8059 + within(VGPRS)),
            _ => {
                let covers = |name| Self::special(name).is_some_and(|reg| reg.units() == units);
                SPECIALS.into_iter().find(|special| covers(special.0)).map(|special| special.1)
            }
        }
    }

    /// The entry of [`IMPLICIT_REGISTERS`] at `index`. Only the first three are pairs.
    pub(crate) const fn implicit(index: u16) -> Self {
        Self { first: 2 * index, count: if index < 3 { 2 } else { 1 } }
    }

    /// The bit of the implicit register that it is part of, or zero.
    #[inline]
    pub(crate) fn implicit_bit(self) -> u8 {
        u8::from(self.count != 0).unbounded_shl(u32::from(self.first / 2))
    }

    #[inline]
    pub(crate) fn is_exec(self) -> bool {
        self.implicit_bit() == Self::EXEC.implicit_bit()
    }

    #[inline]
    pub(crate) fn is_vector(self) -> bool {
        self.first >= AGPRS.start
    }

    fn within(file: Range<u16>, first: u16, count: u16) -> Option<Self> {
        (count > 0 && usize::from(first) + usize::from(count) <= file.len())
            .then(|| Self { first: file.start + first, count })
    }

    fn parse(name: &str) -> Option<Self> {
        let name = name.strip_suffix("_lo16").or(name.strip_suffix("_hi16")).unwrap_or(name);
        let constants = ["sgpr_null", "src_shared_", "src_private_", "src_flat_scratch_base"];
        if name == "noreg" || constants.iter().any(|prefix| name.starts_with(prefix)) {
            return Some(Self { first: 0, count: 0 });
        }
        let files = [("sgpr", SGPRS), ("vgpr", VGPRS), ("agpr", AGPRS), ("ttmp", TTMPS)];
        match files.into_iter().find(|file| name.starts_with(file.0)) {
            Some((prefix, file)) => Self::tuple(name, prefix, file),
            None => Self::special(name),
        }
    }

    fn tuple(name: &str, prefix: &str, file: Range<u16>) -> Option<Self> {
        let mut numbers =
            name.split('_').map(|part| part.strip_prefix(prefix)?.parse::<u16>().ok());
        let first = numbers.next()??;
        let count = numbers.try_fold(1, |count, next| {
            (next? == first.checked_add(count)? && count < 32).then_some(count + 1)
        })?;
        Self::within(file, first, count)
    }

    fn special(name: &str) -> Option<Self> {
        let (whole, half) = match name {
            "src_execz" => ("exec", None),
            "src_vccz" => ("vcc", None),
            "src_scc" => ("scc", None),
            _ => match name.rsplit_once('_') {
                Some((whole, "lo")) => (whole, Some(0)),
                Some((whole, "hi")) => (whole, Some(1)),
                _ => (name, None),
            },
        };
        let index =
            IMPLICIT_REGISTERS.iter().chain(&OTHER_SPECIALS).position(|&known| known == whole)?;
        let first = 2 * index as u16;
        Some(match half {
            Some(half) => Self { first: first + half, count: 1 },
            None if index < IMPLICIT_REGISTERS.len() => Self::implicit(index as u16),
            None => Self { first, count: 2 },
        })
    }
}
