//! What a module promises to the hardware, the runtime and the linker. No schedule may change it.
//!
//! Everything counts unless it is known to depend on the order, so an unheard-of loss shows too.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use super::code::number;
use super::{Assembly, AssemblyFunction};

/// Parts of the names of the settings that count registers, scratch memory or code size.
const FREE: [&str; 21] = [
    // A formula if a callee comes later. The metadata has its value.
    ".amdhsa_uses_dynamic_stack",
    ".amdhsa_next_free_",
    ".amdhsa_accum_offset",
    ".amdhsa_reserve_",
    ".amdhsa_inst_pref_size",
    "private_segment_fixed_size",
    "enable_private_segment",
    "private_segment_wave",
    "private_segment_byte_size",
    "gpr_spill_count",
    ".num_vgpr",
    ".num_agpr",
    ".numbered_sgpr",
    ".private_seg_size",
    ".uses_vcc",
    ".uses_flat_scratch",
    "amdgpu.max_num_",
    ".scratch_en",
    ".scratch_memory_size",
    "stack_frame_size_in_bytes",
    "backend_stack_size",
];
/// The directives within a function that are promises. The others describe its code.
const PROMISES: [&str; 7] =
    [".amdhsa_", ".set ", ".globl", ".weak", ".hidden", ".protected", ".type"];

/// The first of each shader stage's two resource registers, by its index.
const RESOURCE_REGISTERS: [u32; 7] = [0x2c0a, 0x2c4a, 0x2c8a, 0x2cca, 0x2d0a, 0x2d4a, 0x2e12];
/// The bits that count registers in the first of the two, and that enable scratch in the second.
const FREE_BITS: [u32; 2] = [0x3ff, 1];
/// Registers that hold only counts: those of spills, two scratch sizes, and `COMPUTE_PGM_RSRC3`.
const FREE_REGISTERS: [u32; 5] = [1, 2, 0x2e18, 0xa1ba, 0x2e28];
/// From here on, PAL's old metadata has no registers, but counts of them.
const PAL_COUNTS: u32 = 0x1000_0000;

/// A promise on which two compiles of one module differ.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Mismatch {
    /// The function that makes it, unless it is the module's.
    pub function: Option<String>,
    /// What the compile by way of MIR says.
    pub found: String,
    /// What the plain compile says.
    pub expected: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(name) => write!(f, "`{name}`")?,
            None => f.write_str("the module")?,
        }
        write!(f, " has {} where the plain compile has {}", self.found, self.expected)
    }
}

impl Mismatch {
    pub(crate) fn new(function: Option<&str>, found: &str, expected: &str) -> Self {
        Self { function: function.map(Into::into), found: found.into(), expected: expected.into() }
    }
}

type Lines<'a> = Vec<Cow<'a, str>>;

impl<'a> AssemblyFunction<'a> {
    /// The first promise that is not as in `plain`, another compile of the same function.
    pub(crate) fn mismatch(self, plain: AssemblyFunction<'_>) -> Option<Mismatch> {
        let own: HashSet<&str> = self.cache_controls().collect();
        let missing = plain.cache_controls().find(|control| !own.contains(control));
        let weaker = missing
            .map(|line| Mismatch::new(Some(self.name()), "a weaker fence", &format!("`{line}`")));
        weaker.or_else(|| first_difference(Some(self.name()), &promises(self), &promises(plain)))
    }

    /// Its instructions that invalidate a cache or write one back. Fences are made of them.
    pub(crate) fn cache_controls(self) -> impl Iterator<Item = &'a str> {
        const STARTS: [&str; 5] =
            ["buffer_wb", "buffer_inv", "buffer_gl", "global_wb", "global_inv"];
        let lines = self.text().lines().map(str::trim_ascii);
        lines.filter(|line| STARTS.iter().any(|start| line.starts_with(start)))
    }
}

impl Assembly {
    /// The first promise outside the functions that is not as in `plain`, another compile of the
    /// same module.
    pub(crate) fn mismatch(&self, plain: &Self) -> Option<Mismatch> {
        let missing = plain.functions().find(|theirs| self.function(theirs.name()).is_none());
        let missing = missing.map(|theirs| Mismatch::new(Some(theirs.name()), "no code", "some"));
        missing.or_else(|| first_difference(None, &self.own_promises(), &plain.own_promises()))
    }

