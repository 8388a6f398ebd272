// Brings live ranges and slot numbers up to date with a schedule, in linear time.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/CodeGen/LiveInterval.h"

#include <vector>

namespace llvm {
class LiveIntervals;
class MachineFunction;
class MachineOperand;
class SlotIndexes;
class TargetRegisterInfo;
} // namespace llvm

namespace wavesched {

/// Numbers the slots as a fresh analysis would. The allocator ranks ranges by their length in
/// slots, so the gaps that deleted instructions leave would make it depart from the scheduler's
/// forecast.
void closeGaps(const llvm::MachineFunction &MF, llvm::SlotIndexes &Indexes);

/// A legal order changes neither what is live at a region's ends nor how often a range is written
/// within it. So each range keeps its segments and values, and only their ends move.
class RangeUpdater {
public:
  RangeUpdater(llvm::MachineFunction &MF, llvm::LiveIntervals &LIS);

  /// `Insts` now hold `Slots`, which they held before in another order. Returns false, and leaves
  /// the ranges unusable, if one of them does not fit its register's operands.
  bool follow(llvm::ArrayRef<llvm::MachineInstr *> Insts, llvm::ArrayRef<llvm::SlotIndex> Slots);

private:
  /// Deals the segments that one range has in the region out to the writes, in their new order.
  struct Cursor {
    Cursor(llvm::LiveRange &Range, llvm::LaneBitmask Lanes, llvm::SlotIndex Top,
           llvm::SlotIndex Bottom);
    void read(llvm::SlotIndex At);
    bool write(llvm::SlotIndex At);
    bool finish(llvm::SlotIndex Top);

    llvm::LiveRange::Segment *First, *Next, *End;
    /// The segment that a read would extend.
    llvm::LiveRange::Segment *Open = nullptr;
    /// Where the last segment ends, if that is below the region.
    llvm::SlotIndex LiveUntil;
    llvm::LaneBitmask Lanes;
  };

  /// The cursors of a virtual register, the main range's first, or the one of a register unit.
  struct Owner {
    uint32_t Region = 0, First = 0, Count = 0;
  };

  llvm::MutableArrayRef<Cursor> cursors(llvm::Register Reg);
  Cursor *cursor(llvm::MCRegUnit Unit);
  llvm::LaneBitmask lanes(const llvm::MachineOperand &MO) const;
  bool read(llvm::MachineOperand &MO, llvm::SlotIndex At);
  bool write(llvm::MachineOperand &MO, llvm::SlotIndex At);
  void markDeadWrites();

  llvm::LiveIntervals &LIS;
  const llvm::MachineRegisterInfo &MRI;
  const llvm::TargetRegisterInfo &TRI;
  std::vector<Owner> Virtuals, Units;
  std::vector<Cursor> Cursors;
  std::vector<llvm::Register> Touched;
  uint32_t Region = 0;
  llvm::SlotIndex Top, Bottom;
};

} // namespace wavesched
