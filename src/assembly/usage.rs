//! The registers that LLVM says each function takes.

use std::collections::{HashMap, HashSet};

/// What LLVM's allocator gave one function.
///
/// Register counts include those of the functions that it calls.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// Waves on each SIMD. Only kernels and shaders have a count, and only after all their callees.
    pub waves: Option<u32>,
    /// Registers of the first vector bank.
    pub vgprs: u32,
    /// Accumulators.
    pub agprs: u32,
    /// Scalar registers, with those that the hardware adds, unless a callee comes later.
    pub sgprs: u32,
    /// Spilled vector registers. In a callable function, the saves of its caller's count too.
    pub spilled_vgprs: u32,
    /// Spilled scalar registers. In a callable function, every write to a single lane counts.
    pub spilled_sgprs: u32,
    /// The bytes of scratch memory for each thread, where they are known before linking.
    pub scratch: Option<u32>,
}

/// The remarks on each kernel and shader. Callable functions get none.
pub(super) fn remarks(messages: &str) -> HashMap<&str, &str> {
    messages.split(" Function Name: ").skip(1).filter_map(|part| part.split_once('\n')).collect()
}

impl Usage {
    /// Reads a function's code, the notes behind it, its item in the metadata and the remarks on it.
    pub(super) fn new(
        code: &str,
        notes: &str,
        metadata: &str,
        remarks: &str,
        symbols: &Symbols<'_>,
    ) -> Self {
        // Where a callee is yet to come, llc prints a formula over the function's symbols.
        let registers = |label, symbol| {
            let own = || {
                definitions(notes).find(|(name, _)| name.trim_end_matches('"').ends_with(symbol))
            };
            number_after(notes, label).or_else(|| Some(symbols.maximum(own()?.1))).unwrap_or(0)
        };
        let lines = || code.lines().map(str::trim_ascii);
        let stored_registers = || {
            let sizes = lines().filter_map(|line| line.strip_suffix("Spill")?.rsplit_once("; "));
            sizes
                .filter_map(|(_, size)| number_after(size, ""))
                .map(|bytes| bytes.div_ceil(4))
                .sum()
        };
        let lane_writes =
            || lines().filter(|line| line.starts_with("v_writelane_b32")).count() as u32;
        let spills = |key, label| number_after(metadata, key).or(number_after(remarks, label));
        Self {
            waves: number_after(notes, "; Occupancy: ").map(|waves| waves.max(1)),
            vgprs: registers("; NumVgprs: ", ".num_vgpr"),
            agprs: registers("; NumAgprs: ", ".num_agpr"),
            sgprs: number_after(metadata, ".sgpr_count: ")
                .unwrap_or_else(|| registers("NumSgprs: ", ".numbered_sgpr")),
            spilled_vgprs: spills(".vgpr_spill_count: ", "VGPRs Spill: ")
                .unwrap_or_else(stored_registers),
            spilled_sgprs: spills(".sgpr_spill_count: ", "SGPRs Spill: ")
                .unwrap_or_else(lane_writes),
            scratch: number_after(notes, "; ScratchSize: "),
        }
    }
}

/// The number that follows the first `label`.
pub(super) fn number_after(text: &str, label: &str) -> Option<u32> {
    text.split_once(label)?
        .1
        .trim_start_matches(' ')
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// Each `.set` directive's symbol and formula.
fn definitions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.strip_prefix("\t.set ")?.split_once(", "))
}

/// The formula of each symbol of a module.
pub(super) struct Symbols<'a>(HashMap<&'a str, &'a str>);

impl<'a> Symbols<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(definitions(text).collect())
    }

    /// The value of a register count, which is the maximum of numbers and other such counts.
    fn maximum(&self, formula: &'a str) -> u32 {
        let (mut most, mut pending, mut seen) = (0, vec![formula], HashSet::new());
        while let Some(formula) = pending.pop() {
            let terms = formula.split(['(', ')', ',']).map(str::trim_ascii);
            for term in terms.filter(|&term| seen.insert(term)) {
                most = most.max(term.parse().unwrap_or(0));
                pending.extend(self.0.get(term));
            }
        }
        most
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assembly::Assembly;

    const TEXT: &str = "\
\t.p2align 2 ; -- Begin function helper
helper:
\tscratch_store_dwordx4 off, v[0:3], s32 ; 16-byte Folded Spill
\tv_writelane_b32 v4, s30, 0
\tscratch_load_dwordx4 v[0:3], off, s32 ; 16-byte Folded Reload
          ; -- End function
\t.set helper.num_vgpr, max(41, amdgpu.max_num_vgpr)
\t.set helper.numbered_sgpr, max(34, amdgpu.max_num_sgpr)
; TotalNumSgprs: helper.numbered_sgpr+6
; NumVgprs: helper.num_vgpr
\t.globl \"my kernel\" ; -- Begin function my kernel
\"my kernel\":
\ts_endpgm
          ; -- End function
; TotalNumSgprs: 47
; NumVgprs: 41
; NumAgprs: 16
; TotalNumVgprs: 60
; Occupancy: 8
\t.set amdgpu.max_num_vgpr, 50
";
    const MESSAGES: &str = "\
warning: <unknown>:0:0: failed to meet occupancy target
remark: k.cl:3:0: Function Name: my kernel
remark: k.cl:3:0:     SGPRs Spill: 2
remark: k.cl:3:0:     VGPRs Spill: 32
";

    fn figures(assembly: &Assembly, name: &str) -> (Option<u32>, [u32; 5]) {
        let Usage { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } =
            assembly.function(name).unwrap().usage();
        (waves, [vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs])
    }

    #[test]
    fn kernels_and_callable_functions_have_figures() {
        let assembly = Assembly::new(TEXT.to_owned(), MESSAGES);
        assert_eq!(figures(&assembly, "my kernel"), (Some(8), [41, 16, 47, 32, 2]));
        assert_eq!(figures(&assembly, "helper"), (None, [50, 0, 34, 4, 1]));
        assert_eq!(assembly.function("my kernel").unwrap().text(), "\"my kernel\":\n\ts_endpgm\n");
        assert_eq!(assembly.warnings(), ["<unknown>:0:0: failed to meet occupancy target"]);
    }
}
