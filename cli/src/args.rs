//! Groups of arguments that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args};
use wavesched::amdgpu::Gpu;
use wavesched::llc::Llc;
use wavesched::mir::{MirFunction, Module, TargetOptions};
use wavesched::scheduler::{Effort, Objective, Options, Strategy};

use crate::failure::{Failure, Result};
use crate::names;

// These groups have plain comments, since clap would take a doc comment for a command's summary.

// The GPU, for files that do not name it.
#[derive(Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The target triple; alone, it means LLVM's generic GPU
    #[arg(long, value_name = "TRIPLE", overrides_with = "mtriple")]
    pub mtriple: Option<String>,
    /// The GPU of functions that do not name one, such as gfx942
    #[arg(long, value_name = "GPU", overrides_with = "mcpu", value_parser = target_id)]
    pub mcpu: Option<String>,
    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, value_parser = features)]
    pub mattr: Vec<String>,
    /// The LDS asked for at launch, for kernels with no wavesched-launch-lds attribute
    #[arg(long, value_name = "BYTES", overrides_with = "launch_lds")]
    pub launch_lds: Option<u32>,
}

impl TargetArgs {
    /// The options for the MIR reader.
    pub fn options(&self) -> TargetOptions {
        let mattr = (!self.mattr.is_empty()).then(|| self.mattr.join(","));
        let (mtriple, mcpu) = (self.mtriple.clone(), self.mcpu.clone());
        TargetOptions { mtriple, mcpu, mattr, launch_lds: self.launch_lds }
    }

    /// The features that were given, and that only llc can know.
    pub fn unread_features(&self) -> impl Iterator<Item = &str> {
        let all =
            self.mattr.iter().flat_map(|list| list.split(',')).filter(|each| !each.is_empty());
        all.filter(|each| !Gpu::FEATURES.contains(&each.trim_start_matches(['+', '-'])))
    }
}

/// A GPU's name, with any settings of a target id.
fn target_id(id: &str) -> Result<String, String> {
    const SETTINGS: [&str; 4] = ["xnack+", "xnack-", "sramecc+", "sramecc-"];
    match id.split(':').skip(1).find(|setting| !SETTINGS.contains(setting)) {
        Some(other) => Err(format!("`{other}` is not one of {}", SETTINGS.join(", "))),
        None => Ok(id.to_owned()),
    }
}

/// A list of features, without the blanks that llc would take for a part of their names.
fn features(list: &str) -> Result<String, String> {
    let all: Vec<&str> = list.split(',').map(str::trim).filter(|each| !each.is_empty()).collect();
    match all.iter().find(|each| !each.starts_with(['+', '-'])) {
        Some(unsigned) => {
            let name = unsigned.trim_end_matches(['+', '-']);
            Err(format!("a feature starts with its sign: `+{name}` or `-{name}`"))
        }
        None => Ok(all.join(",")),
    }
}

// The part of a file to work on.
#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Only this function, by its symbol or its C++ name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,
    /// Only these regions, numbered as `regions` lists them
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub region: Vec<usize>,
}

impl SelectionArgs {
    /// Whether `function` is selected.
    pub fn has_function(&self, function: &MirFunction<'_>) -> bool {
        self.function.is_empty()
            || self.function.iter().any(|name| names::matches(name, function.name()))
    }

    /// The selected regions, or `None` for all.
    pub fn regions(&self) -> Option<Vec<usize>> {
        (!self.region.is_empty()).then(|| self.region.clone())
    }

