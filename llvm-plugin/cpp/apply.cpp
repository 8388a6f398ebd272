// Instructions that only move trade slots, and their live ranges are adjusted in place. Registers
// that gain or lose an operand get new intervals.
#include "apply.h"
#include "intervals.h"

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

#include <array>

using namespace llvm;

namespace wavesched {
namespace {

template <typename T> ArrayRef<T> items(bridge::Slice<T> Slice) { return {Slice.data, Slice.size}; }

class Editor {
public:
  Editor(Numbering &Numbers, MachineFunction &MF, LiveIntervals &LIS)
      : Numbers(Numbers), MF(MF), MRI(MF.getRegInfo()), LIS(LIS), Originals(Numbers.Insts.size()),
        Positions(Originals), Ranges(MF, LIS),
        Spare(
            MF.CreateMachineInstr(MF.getSubtarget().getInstrInfo()->get(TargetOpcode::KILL), {})) {}
  Editor(const Editor &) = delete;
  Editor &operator=(const Editor &) = delete;
  ~Editor() { MF.deleteMachineInstr(Spare); }

  void run(const bridge::Edit &Edit) {
    for (const uint32_t Like : items(Edit.new_regs))
      Numbers.Regs.push_back(MRI.cloneVirtualRegister(Numbers.Regs[Like]));
    for (const uint32_t Origin : items(Edit.copies))
      Numbers.Insts.push_back(MF.CloneMachineInstr(Numbers.Insts[Origin]));
    const ArrayRef<MachineInstr *> Copies = ArrayRef(Numbers.Insts).drop_front(Originals);

    for (const bridge::OperandChange &Change : items(Edit.operands))
      change(Change);
    for (const MachineInstr *Copy : Copies)
      forgetRanges(*Copy);
    for (const uint32_t Inst : items(Edit.dropped))
      drop(Inst);

    bool RangesFit = true;
    size_t Start = 0;
    for (const bridge::RegionChange &Region : items(Edit.regions)) {
      reorder(Region, items(Edit.order).slice(Start, Region.order_end - Start));
      RangesFit = RangesFit && Ranges.follow(New, Slots);
      Start = Region.order_end;
    }
    for (MachineInstr *Copy : Copies)
      LIS.InsertMachineInstrInMaps(*Copy);

    if (RangesFit)
      recomputeForgotten();
    else
      LIS.reanalyze(MF);
  }

private:
  void change(const bridge::OperandChange &Change) {
    MachineInstr *MI = Numbers.Insts[Change.inst];
    unsigned Position = Change.operand;
    for (; Position >= MI->getNumOperands(); MI = MI->getNextNode())
      Position -= MI->getNumOperands();
    MachineOperand &MO = MI->getOperand(Position);
    if (Change.reg != bridge::NONE) {
      forgetRange(MO.getReg());
      MO.setReg(Numbers.Regs[Change.reg]);
      forgetRange(MO.getReg());
    }
    MO.setIsUndef(Change.flags & bridge::UNDEF);
    if (MO.isDef())
      MO.setIsDead(Change.flags & bridge::DEAD);
    else
      MO.setIsKill(Change.flags & bridge::KILLED);
  }

  void drop(uint32_t Inst) {
    MachineInstr *MI = std::exchange(Numbers.Insts[Inst], nullptr);
    forgetRanges(*MI);
    LIS.RemoveMachineInstrFromMaps(*MI);
    MI->eraseFromParent();
  }

  /// Leaves in `New` the instructions that already had a slot, and in `Slots` those slots.
  void reorder(const bridge::RegionChange &Region, ArrayRef<uint32_t> Order) {
    MachineBasicBlock &MBB = *Numbers.Blocks[Region.block];
    const MachineBasicBlock::iterator End =
        Region.boundary == bridge::NONE ? MBB.end() : Numbers.Insts[Region.boundary];
    New.clear();
    for (const uint32_t Inst : Order) {
      MachineInstr *MI = Numbers.Insts[Inst];
      if (Inst >= Originals) {
        MBB.insert(End, MI);
        continue;
      }
      MBB.splice(End, &MBB, MI);
      if (!MI->isDebugOrPseudoInstr()) {
        Positions[Inst] = New.size();
        New.push_back(MI);
      }
    }

    Old.clear();
    Slots.clear();
    for (uint32_t Inst = Region.first; Inst < Region.end; ++Inst)
      if (const MachineInstr *MI = Numbers.Insts[Inst]; MI && !MI->isDebugOrPseudoInstr()) {
        Old.push_back(Inst);
        Slots.push_back(LIS.getInstructionIndex(*MI));
      }
    tradeSlots();
  }

