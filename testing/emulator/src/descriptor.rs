//! What the runtime and the hardware read to start a kernel: its metadata and its descriptor.

use anyhow::{Context, Result, bail, ensure};
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::memory::Buffers;
use crate::{Argument, KernelText, Launch};

/// What the runtime adds to a stack whose size the compiler does not know.
const DYNAMIC_STACK_BYTES: usize = 1024;
const VGPR_GRANULE: usize = 8;
/// The runtime hands out kernel arguments in multiples of this.
const KERNARG_GRANULE: usize = 16;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Gpu {
    Gfx942,
    Gfx1100,
}

impl Gpu {
    pub fn lanes(self) -> usize {
        match self {
            Self::Gfx942 => 64,
            Self::Gfx1100 => 32,
        }
    }
}

pub struct Descriptor {
    pub gpu: Gpu,
    /// The vector registers of a wave, with the accumulators, which start at `accumulators`.
    pub vgprs: usize,
    pub accumulators: usize,
    /// The scratch bytes of each thread.
    pub scratch: usize,
    /// The words of the arguments that arrive in registers.
    pub preloaded: usize,
    /// The register that holds the kernel arguments' address, if any does.
    kernarg_sgpr: Option<usize>,
    preload_sgpr: usize,
    preload_offset: usize,
    /// The registers of the work-group's ids along x, y and z.
    group_id_sgprs: [Option<usize>; 3],
    lds: usize,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = ".args")]
    arguments: Vec<Slot>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_bytes: usize,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch: usize,
    #[serde(rename = ".uses_dynamic_stack")]
    has_dynamic_stack: bool,
    #[serde(rename = ".vgpr_count")]
    vgprs: usize,
    #[serde(rename = ".agpr_count", default)]
    agprs: usize,
    #[serde(rename = ".wavefront_size")]
    lanes: usize,
}

#[derive(Deserialize)]
struct Slot {
    #[serde(rename = ".offset")]
    offset: usize,
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
    #[serde(rename = ".pointee_align")]
    alignment: Option<usize>,
}

/// What all work-groups of a launch start with.
pub struct Dispatch {
    user_sgprs: Vec<(usize, u32)>,
    pub lds: usize,
}

impl Descriptor {
    pub fn parse(text: &KernelText<'_>) -> Result<Self> {
        let gpu = match text.target.rsplit('-').next() {
            Some("gfx942") => Gpu::Gfx942,
            Some("gfx1100") => Gpu::Gfx1100,
            _ => bail!("the target {:?} is not emulated", text.target),
        };
        let metadata: Metadata = serde_yaml_ng::from_str(&format!("    {}", text.metadata))?;
        ensure!(metadata.lanes == gpu.lanes(), "wave{} is not emulated here", metadata.lanes);
        let fields: FxHashMap<_, _> = (text.descriptor.lines())
            .filter_map(|line| line.trim().strip_prefix(".amdhsa_")?.split_once(' '))
            .collect();
        let field = |name: &str| {
            let value = fields.get(name).map_or(Ok(0), |value| value.parse::<usize>());
            value.with_context(|| format!(".amdhsa_{name} is not a number"))
        };

        let kernarg_sgpr = 2 * (field("user_sgpr_dispatch_ptr")? + field("user_sgpr_queue_ptr")?);
        let has_kernarg = field("user_sgpr_kernarg_segment_ptr")?;
        let preload_sgpr = kernarg_sgpr
            + 2 * (has_kernarg + field("user_sgpr_dispatch_id")?)
            + field("user_sgpr_private_segment_size")?;
        let mut system_sgprs = field("user_sgpr_count")?..;
        let mut group_id_sgprs = [None; 3];
        for (sgpr, axis) in group_id_sgprs.iter_mut().zip(["x", "y", "z"]) {
            if field(&format!("system_sgpr_workgroup_id_{axis}"))? == 1 {
                *sgpr = system_sgprs.next();
            }
        }
        let vgprs = metadata.vgprs.max(1).next_multiple_of(VGPR_GRANULE);
        Ok(Self {
            gpu,
            vgprs,
            accumulators: if metadata.agprs == 0 { vgprs } else { metadata.vgprs - metadata.agprs },
            scratch: metadata.scratch
                + usize::from(metadata.has_dynamic_stack) * DYNAMIC_STACK_BYTES,
            preloaded: field("user_sgpr_kernarg_preload_length")?,
            kernarg_sgpr: (has_kernarg == 1).then_some(kernarg_sgpr),
            preload_sgpr,
            preload_offset: field("user_sgpr_kernarg_preload_offset")?,
            group_id_sgprs,
            lds: field("group_segment_fixed_size")?,
            metadata,
        })
    }

    /// Lays out the arguments in a new buffer. Hidden ones that the metadata does not list stay noise.
    pub fn dispatch(
        &self,
        launch: &Launch,
        buffers: &mut Buffers,
        rng: &mut Pcg64Mcg,
    ) -> Result<Dispatch> {
        let mut kernarg = vec![0; self.metadata.kernarg_bytes.next_multiple_of(KERNARG_GRANULE)];
        rng.fill_bytes(&mut kernarg);
        let (mut arguments, mut lds) = (launch.arguments.iter(), self.lds);
        for slot in &self.metadata.arguments {
            let value = match slot.kind.strip_prefix("hidden_") {
                Some("block_count_x") => launch.groups.into(),
                Some("group_size_x") => launch.group_size.into(),
                Some("dynamic_lds_size") => (lds - self.lds) as u64,
                Some(_) => continue,
                None => match *arguments.next().context("the launch has too few arguments")? {
                    Argument::Pointer { buffer, word } => {
                        buffers.address(buffer) + 4 * u64::from(word)
                    }
                    Argument::Word(word) => word.into(),
                    Argument::Lds(bytes) => {
                        let start = lds.next_multiple_of(slot.alignment.unwrap_or(1));
                        lds = start + bytes as usize;
                        start as u64
                    }
                },
            };
            kernarg[slot.offset..][..slot.size].copy_from_slice(&value.to_le_bytes()[..slot.size]);
        }

        let buffer = buffers.add(kernarg);
        let (address, words) = (buffers.address(buffer), buffers.words(buffer));
        let preloaded = words.into_iter().skip(self.preload_offset).take(self.preloaded);
        let mut user_sgprs: Vec<_> = (self.preload_sgpr..).zip(preloaded).collect();
        if let Some(sgpr) = self.kernarg_sgpr {
            user_sgprs.extend([(sgpr, address as u32), (sgpr + 1, (address >> 32) as u32)]);
        }
        Ok(Dispatch { user_sgprs, lds })
    }

    /// The scalar registers that a wave of work-group `id` starts with, and their values.
    pub fn sgprs(&self, dispatch: &Dispatch, id: u32) -> Vec<(usize, u32)> {
        let ids = self.group_id_sgprs.iter().zip([id, 0, 0]);
        let ids = ids.filter_map(|(&sgpr, id)| Some((sgpr?, id)));
        dispatch.user_sgprs.iter().copied().chain(ids).collect()
    }
}
