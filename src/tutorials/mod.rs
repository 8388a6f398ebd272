//! Short lessons. Each shows a program of `examples/`, which `cargo run --example NAME` runs.

macro_rules! lesson {
    ($(#[$text:meta])* $name:ident, $example:literal) => {
        $(#[$text])*
        ///
        /// ```
        #[doc = include_str!(concat!("../../examples/", $example, ".rs"))]
        /// ```
        pub mod $name {}
    };
}

lesson! {
    /// Schedule a hand-built region.
    ///
    /// Say of each instruction what it costs and what it reads and writes. Registers may be written
    /// many times. Dependences follow from the order in which you push instructions, so that order
    /// has to be a correct one. Back comes a [`Schedule`](crate::Schedule), whose ids are positions
    /// in that order.
    _1_region, "region"
}

lesson! {
    /// Write a heuristic.
    ///
    /// A [`Heuristic`](crate::heuristics::Heuristic) ranks the instructions that could come next. It
    /// asks a [`Step`](crate::heuristics::Step) what each would do to pressure and stalls. The list
    /// scheduler offers only legal choices, so a heuristic can be poor but never wrong.
    _2_heuristic, "heuristic"
}

lesson! {
    /// Write a whole strategy, and an objective.
    ///
    /// A [`CustomStrategy`](crate::scheduler::CustomStrategy) gets a region's graph and returns an
    /// order. One that breaks a dependence is an error. A
    /// [`CustomObjective`](crate::scheduler::CustomObjective) scores the forecast of each candidate
    /// for the whole function.
    _3_strategy, "strategy"
}

lesson! {
    /// Schedule for a machine that is not an AMD GPU.
    ///
    /// A [`Machine`](crate::ir::Machine) is data: two register files, and how their use limits the
    /// threads that run at once. An [`Access`](crate::ir::Access) says which loads and stores may
    /// pass each other.
    _4_other_machine, "other_machine"
}

lesson! {
    /// Evaluate thousands of regions in parallel.
    ///
    /// A [`Scheduler`](crate::Scheduler) holds only settings, and works in the rayon pool that it is
    /// called in. Results are the same on any number of threads.
    _5_parallel, "parallel"
}
