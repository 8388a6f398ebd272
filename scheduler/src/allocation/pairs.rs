//! Which instructions could issue together, and the register banks that this asks for.
//!
//! A later pass makes the pairs, wherever two instructions read from different banks and write to an
//! odd and an even register. Left alone, tuples all start in one bank, and few pairs can form.

use smallvec::SmallVec;
use wavesched_ir::{
    Bank, ControlFlow, Function, Inst, InstFlags, Layout, Operand, OperandFlags, Reg,
};

use super::placement::Placement;

/// A register's bank is its number modulo this.
pub(super) const BANKS: u32 = 4;
/// Partners further apart than this seldom end up side by side.
const WINDOW: usize = 8;

/// One dword of a register.
type Dword = (Reg, u32);

/// What the two instructions of a pair have at one port. Their numbers must differ modulo `banks`.
#[derive(Clone, Copy)]
struct Port {
    dwords: [Dword; 2],
    banks: u32,
}

/// A wish that a register's number plus `offset` differ from that of `other` modulo `banks`.
#[derive(Clone, Copy)]
struct Apart {
    other: Reg,
    offset: u32,
    banks: u32,
    weight: f32,
}

pub(crate) struct Pairs<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    layout: &'a Layout,
    wishes: Vec<SmallVec<[Apart; 2]>>,
    /// The saving in weighted cycles that is worth hints.
    worthwhile: f64,
}

impl<'a> Pairs<'a> {
    /// The wishes of the pairs in `layout`.
    pub(crate) fn new(
        function: &'a Function,
        flow: &'a ControlFlow,
        layout: &'a Layout,
        worthwhile: f64,
    ) -> Self {
        let pairs = Self { function, flow, layout, wishes: Vec::new(), worthwhile };
        let mut wishes = vec![SmallVec::new(); function.reg_count()];
        let always_clashes =
            |Port { dwords: [a, b], banks }| a.0 == b.0 && a.1 % banks == b.1 % banks;
        pairs.form(always_clashes, |Port { dwords: [a, b], banks }, weight| {
            for (own, other) in [(a, b), (b, a)] {
                let (offset, weight) = (own.1.wrapping_sub(other.1), weight as f32);
                wishes[own.0.index()].push(Apart { other: other.0, offset, banks, weight });
            }
        });
        Self { wishes, ..pairs }
    }

    /// For each bank in which `reg` could start, the weight of the pairs that this would spoil.
    pub(super) fn losses(&self, reg: Reg, placement: &Placement) -> [f32; BANKS as usize] {
        let mut losses = [0.0; BANKS as usize];
        for wish in &self.wishes[reg.index()] {
            let Some((_, theirs)) = placement.of(wish.other) else { continue };
            let clash = theirs.wrapping_sub(wish.offset) % wish.banks;
            for bank in (clash..BANKS).step_by(wish.banks as usize) {
                losses[bank as usize] += wish.weight;
            }
        }
        losses
    }

    /// Whether enough more pairs form under `steered` than under `plain`.
    pub(super) fn gain_by(&self, steered: &Placement, plain: &Placement) -> bool {
        self.saving(steered) - self.saving(plain) >= self.worthwhile
    }

    /// The weighted cycles that pairs save under `placement`.
    pub(super) fn saving(&self, placement: &Placement) -> f64 {
        let clashes = |Port { dwords, banks }| {
            let [a, b] = dwords.map(|(reg, dword)| Some((placement.of(reg)?.1 + dword) % banks));
            a == b
        };
        self.form(clashes, |_, _| {})
    }

    /// Gives each instruction in turn its first possible partner, and returns the weighted cycles that
    /// this saves. `visit` gets each port of each pair, with the weight of its block.
    fn form(&self, clashes: impl Fn(Port) -> bool, mut visit: impl FnMut(Port, f64)) -> f64 {
        let (function, insts) = (self.function, &self.layout.insts);
        let mut is_single: Vec<bool> =
            insts.iter().map(|&inst| function.is(inst, InstFlags::PAIRS)).collect();
        let mut saving = 0.0;
        for block in function.blocks() {
            let (span, weight) = (self.layout.span(block), self.flow.weight(block));
            for first in span.clone() {
                if !is_single[first] {
                    continue;
                }
                let window = &insts[first..span.end.min(first + WINDOW)];
                let ports = |second: usize| ports(function, [insts[first], insts[second]]);
                let mut partners = independent(function, window).map(|at| first + at);
                if let Some(second) = partners.find(|&at| is_single[at] && !ports(at).any(&clashes))
                {
                    is_single[second] = false;
                    saving += weight * f64::from(function.timing(insts[second]).issue);
                    ports(second).for_each(|port| visit(port, weight));
                }
            }
        }
        saving
    }
}

/// The positions in `insts`, up to a boundary, that do not depend on the first.
fn independent<'a>(function: &'a Function, insts: &'a [Inst]) -> impl Iterator<Item = usize> + 'a {
    let results = |inst| function.operands(inst).iter().filter(|operand| operand.is_def());
    let mut tainted: SmallVec<[&Operand; 8]> = results(insts[0]).collect();
    let movable = (1..insts.len()).take_while(|&at| !function.is(insts[at], InstFlags::IMMOVABLE));
    movable.filter(move |&at| {
        let is_tainted = |operand: &Operand| {
            tainted.iter().any(|def| def.reg == operand.reg && def.lanes.overlaps(operand.lanes))
        };
        let depends = function.operands(insts[at]).iter().any(is_tainted);
        if depends {
            tainted.extend(results(insts[at]));
        }
        !depends
    })
}

/// The ports that both instructions use.
fn ports(function: &Function, pair: [Inst; 2]) -> impl Iterator<Item = Port> + use<> {
    let [a, b] = pair.map(|inst| dwords(function, inst));
    let both = a.into_iter().zip(b).zip([2, BANKS, BANKS]);
    both.filter_map(|((a, b), banks)| Some(Port { dwords: [a?, b?], banks }))
}

/// The result and the two inputs. A lone vector input is the second, as only the first may be a constant.
fn dwords(function: &Function, inst: Inst) -> [Option<Dword>; 3] {
    let mut dwords = [None; 3];
    for operand in function.operands(inst) {
        let dword = Some((operand.reg, operand.lanes.span().start));
        if operand.is_def() {
            dwords[0] = dword;
        } else if function.class(operand.reg).bank != Bank::Scalar
            && !operand.flags.contains(OperandFlags::TIED)
        {
            (dwords[1], dwords[2]) = (dwords[2], dword);
        }
    }
    dwords
}
