//! The GPUs that wavesched knows.

/// Why a target cannot be scheduled for.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// No GPU has this name.
    #[error("unknown GPU {0:?}; expected a name from gfx600 to gfx1251, such as gfx942 or gfx1100")]
    UnknownGpu(String),
    /// This triple is another architecture's.
    #[error("the target {0:?} is not an AMD GPU; expected a triple such as amdgcn-amd-amdhsa")]
    NotAmdgpu(String),
}

/// GPUs that are alike in all that matters here, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Family {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx101,
    Gfx103,
    Gfx11,
    Gfx12,
    Gfx125,
}

const FAMILIES: [(Family, &str); 13] = [
    (Family::Gfx6, "generic gfx600 gfx601 gfx602 tahiti pitcairn verde hainan oland"),
    (
        Family::Gfx7,
        "generic-hsa gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 kaveri hawaii kabini mullins bonaire",
    ),
    (
        Family::Gfx8,
        "gfx801 gfx802 gfx803 gfx805 gfx810 carrizo iceland tonga fiji polaris10 polaris11 tongapro \
         stoney",
    ),
    (Family::Gfx9, "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c gfx9-generic"),
    (Family::Gfx908, "gfx908"),
    (Family::Gfx90a, "gfx90a"),
    (Family::Gfx942, "gfx942 gfx940 gfx941 gfx9-4-generic"),
    (Family::Gfx950, "gfx950"),
    (Family::Gfx101, "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic"),
    (Family::Gfx103, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"),
    (
        Family::Gfx11,
        "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic",
    ),
    (Family::Gfx12, "gfx1200 gfx1201 gfx12-generic"),
    (Family::Gfx125, "gfx1250 gfx1251"),
];

/// The older GPUs' other names.
const ALIASES: [(&str, &str); 12] = [
    ("gfx600", "tahiti"),
    ("gfx601", "pitcairn verde"),
    ("gfx602", "hainan oland"),
    ("gfx700", "kaveri"),
    ("gfx701", "hawaii"),
    ("gfx703", "kabini mullins"),
    ("gfx704", "bonaire"),
    ("gfx801", "carrizo"),
    ("gfx802", "iceland tonga"),
    ("gfx803", "fiji polaris10 polaris11"),
    ("gfx805", "tongapro"),
    ("gfx810", "stoney"),
];

/// A GPU, with the features and the runtime that change its limits.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Gpu {
    name: &'static str,
    pub(crate) family: Family,
    wave64: bool,
    /// Whether a load may be replayed after a page fault.
    pub(crate) xnack: bool,
    /// Whether a work-group stays within one compute unit of a pair.
    pub(crate) cu_mode: bool,
    pub(crate) trap_handler: bool,
    /// Whether the runtime gives compute kernels flat access to scratch memory.
    pub(crate) flat_scratch_abi: bool,
    pub(crate) flat_scratch_forced: bool,
    /// The cycles that a 64-bit floating-point operation takes for each one of a 32-bit operation.
    pub(crate) double_rate: u16,
}

impl Gpu {
    /// LLVM's features that bear on scheduling. [`new`](Self::new) passes over all others.
    pub const FEATURES: [&str; 6] = [
        "wavefrontsize32",
        "wavefrontsize64",
        "xnack",
        "cumode",
        "trap-handler",
        "enable-flat-scratch",
    ];

    /// The GPU called `cpu` under the HSA runtime. A target id such as `gfx90a:xnack-` works too.
    pub fn named(cpu: &str) -> Result<Self, TargetError> {
        Self::new("amdgcn-amd-amdhsa", cpu, "")
    }

    /// The GPU that LLVM's `-mtriple`, `-mcpu` and `-mattr` describe. Any of them may be empty.
    /// Of two settings for one feature, the later wins.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self, TargetError> {
        let arch = triple.split('-').next().unwrap_or_default();
        let version = match arch {
            "" | "amdgcn" => "",
            _ => arch.strip_prefix("amdgpu").ok_or(TargetError::NotAmdgpu(triple.into()))?,
        };
        let runs = |system: &str| triple.split('-').any(|part| part == system);
        let (cpu, settings) = cpu.split_once(':').unwrap_or((cpu, ""));
        let cpu = match cpu {
            "" if !version.is_empty() => &format!("gfx{}", version.replace('.', "")),
            "" | "generic" if runs("amdhsa") => "generic-hsa",
            "" => "generic",
            _ => cpu,
        };
        let (family, name) = FAMILIES
            .iter()
            .find_map(|(family, names)| {
                Some((*family, names.split(' ').find(|&name| name == cpu)?))
            })
            .ok_or_else(|| TargetError::UnknownGpu(cpu.into()))?;

