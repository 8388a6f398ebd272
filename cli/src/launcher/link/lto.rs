//! A link in which `lld` compiles bitcode. We compile what it has optimised, and link that instead.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use wavesched::finish::Assembly;

use crate::launcher::backend::{Backend, Codegen, Module};
use crate::launcher::job::{Job, Printed};
use crate::launcher::plugin;
use crate::launcher::record::Record;
use crate::launcher::settings::Settings;

const BITCODE: &[u8] = b"BC\xc0\xde";
/// How the name of a part's bitcode ends, after the output's name and the part's number.
const PART: &str = ".5.precodegen.bc";

/// Whether `link` is for an AMD GPU.
pub fn is_for_gpu(link: &Job) -> bool {
    link.has("elf64_amdgpu") || link.joined("-plugin-opt=mcpu=gfx").next().is_some()
}

/// Does the work of `link`. Without bitcode among its inputs, it does nothing.
pub fn link(
    link: &Job,
    clang: &Path,
    settings: &Settings,
    scratch: &Path,
) -> Result<Option<(Printed, Record)>, String> {
    let output = link.output().ok_or("the link names no output")?;
    let mut native = link.without(&[], &["-o"]);
    let count = native.arguments.len();
    native.arguments.retain(|word| !holds_bitcode(word));
    if native.arguments.len() == count {
        return Ok(None);
    }
    let codegen = codegen(link);
    codegen.check()?;
    let loading = |plugin: &Path, options: &[String]| {
        let mut load = OsString::from("-mllvm=-load=");
        load.push(plugin);
        link.with([load]).with(options.iter().map(|option| format!("-mllvm={option}")))
    };
    if let Some(done) = plugin::attempt(settings, &codegen.cpu, loading) {
        return Ok(Some(done));
    }

    let backend = Backend::new(clang, &codegen, settings, scratch)?;
    let plain = link.writing(&scratch.join("part")).with([
        "--lto-emit-asm",
        "--save-temps=precodegen",
        "--save-temps=combinedindex",
    ]);
    let (mut printed, mut record) = (plain.capture()?, Record::default());
    for (bitcode, assembly) in parts(scratch)? {
        let plain = || match fs::read_to_string(&assembly) {
            Ok(text) => Ok(Assembly::new(text, "")),
            Err(error) => Err(format!("lld's assembly cannot be read: {error}")),
        };
        let with_option = |option: &str| backend.llc().with([option]).with([&bitcode]);
        let finished = Module { backend: &backend, plain: &plain, with_option: &with_option }
            .finish(settings)?;
        let object = assembly.with_extension("o");
        backend.assemble(&finished.assembly, &object)?;
        native.arguments.push(object.into());
        record.append(Record::of(&finished));
    }
    // Both links warn of the same options.
    for line in native.writing(&output).capture()?.err.split_inclusive(|&byte| byte == b'\n') {
        if memchr::memmem::find(&printed.err, line).is_none() {
            printed.err.extend(line);
        }
    }
    Ok(Some((printed, record)))
}

/// Whether `word` names bitcode, or an archive of nothing else.
fn holds_bitcode(word: &OsString) -> bool {
    let Some(bytes) = Path::new(word).is_file().then(|| fs::read(word).ok()).flatten() else {
        return false;
    };
    let Ok(archive) = ArchiveFile::parse(&*bytes) else { return bytes.starts_with(BITCODE) };
    let mut members = archive.members().map(|member| member?.data(&*bytes)).peekable();
    members.peek().is_some() && members.all(|data| data.is_ok_and(|data| data.starts_with(BITCODE)))
}

/// The bitcode and the assembly of each part that lld has split the module into.
fn parts(scratch: &Path) -> Result<Vec<(PathBuf, PathBuf)>, String> {
    // Thin modules are saved elsewhere, and their kernels would be missing.
    if scratch.join("part.index.bc").exists() {
        return Err("the link uses thin LTO".to_owned());
    }
    let entries = fs::read_dir(scratch).map_err(|error| error.to_string())?;
    let number =
        |name: OsString| name.to_str()?.strip_prefix("part.")?.strip_suffix(PART)?.parse().ok();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| number(entry.ok()?.file_name())).collect();
    numbers.sort_unstable();
    let part = |number| {
        let assembly =
            if number == 0 { "part.lto.s".to_owned() } else { format!("part.lto.{number}.s") };
        (scratch.join(format!("part.{number}{PART}")), scratch.join(assembly))
    };
    let parts: Vec<_> = numbers.into_iter().map(part).collect();
    match parts.is_empty() {
        true => Err("lld gave no optimised module".to_owned()),
        false => Ok(parts),
    }
}

fn codegen(link: &Job) -> Codegen {
    let plugin_options = link.joined("-plugin-opt=").chain(link.joined("--plugin-opt="));
    let options = (plugin_options.filter(|option| option.starts_with('-')))
        .chain(link.values("-mllvm").chain(link.values("--mllvm")))
        .chain(link.joined("-mllvm=").chain(link.joined("--mllvm=")));
    let (features, options): (Vec<_>, Vec<_>) =
        options.partition(|option| option.starts_with("-mattr="));
    let features = features.iter().flat_map(|option| option["-mattr=".len()..].split(','));
    let level = ["--lto-CGO", "--lto-O", "-plugin-opt=O"]
        .iter()
        .find_map(|flag| link.joined(flag).last()?.parse().ok());
    // What lld turns on for every link.
    let fixed = ["-addrsig", "-function-sections", "-data-sections"];
    Codegen {
        triple: "amdgcn-amd-amdhsa".to_owned(),
        cpu: link.joined("-plugin-opt=mcpu=").last().unwrap_or_default().to_owned(),
        features: features.map(str::to_owned).collect(),
        level: level.unwrap_or(2),
        llc_flags: fixed.into_iter().chain(options).map(str::to_owned).collect(),
        assembler_flags: Vec::new(),
    }
}
