#include "values.h"

#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Instructions.h"

#include <array>

using namespace llvm;

namespace wavesched {

using bridge::ValueKind;

static bool isPlainInteger(const Value *V) {
  const auto *Type = dyn_cast<IntegerType>(V->getType());
  return Type && Type->getBitWidth() >= 2 && Type->getBitWidth() <= 64;
}

static bool calls(const Value &V, StringRef Prefix) {
  const auto *Call = dyn_cast<CallInst>(&V);
  const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee && Callee->getName().starts_with(Prefix);
}

uint32_t ValueTable::number(const Value *V) {
  auto [Entry, IsNew] = Numbers.try_emplace(V, Values.size());
  if (IsNew)
    Values.push_back(V);
  return Entry->second;
}

void ValueTable::addInput(const Value *V, int64_t Scale) {
  Inputs.push_back({Scale, number(V), V->getType()->getScalarSizeInBits()});
}

void ValueTable::define(const DataLayout &Layout) {
  while (Definitions.size() < Values.size()) {
    bridge::Value Facts{};
    Facts.kind = describe(*Values[Definitions.size()], Layout, Facts);
    Facts.inputs_end = Inputs.size();
    Definitions.push_back(Facts);
  }
}

ValueKind ValueTable::describe(const Value &V, const DataLayout &Layout, bridge::Value &Facts) {
  const bool IsPointer = V.getType()->isPointerTy();
  if (const auto *Arg = dyn_cast<Argument>(&V); Arg && IsPointer) {
    Facts.noalias = Arg->hasNoAliasAttr();
    Facts.captured = !Arg->hasNoCaptureAttr();
    return ValueKind::Argument;
  }
  if (const auto *Global = dyn_cast<GlobalVariable>(&V)) {
    Facts.defined = Global->hasInitializer();
    Facts.readonly = Global->isConstant();
    return ValueKind::Global;
  }
  if (const auto *Number = dyn_cast<ConstantInt>(&V); Number && isPlainInteger(&V)) {
    Facts.constant = Number->getSExtValue();
    return ValueKind::Constant;
  }
  if (calls(V, "llvm.amdgcn.workitem.id."))
    return ValueKind::ThreadId;
  const auto *Op = dyn_cast<Operator>(&V);
  if (!Op || !(IsPointer || isPlainInteger(&V)))
    return ValueKind::Opaque;
  if (!IsPointer)
    return linear(*Op, Facts);

  switch (Op->getOpcode()) {
  case Instruction::Alloca:
    return ValueKind::Alloca;
  case Instruction::Load:
    return ValueKind::Loaded;
  case Instruction::GetElementPtr:
    return element(cast<GEPOperator>(V), Layout, Facts);
  case Instruction::BitCast:
    addInput(Op->getOperand(0));
    return ValueKind::Element;
  case Instruction::Call:
    if (!calls(V, "llvm.amdgcn.make.buffer.rsrc"))
      return ValueKind::Opaque;
    [[fallthrough]];
  case Instruction::AddrSpaceCast:
    addInput(Op->getOperand(0));
    return ValueKind::Within;
  case Instruction::Select:
  case Instruction::PHI:
    for (const Value *Choice : drop_begin(Op->operand_values(), isa<SelectInst>(V) ? 1 : 0))
      addInput(Choice);
    return ValueKind::Within;
  default:
    return ValueKind::Opaque;
  }
}

ValueKind ValueTable::element(const GEPOperator &GEP, const DataLayout &Layout,
                              bridge::Value &Facts) {
  addInput(GEP.getPointerOperand());
  if (!all_of(GEP.indices(), isPlainInteger) || GEP.getSourceElementType()->isScalableTy())
    return ValueKind::Within;
  uint64_t Bytes = 0;
  for (auto Step = gep_type_begin(GEP), End = gep_type_end(GEP); Step != End; ++Step) {
    const auto *Count = dyn_cast<ConstantInt>(Step.getOperand());
    if (StructType *Struct = Step.getStructTypeOrNull())
      Bytes += Layout.getStructLayout(Struct)->getElementOffset(Count->getZExtValue());
    else if (const uint64_t Stride = Step.getSequentialElementStride(Layout); Count)
      Bytes += Stride * Count->getSExtValue();
    else
      addInput(Step.getOperand(), static_cast<int64_t>(Stride));
  }
  Facts.constant = static_cast<int64_t>(Bytes);
  return ValueKind::Element;
}

ValueKind ValueTable::linear(const Operator &Op, bridge::Value &Facts) {
  const unsigned Opcode = Op.getOpcode();
  if ((Opcode == Instruction::ZExt || Opcode == Instruction::SExt) &&
      isPlainInteger(Op.getOperand(0))) {
    addInput(Op.getOperand(0));
    return Opcode == Instruction::ZExt ? ValueKind::ZeroExtend : ValueKind::SignExtend;
  }
  const auto *Operand =
      Instruction::isBinaryOp(Opcode) ? dyn_cast<ConstantInt>(Op.getOperand(1)) : nullptr;
  if (!Operand)
    return bitwise(Op);
  const int64_t Constant = Operand->getSExtValue();
  const auto *Or = dyn_cast<PossiblyDisjointInst>(&Op);
  int64_t Scale = 1;
  if (Opcode == Instruction::Add || (Or && Or->isDisjoint()))
    Facts.constant = Constant;
  else if (Opcode == Instruction::Mul)
    Scale = Constant;
  else if (Opcode == Instruction::Shl && Operand->getValue().ult(Operand->getBitWidth() - 1))
    Scale <<= Constant;
  else
    return bitwise(Op);
  Facts.nuw = Or || cast<OverflowingBinaryOperator>(Op).hasNoUnsignedWrap();
  Facts.nsw = Or || cast<OverflowingBinaryOperator>(Op).hasNoSignedWrap();
  addInput(Op.getOperand(0), Scale);
  return ValueKind::Linear;
}

ValueKind ValueTable::bitwise(const Operator &Op) {
  static constexpr std::array<std::pair<unsigned, ValueKind>, 4> Kinds = {
      {{Instruction::And, ValueKind::And},
       {Instruction::Or, ValueKind::Or},
       {Instruction::Xor, ValueKind::Xor},
       {Instruction::LShr, ValueKind::ShiftRight}}};
  for (const auto &[Opcode, Kind] : Kinds)
    if (Opcode == Op.getOpcode() && Op.getType()->getIntegerBitWidth() >= 32) {
      addInput(Op.getOperand(0));
      addInput(Op.getOperand(1));
      return Kind;
    }
  return ValueKind::Opaque;
}

} // namespace wavesched
