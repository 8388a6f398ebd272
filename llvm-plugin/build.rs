//! Compiles the C++ side against LLVM's headers. LLVM itself is not linked: the host program has it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

const SOURCES: [&str; 6] = ["guard", "plugin", "translate", "values", "apply", "intervals"];
const VERSIONS: RangeInclusive<u32> = 19..=22;
const NO_LLVM: &str = "the plug-in needs the headers of LLVM 19 to 22: install Debian's \
                       llvm-22-dev, or set LLVM_CONFIG to your toolchain's llvm-config";

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-env-changed=CXX");
    if let Err(message) = build() {
        let level = if is_packaging() { "warning" } else { "error" };
        message.lines().for_each(|line| println!("cargo::{level}={line}"));
        _ = fs::write(out_dir().join("imports"), "\0");
    }
}

/// Whether this is the trial build of `cargo package`, whose result nobody loads. It must not stop
/// the other crates from being packaged on a machine without LLVM.
fn is_packaging() -> bool {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    folder.join("Cargo.toml.orig").exists()
        && folder.parent().is_some_and(|above| above.ends_with("package"))
}

fn build() -> Result<(), String> {
    let compiler = env::var("CXX").unwrap_or("c++".into());
    let flags = compiler_flags().ok_or(NO_LLVM)?;
    let out = out_dir();

    // LLVM's headers are slow to compile, so an object is kept until something that made it changes.
    let (stamp, recipe) = (out.join("recipe"), format!("{compiler} {flags:?}"));
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&recipe) {
        fs::write(&stamp, recipe).map_err(|error| error.to_string())?;
    }
    let files = fs::read_dir("cpp").map_err(|error| error.to_string())?.flatten();
    let headers =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("h".as_ref()));
    let shared = headers.chain([stamp]).filter_map(|path| modified(&path)).max();

    let mut imports = BTreeSet::new();
    for name in SOURCES {
        let (source, object) = (format!("cpp/{name}.cpp"), out.join(format!("{name}.o")));
        if modified(&object) <= shared.max(modified(source.as_ref())) {
            run(Command::new(&compiler).args(&flags).args(["-c", &source, "-o"]).arg(&object))?;
        }
        let linked = out.join(format!("{name}.weak.o"));
        imports.extend(weaken_imports(&object, &linked)?);
        println!("cargo::rustc-link-arg-cdylib={}", linked.display());
    }
    let list: String =
        imports.iter().map(|symbol| format!("{symbol}\0")).chain(["\0".into()]).collect();
    fs::write(out.join("imports"), list).map_err(|error| error.to_string())?;
    println!("cargo::rustc-link-arg-cdylib=-lstdc++");
    Ok(())
}

/// Copies `object` with weak references to LLVM, which it returns. `cpp/guard.cpp` says why.
fn weaken_imports(object: &Path, copy: &Path) -> Result<Vec<String>, String> {
    let undefined =
        run(Command::new("nm").args(["--undefined-only", "--portability"]).arg(object))?;
    let strong = undefined.lines().filter_map(|line| line.trim_end().strip_suffix(" U"));
    let of_llvm =
        strong.filter(|symbol| symbol.contains("4llvm") && !symbol.contains("9wavesched"));
    let symbols: Vec<String> = of_llvm.map(String::from).collect();
    let options = symbols.iter().map(|symbol| format!("--weaken-symbol={symbol}"));
    run(Command::new("objcopy").args(options).arg(object).arg(copy))?;
    Ok(symbols)
}

fn compiler_flags() -> Option<Vec<String>> {
    let versioned = VERSIONS.rev().map(|version| format!("llvm-config-{version}"));
    match env::var("LLVM_CONFIG") {
        Ok(chosen) => flags_from(&chosen),
        Err(_) => versioned.chain(["llvm-config".into()]).find_map(|each| flags_from(&each)),
    }
}

fn flags_from(llvm_config: &str) -> Option<Vec<String>> {
    let ask = |question| run(Command::new(llvm_config).arg(question)).ok();
    let (headers, version) = (ask("--includedir")?, ask("--version")?);
    let has_headers = Path::new(&headers).join("llvm/CodeGen/MachineScheduler.h").exists();
    if !has_headers || !VERSIONS.contains(&version.split('.').next()?.parse().ok()?) {
        return None;
    }
    let mut flags: Vec<_> = ask("--cxxflags")?.split_whitespace().map(String::from).collect();
    // Without RTTI it loads into an LLVM with or without.
    let own = ["-isystem", &headers, "-O2", "-fPIC", "-fvisibility=hidden", "-fno-rtti"];
    flags.extend(own.map(String::from));
    // LLVM's class layouts depend on NDEBUG.
    flags.extend((ask("--assertion-mode")? == "OFF").then(|| "-DNDEBUG".into()));
    Some(flags)
}

/// What `command` prints.
fn run(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run `{program}`: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}
