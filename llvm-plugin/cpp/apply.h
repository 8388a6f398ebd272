// Makes the scheduler's edit in a machine function.
#pragma once

#include "translate.h"

namespace llvm {
class LiveIntervals;
} // namespace llvm

namespace wavesched {

/// Keeps `LIS` valid. What the edit creates is added to `Numbers`.
void apply(const bridge::Edit &Edit, Numbering &Numbers, llvm::MachineFunction &MF,
           llvm::LiveIntervals &LIS);

void apply(const bridge::Repairs &Repairs, const Numbering &Numbers, llvm::MachineFunction &MF,
           llvm::LiveIntervals &LIS);

} // namespace wavesched