        let feature = |wanted: &str| {
            let mut all = settings.split(':').chain(features.split(',')).map(str::trim);
            let last = all.rfind(|setting| setting.trim_matches(['+', '-']) == wanted)?;
            Some(!last.starts_with('-') && !last.ends_with('-'))
        };
        let can_replay = (Family::Gfx9..=Family::Gfx101).contains(&family)
            || family == Family::Gfx125
            || matches!(name, "gfx801" | "carrizo" | "gfx810" | "stoney");
        Ok(Self {
            name,
            family,
            wave64: family < Family::Gfx101
                || (family < Family::Gfx125 && feature("wavefrontsize64") == Some(true)),
            xnack: can_replay && feature("xnack") != Some(false),
            cu_mode: feature("cumode") == Some(true),
            trap_handler: feature("trap-handler").unwrap_or(runs("amdhsa")),
            flat_scratch_abi: runs("amdhsa") || runs("mesa3d"),
            flat_scratch_forced: feature("enable-flat-scratch") == Some(true),
            double_rate: match (family, name) {
                (Family::Gfx90a | Family::Gfx942 | Family::Gfx950, _) => 1,
                (_, "gfx701" | "hawaii" | "gfx801" | "carrizo" | "gfx906" | "gfx908") => 2,
                (_, "gfx600" | "tahiti") => 4,
                _ => 16,
            },
        })
    }

    /// Every name that [`named`](Self::named) accepts.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FAMILIES.iter().flat_map(|(_, names)| names.split(' '))
    }

    /// Its name, as it was given.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its name by number, also where it was given by another: `gfx803` for `fiji`.
    pub fn processor(&self) -> &'static str {
        let alias =
            ALIASES.iter().find(|(_, names)| names.split(' ').any(|name| name == self.name));
        alias.map_or(self.name, |(processor, _)| processor)
    }

    /// The threads in a wave: 32 or 64.
    #[inline]
    pub fn wave_size(&self) -> u32 {
        if self.wave64 { 64 } else { 32 }
    }

    /// Whether it is gfx10 or later.
    #[inline]
    pub fn is_rdna(&self) -> bool {
        self.family >= Family::Gfx101
    }

    /// Whether VGPRs and AGPRs come out of one file.
    pub(crate) fn is_unified(&self) -> bool {
        (Family::Gfx90a..=Family::Gfx950).contains(&self.family)
    }

    /// Whether a hardware fault makes every kernel ask for 96 SGPRs.
    pub(crate) fn has_fixed_sgprs(&self) -> bool {
        matches!(self.name, "gfx802" | "iceland" | "tonga" | "gfx805" | "tongapro")
    }

    /// Whether vector tuples start at even registers.
    pub(crate) fn aligns_tuples(&self) -> bool {
        self.is_unified() || self.family == Family::Gfx125
    }

    pub(crate) fn has_dual_issue(&self) -> bool {
        self.family >= Family::Gfx11 && self.wave_size() == 32
    }

    pub(crate) fn has_large_vector_file(&self) -> bool {
        self.family == Family::Gfx12 || matches!(self.name, "gfx1100" | "gfx1101" | "gfx1151")
    }

    /// The most waves on one SIMD.
    pub(crate) fn max_waves(&self) -> u32 {
        match self.family {
            _ if self.is_unified() => 8,
            Family::Gfx101 => 20,
            _ if self.is_rdna() => 16,
            _ => 10,
        }
    }

    /// The bytes in one of the blocks in which the hardware hands out LDS.
    pub(crate) fn lds_block(&self) -> u32 {
        match self.family {
            Family::Gfx6 => 256,
            Family::Gfx950 => 1280,
            Family::Gfx103 | Family::Gfx11 | Family::Gfx12 => 1024,
            Family::Gfx125 => 2048,
            _ => 512,
        }
    }

    /// The most bytes of LDS that one work-group may take.
    pub(crate) fn lds_per_group(&self) -> u32 {
        1024 * match self.family {
            Family::Gfx6 => 32,
            Family::Gfx950 => 160,
            Family::Gfx125 => 320,
            _ if self.name == "generic-hsa" => 32,
            _ => 64,
        }
    }
}
