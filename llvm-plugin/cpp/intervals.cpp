#include "intervals.h"

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace wavesched {

/// A SlotIndex is a tagged pointer to its entry, but has no public way to give it.
static IndexListEntry &entryOf(const SlotIndex &Slot) {
  using Tagged = PointerIntPair<IndexListEntry *, 2, unsigned>;
  static_assert(std::is_standard_layout_v<SlotIndex> && sizeof(SlotIndex) == sizeof(Tagged));
  return *reinterpret_cast<const Tagged &>(Slot).getPointer();
}

void closeGaps(const MachineFunction &MF, SlotIndexes &Indexes) {
  // Unlinking touches only an entry's neighbours, so any list object can do it.
  simple_ilist<IndexListEntry> List;
  unsigned Number = 0;
  for (const MachineBasicBlock &MBB : MF) {
    const auto [Start, End] = Indexes.getMBBRange(&MBB);
    const auto Last = entryOf(End).getIterator();
    for (IndexListEntry &Entry :
         make_early_inc_range(make_range(std::next(entryOf(Start).getIterator()), Last))) {
      if (Entry.getInstr())
        Number += SlotIndex::InstrDist;
      else
        List.remove(Entry);
      Entry.setIndex(Number);
    }
    Last->setIndex(Number += SlotIndex::InstrDist);
  }
}

RangeUpdater::Cursor::Cursor(LiveRange &Range, LaneBitmask Lanes, SlotIndex Top, SlotIndex Bottom)
    : First(std::partition_point(Range.begin(), Range.end(),
                                 [&](const auto &Segment) { return Segment.end <= Top; })),
      Next(First), End(First), Lanes(Lanes) {
  while (End != Range.end() && End->start < Bottom)
    ++End;
  if (First == End)
    return;
  if (End[-1].end > Bottom)
    LiveUntil = End[-1].end;
  if (First->start < Top) {
    Open = Next++;
    // No real segment ends here, so `finish` can tell if nothing reads the value.
    Open->end = Top;
  }
}

inline void RangeUpdater::Cursor::read(SlotIndex At) {
  if (Open)
    Open->end = At;
}

inline bool RangeUpdater::Cursor::write(SlotIndex At) {
  if (Open && SlotIndex::isSameInstr(Open->start, At)) {
    At = std::min(At, Open->start);
  } else if (Next == End) {
    return false;
  } else {
    Open = Next++;
  }
  Open->start = Open->valno->def = At;
  Open->end = At.getDeadSlot();
  // An early clobber ends the value that its own instruction reads.
  if (At.isEarlyClobber() && Open != First)
    Open[-1].end = std::min(Open[-1].end, At);
  return true;
}

bool RangeUpdater::Cursor::finish(SlotIndex Top) {
  if (Next != End || (LiveUntil && !Open))
    return false;
  if (LiveUntil)
    Open->end = LiveUntil;
  return First == End || First->end != Top;
}

RangeUpdater::RangeUpdater(MachineFunction &MF, LiveIntervals &LIS)
    : LIS(LIS), MRI(MF.getRegInfo()), TRI(*MRI.getTargetRegisterInfo()),
      Virtuals(MRI.getNumVirtRegs()), Units(TRI.getNumRegUnits()) {}

bool RangeUpdater::follow(ArrayRef<MachineInstr *> Insts, ArrayRef<SlotIndex> Slots) {
  if (Insts.empty())
    return true;
  ++Region;
  Top = Slots.front().getBaseIndex();
  Bottom = Slots.back().getDeadSlot();
  Cursors.clear();
  Touched.clear();

  SmallVector<MachineOperand *> Writes;
  for (auto [MI, Slot] : zip(Insts, Slots)) {
    Writes.clear();
    for (MachineOperand &MO : mi_bundle_ops(*MI)) {
      if (!MO.isReg() || !MO.getReg() || MO.isDebug())
        continue;
      if (MO.readsReg() && !read(MO, Slot.getRegSlot()))
        return false;
      if (MO.isDef())
        Writes.push_back(&MO);
    }
    for (MachineOperand *MO : Writes)
      if (!write(*MO, Slot.getRegSlot(MO->isEarlyClobber())))
        return false;
  }
  if (!all_of(Cursors, [&](Cursor &Each) { return Each.finish(Top); }))
    return false;
  markDeadWrites();
  return true;
}

/// Empty for a register whose interval is to be computed afresh.
inline MutableArrayRef<RangeUpdater::Cursor> RangeUpdater::cursors(Register Reg) {
  if (!LIS.hasInterval(Reg))
    return {};
  Owner &Own = Virtuals[Reg.virtRegIndex()];
  if (Own.Region != Region) {
    const uint32_t First = Cursors.size();
    LiveInterval &Interval = LIS.getInterval(Reg);
    Cursors.emplace_back(Interval, LaneBitmask::getAll(), Top, Bottom);
    for (LiveInterval::SubRange &Sub : Interval.subranges())
      Cursors.emplace_back(Sub, Sub.LaneMask, Top, Bottom);
    Own = {Region, First, static_cast<uint32_t>(Cursors.size() - First)};
    Touched.push_back(Reg);
  }
  return {&Cursors[Own.First], Own.Count};
}

/// Null for a unit whose range LLVM has not computed yet.
RangeUpdater::Cursor *RangeUpdater::cursor(MCRegUnit Unit) {
  LiveRange *Range = LIS.getCachedRegUnit(Unit);
  if (!Range)
    return nullptr;
  Owner &Own = Units[static_cast<unsigned>(Unit)];
  if (Own.Region != Region) {
    Own = {Region, static_cast<uint32_t>(Cursors.size()), 1};
    Cursors.emplace_back(*Range, LaneBitmask::getAll(), Top, Bottom);
  }
  return &Cursors[Own.First];
}

inline LaneBitmask RangeUpdater::lanes(const MachineOperand &MO) const {
  return MO.getSubReg() ? TRI.getSubRegIndexLaneMask(MO.getSubReg()) : LaneBitmask::getAll();
}

inline bool RangeUpdater::read(MachineOperand &MO, SlotIndex At) {
  const Register Reg = MO.getReg();
  if (Reg.isPhysical()) {
    // The range of a reserved register holds only its writes.
    if (!MRI.isReserved(Reg))
      for (const MCRegUnit Unit : TRI.regunits(Reg))
        if (Cursor *Own = cursor(Unit))
          Own->read(At);
    return true;
  }
  const MutableArrayRef<Cursor> Own = cursors(Reg);
  if (Own.empty())
    return true;
  Own.front().read(At);
  // A partial write reads the main range, but no lane.
  if (MO.isUse()) {
    MO.setIsKill(false);
    const LaneBitmask Read = lanes(MO);
    for (Cursor &Sub : Own.drop_front())
      if ((Sub.Lanes & Read).any())
        Sub.read(At);
  }
  return Own.front().Open != nullptr;
}

inline bool RangeUpdater::write(MachineOperand &MO, SlotIndex At) {
  if (MO.getReg().isPhysical())
    return all_of(TRI.regunits(MO.getReg()), [&](MCRegUnit Unit) {
      Cursor *Own = cursor(Unit);
      return !Own || Own->write(At);
    });
  if (!MO.getParent()->isBundled())
    MO.setIsDead(false);
  const LaneBitmask Written = lanes(MO);
  for (Cursor &Own : cursors(MO.getReg())) {
    if ((Own.Lanes & Written).any()) {
      if (!Own.write(At))
        return false;
    } else if (MO.isUndef() && Own.Open && !SlotIndex::isSameInstr(Own.Open->start, At)) {
      Own.Open = nullptr;
    }
  }
  return true;
}

/// Which of several partial writes comes last, and so ends the main range, depends on the order.
void RangeUpdater::markDeadWrites() {
  for (const Register Reg : Touched) {
    const Cursor &Main = cursors(Reg).front();
    for (const LiveRange::Segment &Segment : make_range(Main.First, Main.End))
      if (Segment.end.isDead())
        LIS.getInstructionFromIndex(Segment.start)->addRegisterDead(Reg, &TRI);
  }
}

} // namespace wavesched
