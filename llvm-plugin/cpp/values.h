// The IR values that memory operands name, and those that they are made from.
#pragma once

#include "bridge.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/Operator.h"

#include <vector>

namespace wavesched {

class ValueTable {
public:
  uint32_t number(const llvm::Value *V);

  /// Fills the two arrays, for every value that has a number and all that it leads to.
  void define(const llvm::DataLayout &Layout);

  std::vector<bridge::Value> Definitions;
  std::vector<bridge::ValueInput> Inputs;

private:
  bridge::ValueKind describe(const llvm::Value &V, const llvm::DataLayout &Layout,
                             bridge::Value &Facts);
  bridge::ValueKind element(const llvm::GEPOperator &GEP, const llvm::DataLayout &Layout,
                            bridge::Value &Facts);
  bridge::ValueKind linear(const llvm::Operator &Op, bridge::Value &Facts);
  bridge::ValueKind bitwise(const llvm::Operator &Op);
  void addInput(const llvm::Value *V, int64_t Scale = 1);

  llvm::DenseMap<const llvm::Value *, uint32_t> Numbers;
  std::vector<const llvm::Value *> Values;
};

} // namespace wavesched
