//! The few changes that are made to final assembly.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use super::{Assembly, AssemblyFunction};

const USER_SGPRS: &str = ".amdhsa_user_sgpr_count ";
/// Labels that LLVM numbers through the whole module, so that two compiles may use one twice.
const COUNTED_LABELS: [&str; 5] = [".LBB", ".Lfunc_begin", ".Lfunc_end", ".Lpost_getpc", ".Ltmp"];

type Replacement<'a> = (Range<usize>, Cow<'a, str>);

impl Assembly {
    /// With a wait for LDS before each of `barriers`, the starts of lines. `None` if there are none.
    pub(crate) fn with_waits_before(&self, barriers: &[usize]) -> Option<Self> {
        let wait = |&at: &usize| {
            // Barriers were split in two along with the counters.
            let is_split = self.text[at..].trim_ascii_start().starts_with("s_barrier_signal");
            let wait = if is_split { "\ts_wait_dscnt 0x0\n" } else { "\ts_waitcnt lgkmcnt(0)\n" };
            (at..at, wait.into())
        };
        self.replaced(barriers.iter().map(wait).collect())
    }

    /// With the counts of user SGPRs that `plain` has, or `None` if they are the same.
    ///
    /// The registers in which arguments arrive are fixed before the scheduler, so the count of the
    /// plain compile is right for any order. MIR cannot always hold it.
    pub(crate) fn with_user_sgprs_of(&self, plain: &Self) -> Option<Self> {
        let count = |function: AssemblyFunction<'_>| {
            let (before, rest) = function.text().rsplit_once(USER_SGPRS)?;
            let start = function.entry.code.start + before.len() + USER_SGPRS.len();
            Some(start..start + rest.find(['\r', '\n'])?)
        };
        let differing = self.functions().filter_map(|function| {
            let (ours, right) = (count(function)?, count(plain.function(function.name())?)?);
            let right = &plain.text[right];
            (self.text[ours.clone()] != *right).then(|| (ours, right.into()))
        });
        self.replaced(differing.collect())
    }

    /// Whether all that the module says of a kernel stands with its code or in its metadata.
    pub(crate) fn is_separable(&self) -> bool {
        !self.text.contains(".debug_") && self.text.contains(super::KERNEL_LIST)
    }

    /// With `kernels` of another compile in the place of its own. They must call nothing.
    pub(crate) fn with_kernels(&self, kernels: &[AssemblyFunction<'_>]) -> Option<Self> {
        let mut replacements = Vec::new();
        for kernel in kernels {
            let own = self.function(kernel.name())?.entry;
            let renamed = COUNTED_LABELS.iter().fold(kernel.whole().to_owned(), |text, label| {
                text.replace(label, &format!("{label}_"))
            });
            replacements.push((own.whole.clone(), renamed.into()));
            replacements.push((own.metadata.clone()?, kernel.metadata()?.into()));
        }
        self.replaced(replacements).filter(|mixed| {
            let mut seen = HashSet::new();
            // Inline assembly may number its own labels too.
            let lines = mixed.functions().flat_map(|function| function.text().lines());
            let labels =
                lines.filter_map(|line| line.split_ascii_whitespace().next()?.strip_suffix(':'));
            labels.filter(|label| label.parse::<u32>().is_err()).all(|label| seen.insert(label))
        })
    }

    fn replaced(&self, mut replacements: Vec<Replacement<'_>>) -> Option<Self> {
        if replacements.is_empty() {
            return None;
        }
        replacements.sort_by_key(|(range, _)| range.start);
        let (mut text, mut position) = (String::with_capacity(self.text.len()), 0);
        for (range, new) in &replacements {
            text.extend([&self.text[position..range.start], new]);
            position = range.end;
        }
        Some(Self::new(text + &self.text[position..], &self.messages))
    }
}
