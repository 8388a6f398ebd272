//! Runs the assembly of a kernel for gfx942 in wave64, or for gfx1100 in wave32.
//!
//! It is made to show faults. Whatever the hardware leaves undefined starts as noise, memory
//! accesses finish as late as the wait counters allow, and whatever it does not know is an error.

mod assembly;
mod descriptor;
mod group;
mod in_flight;
mod isa;
mod memory;
mod program;
mod wave;

use anyhow::Result;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

pub use assembly::{Assembly, KernelText};
use group::Group;
use memory::Buffers;
pub use program::Program;

/// One dispatch of a kernel, along x.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The count of work-groups.
    pub groups: u32,
    /// The threads in each, in whole waves.
    pub group_size: u32,
    /// The words of each buffer. Nothing else in global memory can be reached.
    pub buffers: Vec<Vec<u32>>,
    /// The arguments that the source declares.
    pub arguments: Vec<Argument>,
    /// Chooses the noise, and how waves and memory accesses interleave.
    pub seed: u64,
    /// Makes `s_barrier` wait for the wave's LDS accesses, which these GPUs do not.
    pub barriers_wait_for_lds: bool,
}

/// The value of a kernel argument.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// A pointer into global memory.
    Pointer {
        /// An index into [`Launch::buffers`].
        buffer: usize,
        /// The word that it points to.
        word: u32,
    },
    /// A pointer to so many bytes of LDS, which the launch adds to the kernel's own.
    Lds(u32),
    /// A 32-bit value.
    Word(u32),
}

/// The words of each buffer after the launch.
pub fn run(program: &Program, launch: &Launch) -> Result<Vec<Vec<u32>>> {
    let mut rng = Pcg64Mcg::seed_from_u64(launch.seed);
    let mut buffers = Buffers::new(&launch.buffers);
    let dispatch = program.descriptor.dispatch(launch, &mut buffers, &mut rng)?;
    for id in 0..launch.groups {
        Group::start(program, launch, &dispatch, id, &mut buffers, &mut rng).run()?;
    }
    Ok((0..launch.buffers.len()).map(|buffer| buffers.words(buffer)).collect())
}
