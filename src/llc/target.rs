//! The target flags of a run. Without `-mcpu`, llc works out some figures for gfx700 whatever
//! the functions say, and without a triple it compiles for the host.

use memchr::memmem;
use wavesched_amdgpu::Gpu;
use wavesched_mir::{Cause, TargetOptions};

use super::Error;

/// Whether `input` is LLVM bitcode, bare or in its wrapper.
pub fn is_bitcode(input: &[u8]) -> bool {
    input.starts_with(b"BC\xC0\xDE") || input.starts_with(b"\xDE\xC0\x17\x0B")
}

/// The flags for `text`, which is LLVM IR or MIR.
pub(super) fn flags(text: &[u8], options: &TargetOptions) -> Result<Vec<String>, Error> {
    let own_triple = quoted_after(text, "target triple");
    let triple = options.mtriple.as_deref().or(own_triple).unwrap_or("amdgcn-amd-amdhsa");
    if !triple.starts_with("amdg") {
        return Err(Cause::OtherTarget(triple.to_owned()).into());
    }
    // llc takes the settings of a target id, such as `gfx942:xnack-`, only as features.
    let mut id = options.mcpu.iter().flat_map(|id| id.split(':'));
    let asked = id.next().filter(|name| !name.is_empty());
    let settings = id.filter_map(|setting| {
        let name = setting.strip_suffix(['+', '-'])?;
        Some(format!("{}{name}", &setting[name.len()..]))
    });
    let features = settings.chain(options.mattr.clone()).collect::<Vec<_>>().join(",");
    let cpu = match (quoted_after(text, "\"target-cpu\""), asked) {
        (Some(own), Some(asked))
            if gpu(triple, own)?.processor() != gpu(triple, asked)?.processor() =>
        {
            return Err(Error::OtherGpu { own: own.to_owned(), asked: asked.to_owned() });
        }
        (None, None) if names_gpu(triple) => Some(gpu(triple, "")?.name()),
        (None, None) if options.mtriple.is_none() => return Err(Cause::NoTarget.into()),
        (own, asked) => own.or(asked),
    };
    // llc ignores a GPU that it does not know, and then crashes.
    gpu(triple, cpu.unwrap_or_default())?;
    let flags = [
        ("mtriple", Some(triple)),
        ("mcpu", cpu),
        ("mattr", Some(&*features).filter(|all| !all.is_empty())),
    ];
    Ok(flags.into_iter().filter_map(|(flag, value)| Some(format!("-{flag}={}", value?))).collect())
}

/// The flags that an assembler needs for `assembly` beyond those of llc's run. In llc, the
/// functions' attributes have a say too.
pub(super) fn assembler_features(assembly: &str) -> Vec<String> {
    let id = assembly.split_once(".amdgcn_target \"").and_then(|(_, rest)| rest.split('"').next());
    let settings = ["sramecc+", "sramecc-", "xnack+", "xnack-"].into_iter();
    let settings =
        settings.filter(|&setting| id.is_some_and(|id| id.split(':').any(|own| own == setting)));
    let features = settings.map(|setting| {
        let (name, sign) = setting.split_at(setting.len() - 1);
        format!("-mattr={sign}{name}")
    });
    let wave64 =
        assembly.contains(".amdhsa_wavefront_size32 0").then(|| "-mattr=+wavefrontsize64".into());
    features.chain(wave64).collect()
}

fn gpu(triple: &str, cpu: &str) -> Result<Gpu, Cause> {
    Gpu::new(triple, cpu, "").map_err(|error| Cause::BadTarget(error.to_string()))
}

/// Whether `triple` is like `amdgpu9.42-amd-amdhsa`.
fn names_gpu(triple: &str) -> bool {
    triple.strip_prefix("amdgpu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The value of the first `key = "value"` that is neither empty nor in a comment.
fn quoted_after<'a>(text: &'a [u8], key: &str) -> Option<&'a str> {
    memmem::find_iter(text, key).find_map(|at| {
        let line = &text[memchr::memrchr(b'\n', &text[..at]).unwrap_or(0)..at];
        let rest = text[at + key.len()..].trim_ascii_start().strip_prefix(b"=")?;
        let value = rest.trim_ascii_start().strip_prefix(b"\"")?.split(|&c| c == b'"').next()?;
        let commented = matches!(line.trim_ascii_start().first(), Some(b';' | b'#'));
        str::from_utf8(value).ok().filter(|value| !value.is_empty() && !commented)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const IR: &[u8] = b"; \"target-cpu\"=\"gfx900\"\ntarget triple = \"amdgcn--amdpal\"\n\
        attributes #0 = { \"target-cpu\"=\"gfx1100\" }";

    fn for_gpu(name: &str) -> TargetOptions {
        TargetOptions { mcpu: Some(name.into()), ..TargetOptions::default() }
    }

    #[test]
    fn the_files_own_target_is_passed_on() {
        let flags = flags(IR, &TargetOptions::default()).unwrap();
        assert_eq!(flags, ["-mtriple=amdgcn--amdpal", "-mcpu=gfx1100"]);
    }

    #[test]
    fn a_file_without_a_triple_is_not_compiled_for_the_host() {
        let flags = flags(b"", &for_gpu("gfx942")).unwrap();
        assert_eq!(flags, ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942"]);
    }

    #[test]
    fn a_triple_may_name_the_gpu() {
        let flags = flags(b"target triple = \"amdgpu9.42-amd-amdhsa\"", &TargetOptions::default());
        assert_eq!(flags.unwrap(), ["-mtriple=amdgpu9.42-amd-amdhsa", "-mcpu=gfx942"]);
    }

    #[test]
    fn no_gpu_or_two_are_refused() {
        assert!(matches!(
            flags(b"", &TargetOptions::default()),
            Err(Error::Target(Cause::NoTarget))
        ));
        assert!(matches!(flags(IR, &for_gpu("gfx942")), Err(Error::OtherGpu { .. })));
    }
}