    /// What stands outside the functions. It is sorted, since they may come in another order.
    fn own_promises(&self) -> Lines<'_> {
        let ranges =
            self.functions.iter().flat_map(|f| [Some(f.whole.clone()), f.metadata.clone()]);
        let mut taken: Vec<_> = ranges.flatten().collect();
        taken.sort_by_key(|range| range.start);
        let starts = [0].into_iter().chain(taken.iter().map(|range| range.end));
        let ends = taken.iter().map(|range| range.start).chain([self.text.len()]);
        let gaps = starts.zip(ends).filter_map(|(start, end)| self.text.get(start..end));

        let (mut all, mut section, mut address) = (Lines::new(), "", None);
        for line in gaps.flat_map(statements) {
            let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            match word {
                ".section" | ".text" | ".data" | ".bss" => section = rest,
                ".file" | ".addrsig_sym" | ".cfi_sections" => {}
                ".long" if section.starts_with(".AMDGPU.config") => match address.take() {
                    Some(bytes) => all.extend(register(bytes / 4, rest)),
                    None => address = number(rest),
                },
                ".amd_amdgpu_pal_metadata" => {
                    let words: Vec<&str> = rest.split(',').collect();
                    let pairs = words.as_chunks().0.iter();
                    all.extend(pairs.filter_map(|[index, value]| register(number(index)?, value)));
                }
                // The metadata follows the last section, whichever that is.
                ".amdgpu_metadata" | ".amdgpu_pal_metadata" => section = "",
                _ if section.contains(".debug_") || is_free(line) => {}
                _ => match number(word.trim_matches(['\'', ':'])) {
                    Some(index) => {
                        all.extend(register(index, rest.rsplit(' ').next().unwrap_or("")))
                    }
                    None => all.push(line.into()),
                },
            }
        }
        if self.text.contains("\t.loc\t") {
            all.push("line information".into());
        }
        all.sort();
        all
    }
}

fn promises(function: AssemblyFunction<'_>) -> Lines<'_> {
    // Mesa's descriptor is a list of `key = value`.
    let is_promise =
        |line: &&str| PROMISES.iter().any(|word| line.starts_with(word)) || line.contains(" = ");
    let directives = statements(function.whole()).filter(is_promise);
    // The item was found by these, and a kernel that had no name has got one.
    let is_name = |line: &str| line.starts_with("    .name:") || line.starts_with("    .symbol:");
    let metadata = function.metadata().unwrap_or_default().lines();
    let metadata = metadata.filter(|line| !is_name(line)).map(str::trim_ascii);
    directives.chain(metadata).filter(|line| !is_free(line)).map(Cow::from).collect()
}

/// The lines of `text` that say something, without comments. A string may hold a semicolon.
fn statements(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().map(|line| {
        let after_strings = line.rfind('"').filter(|_| !line.trim_ascii_start().starts_with(';'));
        let from = after_strings.unwrap_or(0);
        line[..line[from..].find(';').map_or(line.len(), |at| from + at)].trim_ascii()
    });
    code.filter(|line| !line.is_empty())
}

fn is_free(line: &str) -> bool {
    let line = line.trim_start_matches("- ");
    let key = match line.strip_prefix(".set ") {
        Some(symbol) => symbol.split(',').next(),
        None => line.split([' ', '\t']).next(),
    };
    key.is_some_and(|key| {
        FREE.iter().any(|free| key.contains(free))
            || key.contains("gpr_count") && !key.contains("user_sgpr")
    })
}

/// What the value of a hardware register promises, if anything.
fn register(index: u32, value: &str) -> Option<Cow<'static, str>> {
    if index >= PAL_COUNTS || FREE_REGISTERS.contains(&index) {
        return None;
    }
    let is_resource = RESOURCE_REGISTERS.contains(&(index & !1));
    let free = if is_resource { FREE_BITS[index as usize & 1] } else { 0 };
    let bits = number(value).or_else(|| value.parse().ok().map(i32::cast_unsigned));
    let value = bits.map_or_else(|| value.to_owned(), |bits| format!("{:#x}", bits & !free));
    Some(format!("register {index:#x} = {value}").into())
}

fn first_difference(name: Option<&str>, ours: &Lines<'_>, plain: &Lines<'_>) -> Option<Mismatch> {
    let at = (0..ours.len().max(plain.len())).find(|&at| ours.get(at) != plain.get(at))?;
    let show = |lines: &Lines<'_>| match lines.get(at) {
        Some(line) => format!("`{}`", line.split_ascii_whitespace().collect::<Vec<_>>().join(" ")),
        None => "nothing".to_owned(),
    };
    Some(Mismatch::new(name, &show(ours), &show(plain)))
}
