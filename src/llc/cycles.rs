//! Modelled cycles of final assembly, on the same timings as the scheduler's own estimate.
//!
//! Unlike a forecast, this sees the real waits, spills, copies and hazard no-ops.

use std::collections::{HashMap, VecDeque};

use wavesched_amdgpu::{Gpu, Opcode};
use wavesched_ir::{ControlFlow, Function, Inst, Queues, Timing, Unit};
use wavesched_scheduler::Timeline;

/// Finds a timing for each mnemonic.
struct Timings<'a> {
    gpu: &'a Gpu,
    /// Mnemonics spell matrix shapes in several ways, so all get the mean of the function's own.
    matrix: Timing,
    known: HashMap<&'a str, Timing>,
}

impl<'a> Timings<'a> {
    fn new(gpu: &'a Gpu, function: &Function) -> Self {
        let all = (0..function.inst_count()).map(|index| function.timing(Inst::new(index)));
        let matrix: Vec<Timing> = all.filter(|timing| timing.unit == Unit::Matrix).collect();
        let busy = matrix.iter().map(|timing| usize::from(timing.busy)).sum::<usize>()
            / matrix.len().max(1);
        let matrix = Timing { busy: busy as u16, ..matrix.first().copied().unwrap_or_default() };
        Self { gpu, matrix, known: HashMap::new() }
    }

    fn of(&mut self, mnemonic: &'a str) -> Timing {
        let named = |name: &str| Opcode::named(name).map(|opcode| self.gpu.describe(opcode).timing);
        let moving = |name: &str| {
            let one = named(name).unwrap_or_default();
            Timing { busy: one.busy * dwords(mnemonic), ..one }
        };
        let find = || match mnemonic.split_once('_').unwrap_or_default() {
            ("v", rest) if rest.contains("mfma") || rest.contains("wmma") => self.matrix,
            ("v", _) => {
                let stem = mnemonic
                    .trim_end_matches("_e32")
                    .trim_end_matches("_e64")
                    .replace("_co_u64", "_u64")
                    .to_uppercase();
                let mut spellings = ["_e64", "_e32", "_pseudo_e64", "_fake16_e64", ""].iter();
                spellings
                    .find_map(|ending| named(&format!("{stem}{ending}")))
                    .or_else(|| named("V_MOV_B32_e32"))
                    .unwrap_or_default()
            }
            ("ds", _) => moving("DS_READ_B32"),
            ("global" | "buffer" | "tbuffer" | "flat" | "scratch" | "image", rest) => {
                moving(if rest.starts_with("store") {
                    "GLOBAL_STORE_DWORD"
                } else {
                    "GLOBAL_LOAD_DWORD"
                })
            }
            ("s", rest) if rest.contains("load_") => named("S_LOAD_DWORD_IMM").unwrap_or_default(),
            _ => named("S_MOV_B32").unwrap_or_default(),
        };
        let timing = self.known.get(mnemonic).copied().unwrap_or_else(find);
        self.known.insert(mnemonic, timing);
        timing
    }
}

/// The dwords that a memory instruction moves for each thread.
fn dwords(mnemonic: &str) -> u16 {
    let width = |part: &str| part.strip_prefix("dwordx")?.parse().ok();
    let bits = |part: &str| Some(part.strip_prefix('b')?.parse::<u16>().ok()?.div_ceil(32));
    let pair = ["read2", "write2", "2addr"].iter().any(|name| mnemonic.contains(name));
    mnemonic.split('_').find_map(|part| width(part).or_else(|| bits(part))).unwrap_or(1).min(16)
        * if pair { 2 } else { 1 }
}

fn number(text: &str) -> Option<usize> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse().ok(), |digits| usize::from_str_radix(digits, 16).ok())
}

/// How many operations a wait instruction lets stay in each queue: memory, local, scalar.
fn allowed_in_flight(mnemonic: &str, operands: &str) -> [Option<usize>; 3] {
    let field = |name: &str| number(operands.split_once(name)?.1.split_once(')')?.0);
    let count = number(operands);
    match mnemonic {
        "s_waitcnt" => [field("vmcnt("), field("lgkmcnt("), None],
        "s_wait_loadcnt" | "s_wait_samplecnt" => [count, None, None],
        "s_wait_dscnt" => [None, count, None],
        "s_wait_kmcnt" => [None, None, count],
        "s_wait_loadcnt_dscnt" => {
            [count.map(|both| both >> 8), count.map(|both| both & 0xFF), None]
        }
        "s_wait_storecnt_dscnt" => [None, count.map(|both| both & 0xFF), None],
        _ => [None; 3],
    }
}

/// The first register of each vector operand.
fn vector_registers(operands: &str) -> impl Iterator<Item = usize> {
    let words = operands.split(|c: char| !c.is_ascii_alphanumeric() && c != '[');
    words.filter_map(|word| word.strip_prefix('v')?.trim_start_matches('[').parse().ok())
}