  /// Walks each cycle of the permutation, since an instruction can hold only one slot at a time.
  void tradeSlots() {
    for (uint32_t First = 0; First < Old.size(); ++First) {
      if (Old[First] == bridge::NONE || Positions[Old[First]] == First)
        continue;
      MachineInstr *Homeless = Spare;
      uint32_t At = First;
      do {
        const uint32_t Holder = std::exchange(Old[At], bridge::NONE);
        LIS.ReplaceMachineInstrInMaps(*Numbers.Insts[Holder], *Homeless);
        Homeless = Numbers.Insts[Holder];
        At = Positions[Holder];
      } while (At != First);
      LIS.ReplaceMachineInstrInMaps(*Spare, *Homeless);
    }
  }

  void forgetRange(Register Reg) {
    Forgotten.push_back(Reg);
    if (LIS.hasInterval(Reg))
      LIS.removeInterval(Reg);
  }

  /// An instruction that may be recomputed reads only reserved physical registers, whose reads have
  /// no ranges. LLVM computes the range of one that it writes again on demand.
  void forgetRanges(const MachineInstr &MI) {
    for (const MachineOperand &MO : MI.operands()) {
      if (MO.isReg() && MO.getReg().isVirtual())
        forgetRange(MO.getReg());
      else if (MO.isReg() && MO.isDef())
        LIS.removeAllRegUnitsForPhysReg(MO.getReg());
    }
  }

  void recomputeForgotten() {
    for (const Register Reg : Forgotten)
      if (!LIS.hasInterval(Reg) && !MRI.reg_nodbg_empty(Reg)) {
        SmallVector<LiveInterval *> Pieces;
        LIS.splitSeparateComponents(LIS.createAndComputeVirtRegInterval(Reg), Pieces);
      }
  }

  Numbering &Numbers;
  MachineFunction &MF;
  MachineRegisterInfo &MRI;
  LiveIntervals &LIS;
  /// The number of instructions before the edit.
  size_t Originals;
  /// Where each instruction stands in `New`.
  std::vector<uint32_t> Positions;
  RangeUpdater Ranges;
  MachineInstr *Spare;
  std::vector<Register> Forgotten;
  std::vector<uint32_t> Old;
  std::vector<MachineInstr *> New;
  std::vector<SlotIndex> Slots;
};

void prefer(ArrayRef<bridge::Preference> Preferences, ArrayRef<Register> Regs,
            MachineRegisterInfo &MRI) {
  const TargetRegisterInfo &TRI = *MRI.getTargetRegisterInfo();
  auto Named = [&](StringRef Name) {
    return *find_if(TRI.regclasses(),
                    [&](auto *Class) { return Name == TRI.getRegClassName(Class); });
  };
  const std::array Banks = {Named("SGPR_32"), Named("VGPR_32"), Named("AGPR_32")};
  for (const bridge::Preference &Wish : Preferences) {
    if (Wish.first >= Banks[Wish.bank]->getNumRegs())
      continue;
    const MCRegister First = Banks[Wish.bank]->getRegister(Wish.first);
    const TargetRegisterClass &Class = *MRI.getRegClass(Regs[Wish.reg]);
    for (const MCRegister Whole : TRI.superregs_inclusive(First))
      if (Class.contains(Whole) && *TRI.regunits(Whole).begin() == *TRI.regunits(First).begin()) {
        MRI.setSimpleHint(Regs[Wish.reg], Whole);
        break;
      }
  }
}

} // namespace

void apply(const bridge::Edit &Edit, Numbering &Numbers, MachineFunction &MF, LiveIntervals &LIS) {
  if (Edit.regions.size != 0 || Edit.operands.size != 0)
    Editor(Numbers, MF, LIS).run(Edit);
  closeGaps(MF, *LIS.getSlotIndexes());
  if (Edit.preferences.size != 0)
    prefer(items(Edit.preferences), Numbers.Regs, MF.getRegInfo());
}

} // namespace wavesched
