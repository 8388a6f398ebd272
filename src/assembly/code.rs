//! A function's text as instructions in blocks.

use std::collections::HashMap;
use std::ops::Range;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

/// One line of code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction<'a> {
    pub mnemonic: &'a str,
    pub operands: &'a str,
    /// Where its line starts in the function's text.
    pub start: usize,
    /// Whether LLVM's comment says that it spills or reloads.
    pub is_spill: bool,
}

/// Instructions that are entered only at the first, and left only after the last.
#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
}

/// A function's instructions and blocks, in layout order. There is at least one block.
pub(super) struct Code<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub blocks: Vec<Block>,
}

/// The counters of operations in flight, as the newest GPUs split them. Before gfx12, scalar loads
/// count as `Local`, and before gfx10, stores count as `Loads`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Counter {
    Loads,
    Stores,
    Local,
    Scalar,
}

impl Counter {
    pub const ALL: [Self; 4] = [Self::Loads, Self::Stores, Self::Local, Self::Scalar];
}

impl<'a> Code<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut instructions, mut labels) = (Vec::new(), HashMap::new());
        let (mut starts, mut next_line) = (vec![0], 0);
        for line in text.split_inclusive('\n') {
            let start = next_line;
            next_line += line.len();
            let code = line.split(';').next().unwrap_or_default().trim_ascii();
            let (mnemonic, operands) = code.split_once([' ', '\t']).unwrap_or((code, ""));
            if let Some(label) = code.strip_suffix(':').filter(|label| label.starts_with(".LBB")) {
                labels.insert(label, starts.len());
                starts.push(instructions.len());
            } else if mnemonic.starts_with(|c: char| c.is_ascii_lowercase())
                && !mnemonic.ends_with(':')
                && !operands.starts_with('=')
            {
                let is_spill =
                    ["Spill", "Reload"].iter().any(|end| line.trim_ascii().ends_with(end));
                let instruction =
                    Instruction { mnemonic, operands: operands.trim_ascii(), start, is_spill };
                instructions.push(instruction);
                if instruction.ends_path() || mnemonic.starts_with("s_cbranch") {
                    starts.push(instructions.len());
                }
            }
        }
        let ends = starts.iter().skip(1).copied().chain([instructions.len()]);
        let blocks = starts.iter().zip(ends).enumerate().map(|(index, (&start, end))| {
            let own = &instructions[start..end];
            // A far jump names its target where it works out the address.
            let targets = own.iter().filter_map(|each| labels.get(each.label()?).copied());
            let falls = index + 1 < starts.len() && !own.last().is_some_and(Instruction::ends_path);
            Block {
                instructions: start..end,
                successors: targets.chain(falls.then_some(index + 1)).collect(),
            }
        });
        Self { blocks: blocks.collect(), instructions }
    }

    pub fn without_back_edges(mut self) -> Self {
        let flow = Flow::new(&self.blocks);
        for (from, block) in self.blocks.iter_mut().enumerate() {
            block.successors.retain(|&to| flow.rank[from] < flow.rank[to]);
        }
        self
    }
}

/// The edges between blocks, and an order in which only back edges lead backwards.
pub(super) struct Flow {
    graph: DiGraph<(), ()>,
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's place in that.
    pub rank: Vec<Option<usize>>,
}

impl Flow {
    pub fn new(blocks: &[Block]) -> Self {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = blocks.iter().map(|_| graph.add_node(())).collect();
        for (block, &from) in blocks.iter().zip(&nodes) {
            // The search takes the earliest edge first, which puts a fall-through next in the order.
            graph.extend_with_edges(block.successors.iter().map(|&to| (from, nodes[to])));
        }
        let postorder = DfsPostOrder::new(&graph, nodes[0]).iter(&graph);
        let mut order: Vec<usize> = postorder.map(NodeIndex::index).collect();
        order.reverse();
        let mut rank = vec![None; blocks.len()];
        for (at, &block) in order.iter().enumerate() {
            rank[block] = Some(at);
        }
        Self { graph, order, rank }
    }

    pub fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(block), Incoming).map(NodeIndex::index)
    }
}

impl<'a> Instruction<'a> {
    fn ends_path(&self) -> bool {
        matches!(
            self.mnemonic,
            "s_branch" | "s_endpgm" | "s_setpc_b64" | "s_set_pc_i64" | "s_add_pc_i64"
        )
    }

    fn label(&self) -> Option<&'a str> {
        let scalar = self.mnemonic.starts_with("s_").then_some(self.operands)?;
        scalar[scalar.find(".LBB")?..].split(['-', ')', ' ']).next()
    }

    /// Whether it tells the work-group that this wave has reached a barrier.
    pub fn signals_barrier(&self) -> bool {
        self.mnemonic == "s_barrier" || self.mnemonic.starts_with("s_barrier_signal")
    }

    /// How many operations of `counter` may still be in flight after it, if it waits for them.
    pub fn leaves_in_flight(&self, counter: Counter) -> Option<u32> {
        let name = self.mnemonic.strip_prefix("s_wait")?;
        let field = |name| number(self.operands.split_once(name)?.1.split_once(')')?.0);
        let count = || number(self.operands.rsplit(' ').next()?);
        match (name, counter) {
            // Inline assembly may give the bare encoding.
            ("cnt", Counter::Loads | Counter::Local) if self.operands == "0" => Some(0),
            ("cnt", Counter::Loads) => field("vmcnt("),
            ("cnt", Counter::Local) => field("lgkmcnt("),
            ("cnt_vmcnt" | "_loadcnt" | "_samplecnt" | "_bvhcnt", Counter::Loads)
            | ("cnt_vscnt" | "_storecnt", Counter::Stores)
            | ("cnt_lgkmcnt" | "_dscnt", Counter::Local)
            | ("_kmcnt", Counter::Scalar) => count(),
            ("_loadcnt_dscnt", Counter::Loads) | ("_storecnt_dscnt", Counter::Stores) => {
                Some(count()? >> 8)
            }
            ("_loadcnt_dscnt" | "_storecnt_dscnt", Counter::Local) => Some(count()? & 0xFF),
            _ => None,
        }
    }
}

/// A decimal or hexadecimal operand.
pub(super) fn number(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