/// Walks one wave through `assembly`, which llc made of a schedule of `function`.
pub(super) fn timeline(gpu: &Gpu, function: &Function, assembly: &str) -> Timeline {
    let (mut timings, mut timeline) = (Timings::new(gpu, function), Timeline::default());
    let mut in_flight: [VecDeque<u64>; 3] = Default::default();
    let mut ready: HashMap<usize, u64> = HashMap::new();
    let (mut now, mut matrix_free, mut weight) = (0, 0, 1.0);
    for line in assembly.lines() {
        let (code, comment) = line.split_once(';').unwrap_or((line, ""));
        if code.starts_with(".LBB") || comment.starts_with(" %bb.") {
            weight = 1.0;
        }
        // The comments on a block's label name its own loop, and for a header the loops around and in it.
        if let Some((_, depth)) =
            comment.split_once("Depth=").filter(|(kind, _)| kind.contains("Header"))
        {
            weight = ControlFlow::weight_at(depth.trim().parse().unwrap_or(0));
        }
        let (mnemonic, operands) = code.trim().split_once(' ').unwrap_or((code.trim(), ""));
        let is_code =
            mnemonic.starts_with(|c: char| c.is_ascii_lowercase()) && !mnemonic.ends_with(':');
        // These two only prepare the next instruction, and take no slot of their own.
        if !is_code || ["s_delay_alu", "s_clause"].contains(&mnemonic) {
            continue;
        }
        let (mut timing, mut start) = (timings.of(mnemonic), now);
        if mnemonic.starts_with("s_wait") {
            timing = Timing::FREE;
            for (queue, allowed) in
                in_flight.iter_mut().zip(allowed_in_flight(mnemonic, operands.trim()))
            {
                start = queue
                    .drain(..allowed.map_or(0, |allowed| queue.len().saturating_sub(allowed)))
                    .fold(start, u64::max);
            }
        } else if mnemonic == "s_nop" {
            timing.issue *= number(operands.trim()).unwrap_or(0).min(127) as u16 + 1;
        } else if timing.unit == Unit::Matrix {
            start = start.max(matrix_free);
            matrix_free = start + u64::from(timing.busy);
        } else if timing.unit == Unit::Vector && gpu.is_rdna() {
            let halves =
                operands.split("::").map(|half| half.split_once(',').unwrap_or((half, "")));
            start = halves
                .clone()
                .flat_map(|half| vector_registers(half.1))
                .filter_map(|input| ready.get(&input).copied())
                .fold(start, u64::max);
            ready.extend(
                halves
                    .flat_map(|half| vector_registers(half.0))
                    .map(|result| (result, start + u64::from(timing.latency))),
            );
        }
        for (queue, joined) in
            in_flight.iter_mut().zip([Queues::MEMORY, Queues::LOCAL, Queues::SCALAR])
        {
            queue
                .extend(timing.joins.contains(joined).then_some(start + u64::from(timing.latency)));
        }
        timeline.issuing += weight * f64::from(timing.issue);
        timeline.stalled += weight * (start - now) as f64;
        timeline.busy[timing.unit as usize] += weight * f64::from(timing.busy);
        now = start + u64::from(timing.issue);
    }
    timeline
}

#[cfg(test)]
mod tests {
    use wavesched_amdgpu::Kernel;
    use wavesched_ir::FunctionBuilder;

    use super::*;

    fn walk(gpu: &str, assembly: &str) -> Timeline {
        let gpu = Gpu::named(gpu).unwrap();
        let function = FunctionBuilder::new(gpu.machine(&Kernel::default())).finish().unwrap();
        timeline(&gpu, &function, assembly)
    }

    #[test]
    fn a_wait_stalls_only_for_the_loads_that_it_names() {
        let loads =
            "\tglobal_load_dword v0, v[2:3], off\n\tglobal_load_dwordx4 v[4:7], v[2:3], off\n";
        let [first, both] =
            [1, 0].map(|left| walk("gfx942", &format!("{loads}\ts_waitcnt vmcnt({left})\n")));
        assert_eq!((first.stalled, both.stalled, both.issuing), (442.0, 446.0, 8.0));
        assert_eq!(both.busy[Unit::Memory as usize], 5.0 * 16.0);
    }

    #[test]
    fn a_block_counts_by_its_own_loop_and_not_by_those_within_it() {
        let code = ".LBB0_1: ; =>This Loop Header: Depth=1\n ; Child Loop BB0_2 Depth 2\n\ts_nop 1\n; %bb.3:\n\ts_endpgm\n";
        assert_eq!(walk("gfx942", code).issuing, 10.0 * 8.0 + 4.0);
    }

    #[test]
    fn a_dependent_instruction_waits_on_rdna() {
        let code = "\tv_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0\n\tv_add_f32_e32 v2, -v1, v3\n";
        assert_eq!(walk("gfx1100", code).stalled, 4.0);
    }
}
