//! Clones a slice of a trip into registers of its own.

use rustc_hash::FxHashMap;
use wavesched_ir::{Edit, Editor, Inst, Lanes, Operand, OperandFlags, Primitive, Reg};

use super::trip::{Position, Trip, dwords};

/// A new register that stands for some lanes of an old one.
#[derive(Clone, Copy)]
struct StandIn {
    reg: Reg,
    lanes: Lanes,
}

/// One run of clones, and where its values are.
#[derive(Default)]
pub(super) struct Copier {
    pub code: Vec<Inst>,
    stand_ins: FxHashMap<Reg, StandIn>,
}

impl Copier {
    /// Appends a clone of the instruction at `position`. It writes the same registers as that where
    /// `in_place` says so.
    pub fn copy(
        &mut self,
        trip: &Trip<'_>,
        position: Position,
        in_place: impl Fn(Reg) -> bool,
        editor: &mut Editor<'_>,
    ) -> Inst {
        let inst = trip.inst(position);
        let clone = editor.clone_inst(inst);
        let operands = trip.liveness.operands(trip.function, inst).enumerate();
        for (index, (read, around)) in operands.clone().filter(|(_, (read, _))| read.is_read()) {
            let reg = self.holder(read.reg, around.read_by(read), editor);
            let flags = read.flags - OperandFlags::KILLED;
            editor.change_operand(clone, index, |own| *own = Operand { reg, flags, ..*read });
        }
        for (index, (def, _)) in operands.filter(|(_, (def, _))| def.is_def()) {
            let written = self.write(*def, in_place(def.reg), editor);
            editor.change_operand(clone, index, |own| *own = written);
        }
        if editor.access(clone).is_some() {
            editor.push(Edit::LeaveTrip(clone));
        }
        for index in 0..editor.phys_operands(clone).len() {
            editor.remove_phys_flags(clone, index, OperandFlags::KILLED);
        }
        self.code.push(clone);
        clone
    }

    /// The register to read for `lanes` of `reg`. Lanes that lie apart are first brought together.
    pub fn holder(&mut self, reg: Reg, lanes: Lanes, editor: &mut Editor<'_>) -> Reg {
        let Some(stand_in) = self.stand_ins.get_mut(&reg).filter(|it| it.lanes.overlaps(lanes))
        else {
            return reg;
        };
        for dword in dwords(lanes & !stand_in.lanes).map(|dword| Lanes::dwords(dword, 1)) {
            let operands = [stand_in.reg, reg].map(|reg| Operand::new(reg, dword));
            self.code.push(editor.add_inst(Primitive::Copy, &operands));
            stand_in.lanes |= dword;
        }
        stand_in.reg
    }

    /// What becomes of the result `def`.
    pub fn write(&mut self, mut def: Operand, in_place: bool, editor: &mut Editor<'_>) -> Operand {
        let is_partial = def.lanes != editor.class(def.reg).lanes;
        let left = self.stand_ins.remove(&def.reg).and_then(|StandIn { reg, lanes }| {
            let lanes = lanes & !def.overwrites();
            lanes.any().then_some(StandIn { reg, lanes })
        });
        if is_partial {
            def.flags -= OperandFlags::DEAD;
        }
        if in_place {
            self.stand_ins.extend(left.map(|left| (def.reg, left)));
            return def;
        }
        let StandIn { reg, lanes } =
            left.unwrap_or_else(|| StandIn { reg: editor.clone_reg(def.reg), lanes: Lanes::NONE });
        self.stand_ins.insert(def.reg, StandIn { reg, lanes: lanes | def.lanes });
        def.flags.set(OperandFlags::UNDEF, is_partial && lanes.is_empty());
        Operand { reg, ..def }
    }
}
