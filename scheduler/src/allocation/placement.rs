//! Gives each register in turn the lowest place that is free.

use wavesched_ir::{Bank, Reg};

use super::file::File;
use super::pairs::{BANKS, Pairs};
use super::queue::{Queue, Wish};

const UNPLACED: (u8, u16) = (u8::MAX, 0);

pub(super) struct Placement {
    /// How many registers of each bank it takes, as if the banks had no end.
    pub(super) used: [u32; 2],
    places: Vec<(u8, u16)>,
}

impl Placement {
    /// The bank of `reg` and its first register there.
    #[inline]
    pub(super) fn of(&self, reg: Reg) -> Option<(usize, u32)> {
        Some(self.places[reg.index()])
            .filter(|&place| place != UNPLACED)
            .map(|(bank, first)| (bank.into(), first.into()))
    }
}

impl Queue<'_> {
    pub(super) fn place(&self, order: &[Reg]) -> Placement {
        self.place_for(order, None)
    }

    /// With `pairs`, a register goes higher up, within the given limit, to be in the bank that they want.
    pub(super) fn place_for(&self, order: &[Reg], pairs: Option<(&Pairs<'_>, u32)>) -> Placement {
        // Masks are only as wide as the live registers and some slack need.
        match self.live.min(self.function.machine().bank_limit) {
            0..=100 => self.place_within::<2>(order, pairs),
            101..=220 => self.place_within::<4>(order, pairs),
            221..=256 => self.place_within::<6>(order, pairs),
            _ => self.place_within::<18>(order, pairs),
        }
    }

    fn place_within<const WORDS: usize>(
        &self,
        order: &[Reg],
        pairs: Option<(&Pairs<'_>, u32)>,
    ) -> Placement {
        let (function, accumulators) = (self.function, self.function.machine().accumulators);
        let mut files: [Option<File<WORDS>>; 2] = [None, None];
        let bank_of = |bank: usize| if accumulators > 0 { bank } else { 0 };
        let mut placement =
            Placement { used: [0; 2], places: vec![UNPLACED; function.reg_count()] };
        for &(segment, bank, first) in &self.fixed {
            files[bank_of(bank)]
                .get_or_insert_with(|| File::new(self.gaps))
                .take(&[segment], first);
            placement.used[bank_of(bank)] =
                placement.used[bank_of(bank)].max(first + u32::from(segment.count));
        }
        for &reg in order {
            let (class, segments) = (function.class(reg), self.ranges.of(reg));
            let wish = match self.wishes[reg.index()] {
                Wish::Virtual(partner) => placement.of(partner),
                Wish::Physical(first) => Some((0, first.into())),
                Wish::None | Wish::Futile => None,
            };
            let mut fit = |bank: usize| {
                let blocked = files[bank]
                    .get_or_insert_with(|| File::new(self.gaps))
                    .blocked(segments, class.align.into());
                let wish = wish.filter(|&(wished, first)| {
                    wished == bank && first % u32::from(class.align) == 0 && !blocked.has(first)
                });
                let paired = || {
                    let (pairs, limit) = pairs.filter(|_| self.takes_hint(reg))?;
                    let losses = pairs.losses(reg, &placement);
                    let starts = (0..BANKS).step_by(class.align.into());
                    let places = starts.filter_map(|start| blocked.first_in_bank(start));
                    let loss = |first: u32| losses[(first % BANKS) as usize].to_bits();
                    places
                        .filter(|first| first + class.dwords() <= limit)
                        .min_by_key(|&first| (loss(first), first))
                };
                wish.unwrap_or_else(|| {
                    let lowest = || blocked.first_free(class.align.into());
                    (bank, paired().or_else(lowest).unwrap_or(64 * WORDS as u32))
                })
            };
            let (mut bank, mut first) = fit(bank_of(usize::from(class.bank == Bank::Accumulator)));
            if class.bank == Bank::Either && first + class.dwords() > self.room && accumulators > 0
            {
                (bank, first) = Some(fit(1))
                    .filter(|other| other.1 + class.dwords() <= accumulators)
                    .unwrap_or((bank, first));
            }
            if first < 64 * WORDS as u32 {
                files[bank].iter_mut().for_each(|file| file.take(segments, first));
            }
            placement.used[bank] = placement.used[bank].max(first + class.dwords());
            placement.places[reg.index()] = (bank as u8, first as u16);
        }
        placement
    }
}
