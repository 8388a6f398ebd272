//! Runs a kernel's assembly, and compares its memory with the host's.

use anyhow::{Result, bail};
use wavesched_emulator::{Argument, KernelText, Launch, Program};

use crate::kernel::{Array, ArrayId, Kernel, host};

/// Each program runs so many times, with other noise and another interleaving.
const LAUNCHES: u64 = 2;

/// A launch and its right result.
pub struct Check {
    launch: Launch,
    expected: host::Buffers,
}

impl Check {
    /// Fails if the kernel has no one right result.
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let expected = host::run(kernel)?;
        let pointer =
            |id: ArrayId, word| Argument::Pointer { buffer: expected.range(..id).count(), word };
        let pointers = kernel.arrays.iter().filter_map(|(&id, &array)| match array {
            Array::Input { .. } | Array::Output { .. } | Array::Plain { .. } => {
                Some(pointer(id, 0))
            }
            Array::Alias { of, offset } => Some(pointer(of, offset)),
            Array::LaunchLds { words } => Some(Argument::Lds(words * 4)),
            Array::Lds { .. } | Array::Stack { .. } => None,
        });
        let launch = Launch {
            groups: kernel.groups,
            group_size: kernel.group_size,
            buffers: expected.keys().filter_map(|&id| kernel.contents(id)).collect(),
            arguments: pointers
                .chain(kernel.scalars.values().copied().map(Argument::Word))
                .collect(),
            seed: kernel.seed * LAUNCHES,
            barriers_wait_for_lds: false,
        };
        Ok(Self { launch, expected })
    }

    /// LLVM 22's own code lacks some waits for LDS at barriers, which `forgives_llvm` makes up for.
    pub fn run(&self, text: &KernelText<'_>, forgives_llvm: bool) -> Result<()> {
        let program = Program::decode(text)?;
        let mut launch = Launch { barriers_wait_for_lds: forgives_llvm, ..self.launch.clone() };
        for _ in 0..LAUNCHES {
            let buffers = wavesched_emulator::run(&program, &launch)?;
            for ((id, expected), got) in self.expected.iter().zip(buffers) {
                if let Some(at) = (0..got.len()).find(|&at| got[at] != expected[at]) {
                    bail!("word {at} of a{} is {:#x}, not {:#x}", id.0, got[at], expected[at]);
                }
            }
            launch.seed += 1;
        }
        Ok(())
    }
}
