// Instructions that stay in their region trade slots, and their live ranges are adjusted in place.
// All others get new slots, and their registers new intervals.
#include "apply.h"
#include "intervals.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

#include <array>

using namespace llvm;

namespace wavesched {
namespace {

template <typename T> ArrayRef<T> items(bridge::Slice<T> Slice) { return {Slice.data, Slice.size}; }

StringRef name(Text Name) { return toStringRef(items(Name)); }

const TargetRegisterClass &classNamed(const TargetRegisterInfo &TRI, StringRef Name) {
  return **find_if(TRI.regclasses(), [&](auto *Class) {
    return Name.equals_insensitive(TRI.getRegClassName(Class));
  });
}

/// A target's own opcodes follow the generic ones: first the pseudo-instructions, by name.
const MCInstrDesc &opcodeNamed(const TargetInstrInfo &TII, StringRef Name) {
  if (Name == "COPY")
    return TII.get(TargetOpcode::COPY);
  const auto Own = seq<unsigned>(TargetOpcode::GENERIC_OP_END + 1, TII.getNumOpcodes());
  const unsigned Found = *partition_point(Own, [&](unsigned Opcode) {
    return TII.get(Opcode).isPseudo() && TII.getName(Opcode) < Name;
  });
  if (TII.getName(Found) != Name)
    report_fatal_error("wavesched: this LLVM has no opcode " + Name);
  return TII.get(Found);
}

unsigned subRegWith(const TargetRegisterInfo &TRI, uint64_t Lanes) {
  if (Lanes == 0)
    return 0;
  return *find_if(seq(1U, TRI.getNumSubRegIndices()), [&](unsigned Index) {
    return TRI.getSubRegIndexLaneMask(Index).getAsInteger() == Lanes;
  });
}

void setLiveness(MachineOperand &MO, uint16_t Flags) {
  MO.setIsUndef(Flags & bridge::UNDEF);
  if (MO.isDef())
    MO.setIsDead(Flags & bridge::DEAD);
  else
    MO.setIsKill(Flags & bridge::KILLED);
}

class Editor {
public:
  Editor(Numbering &Numbers, MachineFunction &MF, LiveIntervals &LIS)
      : Numbers(Numbers), MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MRI.getTargetRegisterInfo()), LIS(LIS), Stays(Numbers.Insts.size(), true),
        Positions(Numbers.Insts.size()), Ranges(MF, LIS),
        Spare(MF.CreateMachineInstr(TII.get(TargetOpcode::KILL), {})) {}
  Editor(const Editor &) = delete;
  Editor &operator=(const Editor &) = delete;
  ~Editor() { MF.deleteMachineInstr(Spare); }

  void run(const bridge::Edit &Edit) {
    for (const bridge::NewReg &Reg : items(Edit.new_regs))
      Numbers.Regs.push_back(Reg.like == bridge::NONE
                                 ? MRI.createVirtualRegister(&classNamed(TRI, name(Reg.class_name)))
                                 : MRI.cloneVirtualRegister(Numbers.Regs[Reg.like]));
    size_t Start = 0;
    for (const bridge::NewInst &Inst : items(Edit.new_insts)) {
      Numbers.Insts.push_back(
          create(Inst, items(Edit.new_operands).slice(Start, Inst.operands_end - Start)));
      Start = Inst.operands_end;
    }
    Stays.resize(Numbers.Insts.size());
    for (const bridge::OperandChange &Change : items(Edit.operands))
      change(Change);
    for (const bridge::FormChange &Change : items(Edit.forms))
      change(Change);
    for (const MachineInstr *MI : ArrayRef(Numbers.Insts).take_back(Edit.new_insts.size))
      forgetRanges(*MI);
    for (const uint32_t Inst : items(Edit.moved))
      giveUpSlot(Inst);
    for (const uint32_t Inst : items(Edit.erased)) {
      giveUpSlot(Inst);
      Numbers.Insts[Inst]->eraseFromParent();
    }

    Start = 0;
    for (const bridge::RegionChange &Region : items(Edit.regions)) {
      reorder(Region, items(Edit.order).slice(Start, Region.order_end - Start));
      RangesFit = RangesFit && Ranges.follow(New, Slots);
      Start = Region.order_end;
    }
    for (MachineInstr *MI : Arrivals)
      LIS.InsertMachineInstrInMaps(*MI);

    if (RangesFit)
      recomputeForgotten();
    else
      LIS.reanalyze(MF);
  }

private:
  MachineInstr *create(const bridge::NewInst &Inst, ArrayRef<bridge::NewOperand> Operands) {
    if (Inst.origin != bridge::NONE)
      return MF.CloneMachineInstr(Numbers.Insts[Inst.origin]);
    MachineInstr *MI = MF.CreateMachineInstr(opcodeNamed(TII, name(Inst.opcode)), {});
    for (const bridge::NewOperand &Given : Operands) {
      if (Given.reg == bridge::NONE) {
        MI->addOperand(MF, MachineOperand::CreateImm(Given.immediate));
        continue;
      }
      MachineOperand MO =
          MachineOperand::CreateReg(Numbers.Regs[Given.reg], Given.flags & bridge::DEF);
      MO.setSubReg(subRegWith(TRI, Given.lanes));
      setLiveness(MO, Given.flags);
      MI->addOperand(MF, MO);
    }
    return MI;
  }

