//! The waves that each resource of a function allows by itself.

use wavesched_amdgpu::{Gpu, Kernel};
use wavesched_ir::{Limiter, Machine};
use wavesched_scheduler::Figures;

/// What one resource allows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Allowance {
    /// The resource.
    pub limiter: Limiter,
    /// What the function takes of it: registers with those that the hardware adds, bytes of LDS,
    /// or the most threads in a work-group.
    pub taken: Option<u32>,
    /// The waves that would run if no other register file, LDS or attribute mattered.
    pub waves: u32,
}

/// What sets the vector registers that a function may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BudgetCause {
    /// Instructions can name no more.
    Hardware,
    /// Its largest work-group has to fit on one compute unit.
    WorkGroupSize,
    /// The fewest waves that `amdgpu-waves-per-eu` asks for.
    WavesPerEu,
    /// `amdgpu-num-vgpr`.
    NumVgpr,
}

/// The limits of one function on one GPU.
#[derive(Clone, Debug)]
pub struct Limits<'a> {
    gpu: &'a Gpu,
    kernel: &'a Kernel,
    machine: Machine,
}

impl<'a> Limits<'a> {
    /// The limits of `kernel` on `gpu`.
    pub fn new(gpu: &'a Gpu, kernel: &'a Kernel) -> Self {
        Self { gpu, kernel, machine: gpu.machine(kernel) }
    }

    /// What each resource allows a schedule with these figures. The least of them is its waves.
    pub fn allowances(&self, figures: &Figures) -> Vec<Allowance> {
        let Self { machine, kernel, .. } = self;
        let vectors =
            machine.vector_registers(figures.vgprs, figures.agprs) + machine.vector.overhead;
        let scalars = figures.sgprs + machine.scalar.overhead;
        let threads = kernel.work_group_size.map(|(_, most)| most);
        // Where no further work-group fits the hardware, registers are not what stands in its way.
        let running = |waves| match machine.waves.running(waves) {
            whole if whole == machine.waves.running(self.hardware_waves()) => waves,
            whole => whole,
        };
        let mut all = vec![
            (Limiter::VectorRegisters, Some(vectors), running(machine.vector.waves(vectors))),
            (Limiter::ScalarRegisters, Some(scalars), running(machine.scalar.waves(scalars))),
            (
                Limiter::LocalMemory,
                Some(kernel.total_lds()),
                self.waves_with_lds(kernel.total_lds()),
            ),
            (Limiter::WorkGroupSize, threads, self.waves_with_lds(0)),
        ];
        let asked = Kernel { lds_size: 0, launch_lds: None, ..Kernel::clone(kernel) };
        let asked = self.gpu.machine(&asked).waves;
        if kernel.waves_per_eu.is_some_and(|(_, most)| most.is_some())
            && asked.limiter == Limiter::Attribute
        {
            all.push((Limiter::Attribute, None, asked.ceiling));
        }
        all.push((Limiter::Hardware, None, self.hardware_waves()));
        all.into_iter().map(|(limiter, taken, waves)| Allowance { limiter, taken, waves }).collect()
    }

    /// The most waves that the GPU runs on one SIMD.
    pub fn hardware_waves(&self) -> u32 {
        self.machine.vector.steps.len() as u32
    }

    /// The next count above `waves` that whole work-groups make up, or else just one more.
    pub fn next_waves(&self, waves: u32) -> u32 {
        let is_whole = |&more: &u32| self.machine.waves.running(more) == more;
        (waves + 1..=self.hardware_waves()).find(is_whole).unwrap_or(waves + 1)
    }

    /// The most registers or bytes of LDS with which `waves` waves run, if some amount does it.
    pub fn most_for(&self, limiter: Limiter, waves: u32) -> Option<u32> {
        match limiter {
            _ if waves > self.hardware_waves() => None,
            Limiter::VectorRegisters => Some(self.machine.vector.step_at(waves)),
            Limiter::ScalarRegisters => Some(self.machine.scalar.step_at(waves)),
            Limiter::LocalMemory if self.waves_with_lds(0) >= waves => {
                let raise = |bytes: u32, bit: u32| {
                    let more = bytes | 1 << bit;
                    if self.waves_with_lds(more) >= waves { more } else { bytes }
                };
                Some((0..u32::BITS).rev().fold(0, raise))
            }
            _ => None,
        }
    }

    /// The vector registers that the function may use before it spills, and what sets that number.
    pub fn budget(&self) -> (u32, BudgetCause) {
        let file = &self.machine.vector;
        let differs = |kernel: Kernel| self.gpu.machine(&kernel).vector.budget != file.budget;
        let cause = if file.budget == file.addressable {
            BudgetCause::Hardware
        } else if differs(Kernel { num_vgpr: None, ..self.kernel.clone() }) {
            BudgetCause::NumVgpr
        } else if differs(Kernel { waves_per_eu: None, ..self.kernel.clone() }) {
            BudgetCause::WavesPerEu
        } else {
            BudgetCause::WorkGroupSize
        };
        (file.budget, cause)
    }

    fn waves_with_lds(&self, lds_size: u32) -> u32 {
        let kernel = Kernel {
            lds_size,
            launch_lds: None,
            declared_lds: 0,
            waves_per_eu: None,
            ..self.kernel.clone()
        };
        self.gpu.machine(&kernel).waves.ceiling
    }
}
