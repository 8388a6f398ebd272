//! Compiles the C++ side against LLVM's headers. LLVM itself is not linked: the host program has it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

const SOURCES: [&str; 5] = ["plugin", "translate", "values", "apply", "intervals"];
const NO_LLVM: &str = "the plug-in needs LLVM 22's headers: install Debian's llvm-22-dev, \
                       or set LLVM_CONFIG to the llvm-config of another LLVM 22";

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-env-changed=CXX");
    if let Err(message) = build() {
        let level = if is_packaging() { "warning" } else { "error" };
        println!("cargo::{level}={message}");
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
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));

    // LLVM's headers are slow to compile, so an object is kept until something that made it changes.
    let (stamp, recipe) = (out.join("recipe"), format!("{compiler} {flags:?}"));
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&recipe) {
        fs::write(&stamp, recipe).map_err(|error| error.to_string())?;
    }
    let files = fs::read_dir("cpp").map_err(|error| error.to_string())?.flatten();
    let headers =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("h".as_ref()));
    let shared = headers.chain([stamp]).filter_map(|path| modified(&path)).max();

    for name in SOURCES {
        let (source, object) = (format!("cpp/{name}.cpp"), out.join(format!("{name}.o")));
        if modified(&object) <= shared.max(modified(source.as_ref())) {
            let status = Command::new(&compiler)
                .args(&flags)
                .args(["-c", &source, "-o"])
                .arg(&object)
                .status()
                .map_err(|error| format!("cannot run the C++ compiler `{compiler}`: {error}"))?;
            if !status.success() {
                eprintln!("{compiler} {}", flags.join(" "));
                panic!("{source} does not compile");
            }
        }
        println!("cargo::rustc-link-arg-cdylib={}", object.display());
    }
    println!("cargo::rustc-link-arg-cdylib=-lstdc++");
    Ok(())
}

fn compiler_flags() -> Option<Vec<String>> {
    let headers = llvm_config("--includedir")?;
    let has_headers = Path::new(&headers).join("llvm/CodeGen/MachineScheduler.h").exists();
    if !has_headers || !llvm_config("--version")?.starts_with("22.") {
        return None;
    }
    let mut flags: Vec<_> = llvm_config("--cxxflags")?.split(' ').map(String::from).collect();
    flags.retain(|flag| !flag.is_empty());
    flags.extend(["-isystem", &headers, "-O2", "-fPIC", "-fvisibility=hidden"].map(String::from));
    // LLVM's class layouts depend on NDEBUG.
    flags.extend((llvm_config("--assertion-mode")? == "OFF").then(|| "-DNDEBUG".into()));
    Some(flags)
}

fn llvm_config(question: &str) -> Option<String> {
    let program = env::var_os("LLVM_CONFIG").unwrap_or("llvm-config-22".into());
    let output = Command::new(program).arg(question).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}