  void change(const bridge::OperandChange &Change) {
    MachineInstr *MI = Numbers.Insts[Change.inst];
    unsigned Position = Change.operand;
    for (; Position >= MI->getNumOperands(); MI = MI->getNextNode())
      Position -= MI->getNumOperands();
    MachineOperand &MO = MI->getOperand(Position);
    if (Change.reg != bridge::NONE) {
      forgetRange(MO.getReg());
      MO.setReg(Numbers.Regs[Change.reg]);
      MO.setSubReg(subRegWith(TRI, Change.lanes));
      forgetRange(MO.getReg());
    }
    setLiveness(MO, Change.flags);
  }

  void change(const bridge::FormChange &Change) {
    MachineInstr &MI = *Numbers.Insts[Change.inst];
    MI.setDesc(opcodeNamed(TII, name(Change.opcode)));
    if (Change.size == 0)
      return;
    MachineOperand &Offset = MI.getOperand(Change.offset_operand);
    Offset.setImm(Offset.getImm() + Change.skipped);
    SmallVector<MachineMemOperand *, 2> Accesses;
    for (const MachineMemOperand *Whole : MI.memoperands())
      Accesses.push_back(
          MF.getMachineMemOperand(Whole, Change.skipped, LLT::scalar(8 * Change.size)));
    MI.setMemRefs(MF, Accesses);
  }

  void giveUpSlot(uint32_t Inst) {
    Stays[Inst] = false;
    if (MachineInstr &MI = *Numbers.Insts[Inst]; !MI.isDebugOrPseudoInstr()) {
      forgetRanges(MI);
      LIS.RemoveMachineInstrFromMaps(MI);
    }
  }

  /// Leaves in `New` the instructions that already had a slot, and in `Slots` those slots.
  void reorder(const bridge::RegionChange &Region, ArrayRef<uint32_t> Order) {
    MachineBasicBlock &MBB = *Numbers.Blocks[Region.block];
    const MachineBasicBlock::iterator End =
        Region.boundary == bridge::NONE ? MBB.end() : Numbers.Insts[Region.boundary];
    New.clear();
    for (const uint32_t Inst : Order) {
      MachineInstr *MI = Numbers.Insts[Inst];
      if (MI->getParent())
        MBB.splice(End, MI->getParent(), MI);
      else
        MBB.insert(End, MI);
      if (MI->isDebugOrPseudoInstr())
        continue;
      if (Stays[Inst]) {
        Positions[Inst] = New.size();
        New.push_back(MI);
      } else {
        Arrivals.push_back(MI);
      }
    }

    Old.clear();
    Slots.clear();
    for (uint32_t Inst = Region.first; Inst < Region.end; ++Inst)
      if (const MachineInstr *MI = Numbers.Insts[Inst];
          Stays[Inst] && !MI->isDebugOrPseudoInstr()) {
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

  void forgetRanges(const MachineInstr &MI) {
    for (const MachineOperand &MO : MI.operands())
      if (MO.isReg() && MO.getReg().isVirtual())
        forgetRange(MO.getReg());
      // The range of a reserved register holds only its writes.
      else if (MO.isReg() && MO.getReg() && (MO.isDef() || !MRI.isReserved(MO.getReg())))
        forgetUnits(MO.getReg());
    if (MI.isBundledWithSucc())
      forgetRanges(*MI.getNextNode());
  }

  /// LLVM computes a unit's range again on demand, but then overlooks the function's arguments.
  void forgetUnits(MCRegister Reg) {
    LIS.removeAllRegUnitsForPhysReg(Reg);
    RangesFit = RangesFit && none_of(MF.front().liveins(), [&](const auto &Argument) {
                  return TRI.regsOverlap(Argument.PhysReg, Reg);
                });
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
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  LiveIntervals &LIS;
  /// Whether an instruction remains in the region that it was in.
  std::vector<bool> Stays;
  /// Where each instruction stands in `New`.
  std::vector<uint32_t> Positions;
  RangeUpdater Ranges;
  MachineInstr *Spare;
  bool RangesFit = true;
  std::vector<Register> Forgotten;
  /// The instructions that need a new slot.
  std::vector<MachineInstr *> Arrivals;
  std::vector<uint32_t> Old;
  std::vector<MachineInstr *> New;
  std::vector<SlotIndex> Slots;
};

void makeOffsetsUnsigned(MachineFunction &MF) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB)
      for (MachineOperand &MO : MI.operands())
        if (MO.isImm() && isInt<16>(MO.getImm()) && TII.getName(MI.getOpcode()).starts_with("DS_"))
          MO.setImm(static_cast<uint16_t>(MO.getImm()));
}

void prefer(ArrayRef<bridge::Preference> Preferences, ArrayRef<Register> Regs,
            MachineRegisterInfo &MRI) {
  const TargetRegisterInfo &TRI = *MRI.getTargetRegisterInfo();
  const std::array Banks = {&classNamed(TRI, "sgpr_32"), &classNamed(TRI, "vgpr_32"),
                            &classNamed(TRI, "agpr_32")};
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

void apply(const bridge::Repairs &Repairs, const Numbering &Numbers, MachineFunction &MF,
           LiveIntervals &LIS) {
  for (const bridge::Inserts &Inserts : items(Repairs.inserts)) {
    if (Inserts.above.size == 0)
      continue;
    const MCInstrDesc &Desc = opcodeNamed(*MF.getSubtarget().getInstrInfo(), name(Inserts.opcode));
    for (const uint32_t Number : items(Inserts.above)) {
      MachineInstr &Below = *Numbers.Insts[Number];
      LIS.InsertMachineInstrInMaps(
          *BuildMI(*Below.getParent(), Below, DebugLoc(), Desc).addImm(Inserts.operand));
    }
  }
  if (Repairs.unsigned_offsets)
    makeOffsetsUnsigned(MF);
}

} // namespace wavesched
