//! Commands in which `clang -cc1` generates the GPU's code. We run the driver's jobs in its place.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem;

use super::backend::{self, Backend, Codegen, Module};
use super::driver::Plan;
use super::job::{Job, Printed};
use super::record::Record;
use super::settings::Settings;
use super::{Built, plugin};

const ACTIONS: [&str; 2] = ["-emit-obj", "-S"];
/// Options that the front end has acted on. Given again, they would link libraries twice or write
/// over its files.
const FRONT_END_FLAGS: [&str; 5] =
    ["-fno-verbose-asm", "-ftime-trace=", "-fcolor-diagnostics", "-v", "-fembed-bitcode="];
const FRONT_END_OPTIONS: [&str; 9] = [
    "-mlink-builtin-bitcode",
    "-mlink-bitcode-file",
    "-dependency-file",
    "-serialize-diagnostic-file",
    "-opt-record-file",
    "-stack-usage-file",
    "-split-dwarf-output",
    "-include-pch",
    "-o",
];
/// The flags of `clang -cc1` that act after the scheduler, each with `llc`'s.
const LLC_FLAGS: [(&str, &str); 6] = [
    ("-faddrsig", "-addrsig"),
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-gstrict-dwarf", "-strict-dwarf"),
];
const REMARKS_NOTE: &str = "wavesched-cc: these remarks are on LLVM's own code; `wavesched-cc --summary --all` has the final figures\n";

fn is_for_gpu(job: &Job) -> bool {
    job.has("-cc1")
        && job
            .values("-triple")
            .any(|triple| triple.starts_with("amdgcn") || triple.starts_with("amdgpu"))
}

/// Whether `job` makes machine code for an AMD GPU.
pub fn generates_code(job: &Job) -> bool {
    is_for_gpu(job) && ACTIONS.iter().any(|action| job.has(action)) && !job.has("-emit-llvm")
}

/// Whether `job` makes bitcode for an AMD GPU, which the linker will compile.
pub fn leaves_code_to_link(job: &Job) -> bool {
    is_for_gpu(job) && (job.has("-fgpu-rdc") || job.joined("-flto").next().is_some())
}

/// Runs all jobs. If one fails, nothing has been printed, and the plain command should be run.
pub fn replay(plan: &Plan<'_>, settings: &Settings) -> Result<Built, String> {
    let mut printed = Printed { out: Vec::new(), err: plan.messages.clone() };
    let mut records = Vec::new();
    for (index, job) in plan.jobs.iter().enumerate() {
        // The driver has removed the temporary folders that it made for the jobs.
        if let Some(folder) = job
            .output()
            .as_deref()
            .and_then(Path::parent)
            .filter(|folder| folder.starts_with(plan.scratch))
        {
            fs::create_dir_all(folder).map_err(|error| error.to_string())?;
        }
        if generates_code(job) {
            let (said, record) = device(job, settings, plan.scratch)?;
            printed.append(said);
            records.push((plan.product_of(index), record));
        } else {
            printed.append(job.capture()?);
        }
    }
    Ok(Built { code: printed.release().is_err().into(), records })
}

/// Does the work of `job`, with wavesched if that can be done.
fn device(job: &Job, settings: &Settings, scratch: &Path) -> Result<(Printed, Record), String> {
    let codegen = codegen(job);
    let plain = |cause| Ok((job.capture()?, Record::of_problem(cause)));
    if let Err(cause) = codegen.check() {
        return plain(cause);
    }
    let loading = |plugin: &Path, options: &[String]| {
        job.with([Path::new("-load"), plugin])
            .with(options.iter().flat_map(|option| ["-mllvm", option]))
    };
    if let Some(done) = plugin::attempt(settings, &codegen.cpu, loading) {
        return Ok(done);
    }
    let backend = match Backend::new(&job.program, &codegen, settings, scratch) {
        Ok(backend) => backend,
        Err(cause) => return plain(cause),
    };
    let bitcode = scratch.join("optimized.bc");
    let front_end = job
        .without(&ACTIONS, &["-split-dwarf-output"])
        .with(["-emit-llvm-bc", "-emit-llvm-uselists"]);
    let messages = front_end.writing(&bitcode).capture()?;
    from_bitcode(job, &bitcode, messages, &backend, settings).or_else(plain)
}

