//! What the caller asks for.

use std::fmt;
use std::str::FromStr;

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
        pub enum $name {
            $($(#[$about])* $variant,)*
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name by which options and attributes choose it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|choice| choice.name() == text);
                found.copied().ok_or_else(|| format!("`{text}` is not one of {}", [$($text),*].join(", ")))
            }
        }
    };
}

choice! {
    /// How orders are made.
    Strategy {
        /// Plans the whole function: tries several wave counts and orders, recomputes cheap values
        /// where that pays, and keeps the best.
        #[default]
        Auto = "auto",
        /// Keeps the input order.
        Source = "source",
        /// One list scheduler from each end of each region, under the combined heuristic.
        List = "list",
        /// The least pressure in every region, whatever the stalls.
        MinReg = "min-reg",
        /// The most waves that reordering reaches, and then the fewest stalls at that count.
        MaxOccupancy = "max-occupancy",
        /// The fewest stalls without spilling, whatever the waves.
        Ilp = "ilp",
    }
}

impl Strategy {
    /// Whether it chooses a wave count for the whole function, by trial allocations.
    pub(crate) fn plans_waves(self) -> bool {
        matches!(self, Self::Auto | Self::MaxOccupancy)
    }
}

choice! {
    /// How long to search. Budgets count steps, so results do not depend on the clock.
    Effort {
        /// One attempt at each thing.
        Fast = "fast",
        /// A few attempts, where the estimate shows room.
        #[default]
        Default = "default",
        /// Wide search, and a proof of least pressure on small regions.
        Max = "max",
    }
}

choice! {
    /// What makes one schedule of a function better than another.
    Objective {
        /// The fewest estimated cycles. It gives up a wave only for a clear gain.
        #[default]
        Throughput = "throughput",
        /// The most waves, and then the fewest cycles.
        Occupancy = "occupancy",
    }
}

/// The settings of a [`Scheduler`](crate::Scheduler).
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Options {
    /// How orders are made.
    pub strategy: Strategy,
    /// How long to search.
    pub effort: Effort,
    /// What counts as better.
    pub objective: Objective,
    /// A wave count to reach if possible. Waves beyond it are then taken not to run.
    pub waves: Option<u32>,
    /// Whether transforms may run, and instructions move between regions or past fences. Without
    /// it, each region is only reordered.
    pub rematerialize: bool,
    /// The only regions to change, by their index in layout order.
    pub regions: Option<Vec<usize>>,
}

impl Options {
    pub(crate) fn allows_transforms(&self) -> bool {
        self.strategy == Strategy::Auto && self.rematerialize && self.regions.is_none()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            effort: Effort::default(),
            objective: Objective::default(),
            waves: None,
            rematerialize: true,
            regions: None,
        }
    }
}
