//! The settings of one function that bear on its registers and waves.

use crate::PhysReg;

/// How a function is entered.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Convention {
    /// A compute kernel.
    #[default]
    Kernel,
    /// A compute shader.
    ComputeShader,
    /// A pixel shader.
    PixelShader,
    /// A vertex, hull or geometry shader, or a stage that feeds one.
    GeometryShader,
    /// A function that others call.
    Callable,
}

impl Convention {
    /// The convention that an LLVM IR keyword such as `amdgpu_ps` names, if it is an entry point's.
    pub fn named(keyword: &str) -> Option<Self> {
        match keyword {
            "amdgpu_kernel" | "spir_kernel" => Some(Self::Kernel),
            "amdgpu_cs" | "amdgpu_cs_chain" | "amdgpu_cs_chain_preserve" => {
                Some(Self::ComputeShader)
            }
            "amdgpu_ps" => Some(Self::PixelShader),
            "amdgpu_vs" | "amdgpu_ls" | "amdgpu_hs" | "amdgpu_es" | "amdgpu_gs" => {
                Some(Self::GeometryShader)
            }
            _ => None,
        }
    }
}

/// A function's settings. The default is a compute kernel with no attributes.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Kernel {
    /// How it is entered.
    pub convention: Convention,
    /// The fewest and the most threads in a work-group: `amdgpu-flat-work-group-size`.
    pub work_group_size: Option<(u32, u32)>,
    /// The fewest and the most waves that it asks for: `amdgpu-waves-per-eu`.
    pub waves_per_eu: Option<(u32, Option<u32>)>,
    /// `amdgpu-num-vgpr`.
    pub num_vgpr: Option<u32>,
    /// `amdgpu-num-sgpr`.
    pub num_sgpr: Option<u32>,
    /// The fewest and the most AGPRs: `amdgpu-agpr-alloc`.
    pub agpr_alloc: Option<(u32, Option<u32>)>,
    /// `amdgpu-dynamic-vgpr-block-size`.
    pub dynamic_vgpr_block: Option<u32>,
    /// The bytes of LDS that the IR declares: `amdgpu-lds-size`.
    pub declared_lds: u32,
    /// `amdgpu-max-memory-clause`.
    pub max_memory_clause: Option<u32>,
    /// `amdgpu-no-flat-scratch-init`.
    pub no_flat_scratch_init: bool,
    /// The bytes of LDS that a work-group's variables take: MIR's `ldsSize`.
    pub lds_size: u32,
    /// Whether it uses LDS whose size the launch gives: `extern __shared__`, or a `local` argument.
    pub dynamic_lds: bool,
    /// The bytes of LDS that the launch adds to `lds_size`: `wavesched-launch-lds`.
    pub launch_lds: Option<u32>,
    /// The occupancy that earlier passes recorded, or zero: MIR's `occupancy`.
    pub occupancy: u32,
    /// MIR's `memoryBound`.
    pub memory_bound: bool,
    /// MIR's `waveLimiter`.
    pub wave_limiter: bool,
    /// Registers that the allocator must leave alone, such as MIR's `scratchRSrcReg`,
    /// `stackPtrOffsetReg` and `frameOffsetReg`.
    pub reserved: Vec<PhysReg>,
    /// The SGPRs that hold arguments on entry.
    pub preloaded_sgprs: u32,
}

/// An attribute whose value is not the one or two numbers that it should be.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("the attribute \"{key}\" needs {expected}, not {value:?}")]
pub struct AttributeError {
    key: String,
    value: String,
    expected: &'static str,
}

impl Kernel {
    /// Applies one string attribute of the IR function. Those that do not matter here are ignored.
    pub fn set_attribute(&mut self, key: &str, value: &str) -> Result<(), AttributeError> {
        let error = |expected| AttributeError { key: key.into(), value: value.into(), expected };
        let one = || number(value).ok_or_else(|| error("a number"));
        let range = || numbers(value).ok_or_else(|| error("one or two numbers"));
        match key {
            "amdgpu-flat-work-group-size" => {
                let pair = numbers(value).and_then(|(least, most)| Some((least, most?)));
                self.work_group_size = Some(pair.ok_or_else(|| error("two numbers"))?);
            }
            "amdgpu-waves-per-eu" => self.waves_per_eu = Some(range()?),
            "amdgpu-num-vgpr" => self.num_vgpr = Some(one()?),
            "amdgpu-num-sgpr" => self.num_sgpr = Some(one()?),
            "amdgpu-agpr-alloc" => self.agpr_alloc = Some(range()?),
            "amdgpu-no-agpr" => self.agpr_alloc = self.agpr_alloc.or(Some((0, None))),
            "amdgpu-dynamic-vgpr-block-size" => self.dynamic_vgpr_block = Some(one()?),
            "amdgpu-lds-size" => self.declared_lds = range()?.0,
            "amdgpu-max-memory-clause" => self.max_memory_clause = Some(one()?),
            "amdgpu-no-flat-scratch-init" => self.no_flat_scratch_init = true,
            "wavesched-launch-lds" => self.launch_lds = Some(one()?),
            _ => {}
        }
        Ok(())
    }

    /// The bytes of LDS that a work-group is known to take, those asked for at launch included.
    pub fn total_lds(&self) -> u32 {
        self.lds_size.saturating_add(self.launch_lds.unwrap_or(0))
    }

    /// Whether its launch adds LDS, and nobody has said how much.
    pub fn has_unknown_lds(&self) -> bool {
        self.convention == Convention::Kernel && self.dynamic_lds && self.launch_lds.is_none()
    }
}

fn number(text: &str) -> Option<u32> {
    let text = text.trim();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

fn numbers(text: &str) -> Option<(u32, Option<u32>)> {
    match text.split_once(',') {
        Some((first, second)) if second.trim().is_empty() => Some((number(first)?, None)),
        Some((first, second)) => Some((number(first)?, Some(number(second)?))),
        None => Some((number(text)?, None)),
    }
}