/// Does the rest of `job`, whose front end has made `bitcode` and `printed` its diagnostics.
fn from_bitcode(
    job: &Job,
    bitcode: &Path,
    mut printed: Printed,
    backend: &Backend<'_>,
    settings: &Settings,
) -> Result<(Printed, Record), String> {
    let mut generator = job.clone();
    let input =
        job.arguments.iter().rposition(|word| word == "-x").ok_or("the job names no language")?;
    generator.arguments.drain(input..job.arguments.len().min(input + 3));
    let generator = generator
        .without(&[&ACTIONS[..], &FRONT_END_FLAGS].concat(), &FRONT_END_OPTIONS)
        .with(["-S", "-disable-llvm-passes", "-o", "-", "-x", "ir"])
        .with([bitcode]);
    let has_warned = AtomicBool::new(false);
    let plain = || {
        let printed = generator.with(["-Rpass-analysis=stack-frame-layout"]).capture()?;
        has_warned.store(memmem::find(&printed.err, b"warning: ").is_some(), Ordering::Relaxed);
        backend::assembly(&printed)
    };
    let with_option = |option: &str| generator.with(["-mllvm", option]);
    let finished = Module { backend, plain: &plain, with_option: &with_option }.finish(settings)?;

    // Only the whole job can tell of the backend's findings with their place in the source.
    let has_files = ["-opt-record-file", "-stack-usage-file"].iter().any(|option| job.has(option));
    if has_warned.into_inner() || has_files || job.joined("-Rpass").next().is_some() {
        printed = job.writing(&bitcode.with_extension("plain")).capture()?;
        if memmem::find(&printed.err, b"kernel-resource-usage").is_some() {
            printed.err.extend(REMARKS_NOTE.as_bytes());
        }
    }
    let output = job.output().ok_or("the job names no output")?;
    let text = finished.assembly.text();
    if job.has("-emit-obj") {
        printed.out = backend.assemble(&finished.assembly, &output)?.out;
    } else if output == Path::new("-") {
        printed.out = text.into();
    } else {
        crate::output::write(&output, |out| out.write_all(text.as_bytes()))
            .map_err(|failure| failure.to_string())?;
    }
    Ok((printed, Record::of(&finished)))
}

fn codegen(job: &Job) -> Codegen {
    let last = |option| job.values(option).last().unwrap_or_default().to_owned();
    let level = match job.joined("-O").last() {
        None | Some("0") => 0,
        Some("" | "1" | "g") => 1,
        Some("2" | "s" | "z") => 2,
        Some(_) => 3,
    };
    let translated = LLC_FLAGS.iter().filter(|(own, _)| job.has(own)).map(|&(_, llc)| llc);
    let llc_flags = (translated.chain(job.values("-mllvm")).map(str::to_owned))
        .chain(job.joined("-debugger-tuning=").map(|debugger| format!("-debugger-tune={debugger}")))
        .chain(job.values("-split-dwarf-file").map(|file| format!("-split-dwarf-file={file}")));
    let shared = ["-dwarf-version=", "--compress-debug-sections", "-fdebug-compilation-dir="];
    let assembler_flags = (job
        .words()
        .filter(|word| shared.iter().any(|flag| word.starts_with(flag))))
    .chain(job.values("-split-dwarf-output").flat_map(|file| ["-split-dwarf-output", file]));
    Codegen {
        triple: last("-triple"),
        cpu: last("-target-cpu"),
        features: job.values("-target-feature").map(str::to_owned).collect(),
        level,
        llc_flags: llc_flags.collect(),
        assembler_flags: assembler_flags.map(str::to_owned).collect(),
    }
}
