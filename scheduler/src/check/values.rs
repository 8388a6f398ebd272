//! Checks that every read gets its value from the same write as before.

use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Liveness, Operand, OperandFlags, Reg};

use super::FaultKind;

/// A value from before the block.
const EARLIER: u32 = u32::MAX;
/// No value: an `undef` write has cut it off.
const CUT: u32 = u32::MAX - 1;

fn writer(version: u32) -> Option<Inst> {
    (version < CUT).then(|| Inst::new(version as usize))
}

/// A register's cells: the runs of its lanes that no operand separates.
#[derive(Clone, Copy)]
struct Cells {
    /// The lane at which each starts.
    starts: Lanes,
    /// The cell that starts at lane `i` is number `first + i`.
    first: u32,
    /// One more than the index of the last block that was seen to write the register.
    block: u32,
}

impl Cells {
    /// The cells that make up `lanes`.
    #[inline]
    fn of(self, lanes: Lanes) -> impl Iterator<Item = usize> {
        (lanes & self.starts).bits().map(move |lane| (self.first + lane) as usize)
    }
}

pub(super) struct Flow<'a> {
    before: &'a Function,
    liveness: &'a Liveness,
    after: &'a Function,
    cells: Vec<Cells>,
    /// The last writer of each cell.
    versions: Vec<u32>,
    units: Vec<u32>,
    /// What each read saw in the input, and where the entries of each instruction start.
    expected: Vec<u32>,
    starts: Vec<u32>,
    /// The registers that the block writes, each with its lanes that are live out.
    written: Vec<(Reg, Lanes)>,
    /// The units that it writes.
    written_units: Vec<usize>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(before: &'a Function, liveness: &'a Liveness, after: &'a Function) -> Self {
        let mut cells = vec![Cells { starts: Lanes(1), first: 0, block: 0 }; before.reg_count()];
        let mut units = 0;
        for inst in (0..before.inst_count()).map(Inst::new) {
            for operand in before.operands(inst) {
                cells[operand.reg.index()].starts.0 |= operand.lanes.0 ^ operand.lanes.0 << 1;
            }
            units = before
                .phys_operands(inst)
                .iter()
                .fold(units, |units, operand| operand.units().end.max(units));
        }
        let mut count = 0;
        for (index, cells) in cells.iter_mut().enumerate() {
            cells.starts &= before.class(Reg::new(index)).lanes;
            cells.first = count;
            count += u64::BITS - cells.starts.0.leading_zeros();
        }
        let (versions, starts) = (vec![EARLIER; count as usize], vec![0; before.inst_count()]);
        Self {
            before,
            liveness,
            after,
            cells,
            versions,
            units: vec![EARLIER; units],
            expected: Vec::new(),
            starts,
            written: Vec::new(),
            written_units: Vec::new(),
        }
    }

    #[inline]
    fn cells(&self, reg: Reg, lanes: Lanes) -> impl Iterator<Item = usize> + use<> {
        self.cells[reg.index()].of(lanes)
    }

    /// `new` is a permutation of `old`: the block's instructions without dropped and copied ones.
    pub(super) fn check(
        &mut self,
        block: Block,
        old: &[Inst],
        new: &[Inst],
    ) -> Result<(), FaultKind> {
        let (before, after) = (self.before, self.after);
        let same = |&inst: &Inst| {
            before.operands(inst) == after.operands(inst)
                && before.phys_operands(inst) == after.phys_operands(inst)
        };
        if old == new && old.iter().all(same) {
            return Ok(());
        }
        if let Some(&changed) = old.iter().find(|inst| !same(inst) && !self.only_renamed(**inst)) {
            return Err(FaultKind::Changed(changed));
        }
        self.list_written(block, old);
        let mut expected = std::mem::take(&mut self.expected);
        expected.clear();
        for &inst in old {
            self.starts[inst.index()] = expected.len() as u32;
            self.observe(inst, |version, _| expected.push(version));
            self.write(before, inst);
        }
        let leaving = expected.len();
        self.finish(|version, _| expected.push(version));

        let mut fault = None;
        let mut compare = |next: &mut usize, reader: Option<Inst>, found: u32, reg: Option<Reg>| {
            let wanted = expected[*next];
            *next += 1;
            if wanted != found && wanted != CUT && fault.is_none() {
                let (expected, found) =
                    (writer(wanted), writer(if found == CUT { wanted } else { found }));
                fault =
                    Some(reg.map_or(FaultKind::OtherPhysical { reader, expected, found }, |reg| {
                        FaultKind::OtherValue { reader, reg, expected, found }
                    }));
            }
        };
        for &inst in new {
            let mut next = self.starts[inst.index()] as usize;
            self.observe(inst, |found, reg| compare(&mut next, Some(inst), found, reg));
            self.write(after, inst);
        }
        let mut next = leaving;
        self.finish(|found, reg| compare(&mut next, None, found, reg));
        self.expected = expected;
        fault.map_or(Ok(()), Err)
    }

    /// Whether the operands differ only in liveness flags, and in reading copies of their registers.
    fn only_renamed(&self, inst: Inst) -> bool {
        let (old, new) = (self.before.operands(inst), self.after.operands(inst));
        let alike = |(old, new): (&Operand, &Operand)| {
            let mut free = OperandFlags::DEAD | OperandFlags::KILLED;
            free.set(OperandFlags::UNDEF, old.is_def());
            let reg = if old.is_def() { new.reg } else { self.after.reg_origin(new.reg) };
            (old.reg, old.lanes, old.flags | free) == (reg, new.lanes, new.flags | free)
        };
        let physical = |function: &'a Function| {
            function.phys_operands(inst).iter().map(|phys| (phys.units(), phys.flags.is_def()))
        };
        old.len() == new.len()
            && old.iter().zip(new).all(alike)
            && physical(self.before).eq(physical(self.after))
    }

    /// Shows the version of everything that `inst` reads, in an order that no schedule changes.
    #[inline]
    fn observe(&self, inst: Inst, mut see: impl FnMut(u32, Option<Reg>)) {
        for ((operand, around), now) in
            self.liveness.operands(self.before, inst).zip(self.after.operands(inst))
        {
            if operand.reg == now.reg {
                self.cells(operand.reg, around.read_by(operand))
                    .for_each(|cell| see(self.versions[cell], Some(operand.reg)));
            }
        }
        for read in self.before.phys_operands(inst).iter().filter(|operand| operand.flags.is_read())
        {
            self.units[read.units()].iter().for_each(|&version| see(version, None));
        }
        // A boundary may read more than it says.
        if self.before.is(inst, InstFlags::CALL | InstFlags::UNKNOWN) {
            (0..self.units.len()).for_each(|unit| see(self.unless_dead(unit), None));
        }
    }

    /// The version of `unit`, unless its writer says that nothing reads it.
    fn unless_dead(&self, unit: usize) -> u32 {
        let version = self.units[unit];
        let Some(last) = writer(version) else { return version };
        let live = self.before.phys_operands(last).iter().any(|def| {
            def.flags.is_def()
                && !def.flags.contains(OperandFlags::DEAD)
                && def.units().contains(&unit)
        });
        if live { version } else { CUT }
    }

    #[inline]
    fn write(&mut self, function: &Function, inst: Inst) {
        let version = inst.index() as u32;
        for def in function.operands(inst).iter().filter(|operand| operand.is_def()) {
            if def.flags.contains(OperandFlags::UNDEF) {
                // Another operand of `inst` may have written the lanes that this one cuts off.
                for cell in self.cells(def.reg, !def.lanes) {
                    if self.versions[cell] != version {
                        self.versions[cell] = CUT;
                    }
                }
            }
            self.cells(def.reg, def.lanes).for_each(|cell| self.versions[cell] = version);
        }
        for def in function.phys_operands(inst).iter().filter(|operand| operand.flags.is_def()) {
            self.units[def.units()].fill(version);
        }
    }

    fn list_written(&mut self, block: Block, old: &[Inst]) {
        let (before, live_out) = (self.before, self.liveness.live_out(block));
        let stamp = block.index() as u32 + 1;
        self.written.clear();
        self.written_units.clear();
        for &inst in old {
            for def in before.operands(inst).iter().filter(|operand| operand.is_def()) {
                if std::mem::replace(&mut self.cells[def.reg.index()].block, stamp) != stamp {
                    self.written.push((def.reg, live_out.get(def.reg)));
                }
            }
            for def in before.phys_operands(inst).iter().filter(|operand| operand.flags.is_def()) {
                self.written_units.extend(def.units());
            }
        }
    }

    /// Shows the version of everything that the block wrote and leaves live, and forgets it.
    fn finish(&mut self, mut see: impl FnMut(u32, Option<Reg>)) {
        for &(reg, live_out) in &self.written {
            self.cells(reg, live_out).for_each(|cell| see(self.versions[cell], Some(reg)));
            self.cells(reg, Lanes::ALL).for_each(|cell| self.versions[cell] = EARLIER);
        }
        for &unit in &self.written_units {
            see(self.unless_dead(unit), None);
            self.units[unit] = EARLIER;
        }
    }
}
