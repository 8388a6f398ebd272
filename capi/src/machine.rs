//! Machines and the cost of their instructions.

use std::ffi::c_char;
use std::sync::Arc;

use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{FunctionBuilder, Machine, Queues, RegisterFile, Timing, Unit};

use crate::call::{Failure, WaveschedStatus, WaveschedText, choice, create, string};

/// The register files and wave limits that a region is scheduled for.
pub struct WaveschedMachine(pub(crate) Arc<Machine>);

/// The part of the machine that an instruction keeps busy.
#[repr(C)]
pub enum WaveschedUnit {
    /// Scalar arithmetic.
    Scalar,
    /// Vector arithmetic.
    Vector,
    /// Matrix multiplies. Other work may issue while one runs, but no second multiply.
    Matrix,
    /// Vector memory. Results return in order.
    Memory,
    /// The work-group's local memory. Results return in order.
    Local,
}

/// The cost of one instruction, in cycles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WaveschedTiming {
    /// A `WaveschedUnit`.
    pub unit: u32,
    /// From its issue until the same wave may issue again.
    pub issue: u16,
    /// From its issue until its results may be read.
    pub latency: u16,
}

impl WaveschedTiming {
    pub(crate) fn timing(self) -> Result<Timing, Failure> {
        let units = [Unit::Scalar, Unit::Vector, Unit::Matrix, Unit::Memory, Unit::Local];
        let plain =
            Timing::alu(choice(&units, self.unit, "WaveschedUnit")?, self.issue, self.latency);
        Ok(match plain.unit {
            Unit::Scalar | Unit::Vector => plain,
            Unit::Matrix => Timing { busy: self.latency, ..plain },
            Unit::Memory => Timing { joins: Queues::MEMORY, ..plain },
            Unit::Local => Timing { joins: Queues::LOCAL, ..plain },
        })
    }
}

/// A file of registers that the resident waves share.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WaveschedRegisterFile {
    /// All its registers.
    pub total: u32,
    /// The most that one wave can name, up to 1024.
    pub addressable: u32,
}

/// The AMD GPU called `name`, such as "gfx942", as a kernel with these needs sees it.
/// A `work_group_size` of zero means any. `lds_bytes` includes those asked for at launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_machine_for_gpu(
    name: *const c_char,
    work_group_size: u32,
    lds_bytes: u32,
    result: *mut *mut WaveschedMachine,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        create(result, error, || {
            let gpu = Gpu::named(string(name, "name")?).map_err(Failure::argument)?;
            if work_group_size > 1024 {
                return Err(Failure::argument("a work-group has at most 1024 threads"));
            }
            let kernel = Kernel {
                work_group_size: (work_group_size != 0)
                    .then_some((work_group_size, work_group_size)),
                declared_lds: lds_bytes,
                lds_size: lds_bytes,
                ..Kernel::default()
            };
            checked(gpu.machine(&kernel))
        })
    }
}

/// A machine of your own, which runs 1 to 64 waves. `spill` is the cost of one spill or reload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_machine_new(
    scalar: WaveschedRegisterFile,
    vector: WaveschedRegisterFile,
    max_waves: u32,
    spill: WaveschedTiming,
    result: *mut *mut WaveschedMachine,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        create(result, error, || {
            if !(1..=64).contains(&max_waves) {
                return Err(Failure::argument("a machine runs 1 to 64 waves"));
            }
            let [scalar, vector] = [scalar, vector]
                .map(|file| RegisterFile::shared(file.total, file.addressable, max_waves));
            checked(Machine::new("custom", scalar, vector, spill.timing()?))
        })
    }
}

fn checked(machine: Machine) -> Result<WaveschedMachine, Failure> {
    let machine = Arc::new(machine);
    FunctionBuilder::new(Arc::clone(&machine)).finish().map_err(Failure::argument)?;
    Ok(WaveschedMachine(machine))
}

/// Frees a machine. Regions made for it stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_machine_free(machine: Option<Box<WaveschedMachine>>) {
    drop(machine);
}
