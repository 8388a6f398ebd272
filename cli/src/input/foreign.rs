//! The files that users give in place of MIR or LLVM IR.

use crate::failure::Failure;

const EMIT_IR: &str = "compile the source with `-S -emit-llvm`; for HIP, add `--offload-device-only --no-gpu-bundle-output`";
const UNPACK: &str = "unpack it first, or pipe it in and name the input `-`";

/// The bytes with which each kind starts, what it is, and the way out.
const KINDS: [(&[u8], &str, &str); 13] = [
    (b"\x7fELF", "an object file, whose code is final", EMIT_IR),
    (b"!<arch>\n", "a library of object files", EMIT_IR),
    (b"__CLANG_OFFLOAD_BUNDLE__", "an offload bundle", EMIT_IR),
    (b"; __CLANG_OFFLOAD_BUNDLE__", "an offload bundle", EMIT_IR),
    (b"# __CLANG_OFFLOAD_BUNDLE__", "an offload bundle", EMIT_IR),
    (b"CCOB", "a compressed offload bundle", EMIT_IR),
    (b"\x10\xFF\x10\xAD", "an offload binary", EMIT_IR),
    (b"\x03\x02\x23\x07", "SPIR-V", EMIT_IR),
    (b"\x1F\x8B", "compressed with gzip", UNPACK),
    (b"\xFD7zXZ\0", "compressed with xz", UNPACK),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd", UNPACK),
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
];

/// What is wrong with `bytes`, if they are one of these.
pub fn recognize(bytes: &[u8]) -> Option<Failure> {
    let (_, kind, help) =
        KINDS.iter().find(|(start, ..)| bytes.trim_ascii_start().starts_with(start))?;
    Some(Failure::new(format!("this is {kind}; MIR or LLVM IR is needed")).help(help))
}