    /// The selected functions, once it is sure that every name and region asked for exists.
    pub fn functions<'m, 'a>(&self, module: &'m Module<'a>) -> Result<Vec<&'m MirFunction<'a>>> {
        const LISTED: usize = 10;
        let all = module.functions();
        let exists = |name: &str| all.iter().any(|function| names::matches(name, function.name()));
        if let Some(name) = self.function.iter().find(|name| !exists(name)) {
            let names: Vec<_> =
                all.iter().take(LISTED).map(|each| names::short(each.name())).collect();
            let more = if all.len() > LISTED { ", ..." } else { "" };
            return Err(Failure::new(format!("there is no function `{name}`"))
                .help(format!("the file has {}{more}", names.join(", "))));
        }
        let chosen: Vec<_> = all.iter().filter(|function| self.has_function(function)).collect();
        if let Some(&region) = self.region.iter().max() {
            for function in &chosen {
                let (name, count) =
                    (names::short(function.name()), function.function().regions().len());
                if region >= count {
                    let message = format!("there is no region {region}: `{name}` has {count}");
                    let owner =
                        chosen.iter().find(|other| region < other.function().regions().len());
                    let help = match owner.map(|owner| owner.name()) {
                        Some(owner) => format!(
                            "regions are numbered in each function; choose one, as in `--function {owner}`"
                        ),
                        None => {
                            "`schedule-region regions FILE` lists them, numbered from 0".to_owned()
                        }
                    };
                    return Err(Failure::new(message).help(help));
                }
            }
        }
        Ok(chosen)
    }
}

// How to schedule.
#[derive(Args)]
#[command(next_help_heading = "Scheduling")]
pub struct SchedulingArgs {
    /// How orders are made; auto tries several and keeps the best
    #[arg(long, default_value = "auto", value_parser = choice(Strategy::ALL, Strategy::name))]
    pub strategy: Strategy,
    /// How long to search
    #[arg(long, default_value = "default", value_parser = choice(Effort::ALL, Effort::name))]
    pub effort: Effort,
    /// What counts as better; occupancy never gives up a wave
    #[arg(long, default_value = "throughput", value_parser = choice(Objective::ALL, Objective::name))]
    pub objective: Objective,
    /// Aim at this many waves on each SIMD, and say what stands in the way
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub waves: Option<u32>,
    /// Only reorder: do not sink or recompute values
    #[arg(long)]
    pub no_remat: bool,
}

impl SchedulingArgs {
    /// The scheduler's options for the selected regions.
    pub fn options(&self, selection: &SelectionArgs) -> Options {
        Options {
            strategy: self.strategy,
            effort: self.effort,
            objective: self.objective,
            waves: self.waves,
            rematerialize: !self.no_remat,
            regions: selection.regions(),
        }
    }
}

/// A parser of one of the scheduler's choices, which help and completions can list.
pub fn choice<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = String> + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|text| text.parse())
}

// Which llc to run.
#[derive(Args)]
#[command(next_help_heading = "LLVM")]
pub struct LlcArgs {
    /// The llc to run [default: llc-22 or llc on the PATH]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
}

impl LlcArgs {
    /// The llc that was named or found, set up for the target.
    pub fn llc(&self, target: &TargetArgs) -> Result<Llc> {
        let llc = self.llc.as_ref().map_or_else(Llc::find, |path| Ok(Llc::at(path)));
        Ok(llc.map_err(Failure::llc)?.with_target(target.options()))
    }
}

// Threads and logs. Every command takes these.
#[derive(Args)]
#[command(next_help_heading = "Threads and logs")]
pub struct RunArgs {
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(short, long, value_name = "N", global = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Show decisions on standard error; -vv shows each pick. RUST_LOG works too
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub verbose: u8,
    /// Write every decision to this file as JSON lines
    #[arg(long, value_name = "FILE", global = true)]
    pub log: Option<PathBuf>,
}

impl RunArgs {
    /// Sizes rayon's pool without starting a thread. Call it before any other thread runs.
    pub fn limit_threads(&self) {
        const THREADS: &str = "RAYON_NUM_THREADS";
        if let Some(jobs) = self.jobs {
            // Rayon reads this when it first has work, and small inputs never give it any.
            // SAFETY: the process has one thread.
            unsafe { std::env::set_var(THREADS, jobs.to_string()) };
        }
        if std::env::var_os(THREADS).is_some_and(|threads| threads == "1") {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
            pool.build_global().expect("nothing has used the pool yet");
        }
    }
}
