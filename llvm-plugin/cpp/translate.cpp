// States just what MIR text would, so that both routes give the same schedule.
#include "translate.h"

#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/MemoryModelRelaxationAnnotations.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace wavesched {

using bridge::NONE;
using bridge::OperandKind;
using bridge::PointerKind;

template <typename T> static bridge::Slice<T> slice(const std::vector<T> &Items) {
  return {Items.data(), Items.size()};
}

static bool isTaken(const MachineBasicBlock &From, const MachineBasicBlock &To) {
  return any_of(From.terminators(), [&](const MachineInstr &MI) {
    return MI.isConditionalBranch() && MI.getOperand(0).isMBB() && MI.getOperand(0).getMBB() == &To;
  });
}

Translation::Translation(MachineFunction &MF, std::vector<bridge::Attribute> Options)
    : MF(MF), TII(*MF.getSubtarget().getInstrInfo()), TRI(*MF.getSubtarget().getRegisterInfo()),
      Attributes(std::move(Options)), RegNumbers(MF.getRegInfo().getNumVirtRegs(), NONE) {
  addSettings();
  SubRegs.index(0, [] { return ""; });

  std::vector<uint32_t> BlockNumbers(MF.getNumBlockIDs());
  for (MachineBasicBlock &MBB : MF) {
    BlockNumbers[MBB.getNumber()] = Numbers.Blocks.size();
    Numbers.Blocks.push_back(&MBB);
  }
  for (MachineBasicBlock &MBB : MF) {
    for (MachineInstr &MI : MBB.instrs()) {
      if (!MI.isBundledWithPred())
        Numbers.Insts.push_back(&MI);
      addStatement(MI);
    }
    BlockEnds.push_back(Statements.size());
    for (const MachineBasicBlock *Next : MBB.successors())
      Edges.push_back(
          {BlockNumbers[MBB.getNumber()], BlockNumbers[Next->getNumber()], isTaken(MBB, *Next)});
  }
  Values.define(MF.getDataLayout());
}

void Translation::addSettings() {
  for (const Attribute &Attr : MF.getFunction().getAttributes().getFnAttrs())
    if (Attr.isStringAttribute())
      Attributes.push_back({text(Attr.getKindAsString()), text(Attr.getValueAsString())});

#if LLVM_VERSION_MAJOR < 21
  // These versions have decided already that a function which names no accumulator gets none.
  for (const TargetRegisterClass *Class : TRI.regclasses())
    if (StringRef(TRI.getRegClassName(Class)) == "AGPR_32" &&
        MF.getRegInfo().isReserved(Class->getRegister(0)))
      Attributes.push_back({text("amdgpu-no-agpr"), text("")});
#endif

  // The target's record of LDS, occupancy and reserved registers is public only as YAML.
  std::unique_ptr<yaml::MachineFunctionInfo> Info(MF.getTarget().convertFuncInfoToYAML(MF));
  raw_string_ostream Stream(FunctionInfo);
  yaml::Output Out(Stream);
  Out << Info;
}

void Translation::addStatement(const MachineInstr &MI) {
  for (const MachineOperand &MO : MI.operands())
    Operands.push_back(operand(MO));
  if (MDNode *Tags = MI.getMMRAMetadata(); Tags && !MI.isBundled())
    for (const auto &[Prefix, Suffix] : MMRAMetadata(Tags)) {
      Operands.push_back({static_cast<int64_t>(Templates.size()), OperandKind::FenceTag, 0, 0});
      Templates.insert(Templates.end(), {text(Prefix), text(Suffix)});
    }
  for (const MachineMemOperand *MMO : MI.memoperands())
    Memory.push_back(memory(*MMO));
  Statements.push_back({Opcodes.index(MI.getOpcode(), [&] { return TII.getName(MI.getOpcode()); }),
                        static_cast<uint32_t>(Operands.size()),
                        static_cast<uint32_t>(Memory.size()), MI.getFlag(MachineInstr::NoFPExcept),
                        MI.isBundledWithSucc()});
}

inline bridge::Operand Translation::operand(const MachineOperand &MO) {
  if (MO.isReg())
    return registerOperand(MO);
  if (MO.isImm())
    return {MO.getImm(), OperandKind::Immediate, 0, 0};
  if (MO.isFI())
    return {MO.getIndex(), OperandKind::FrameIndex, 0, 0};
  if (MO.isRegMask())
    return {0, OperandKind::Clobbers, 0, 0};
  if (MO.isSymbol() && MO.getParent()->isInlineAsm()) {
    Templates.push_back(text(MO.getSymbolName()));
    return {static_cast<int64_t>(Templates.size() - 1), OperandKind::Assembly, 0, 0};
  }
  return {0, OperandKind::Other, 0, 0};
}

inline bridge::Operand Translation::registerOperand(const MachineOperand &MO) {
  auto If = [](bool Holds, uint16_t Flag) { return Holds ? Flag : 0; };
  const uint16_t Flags =
      If(MO.isDef(), bridge::DEF) | If(MO.isUndef(), bridge::UNDEF) |
      If(MO.isDead(), bridge::DEAD) | If(MO.isKill(), bridge::KILLED) |
      If(MO.isEarlyClobber(), bridge::EARLY_CLOBBER) | If(MO.isUse() && MO.isTied(), bridge::TIED) |
      If(MO.isInternalRead(), bridge::INTERNAL) | If(MO.isImplicit(), bridge::IMPLICIT) |
      If(MO.isDebug(), bridge::DEBUG_USE);
  const Register Reg = MO.getReg();
  if (!Reg.isVirtual()) {
    auto Name = [&] { return Reg.isValid() ? TRI.getName(Reg) : "noreg"; };
    return {Physical.index(Reg.id(), Name), OperandKind::Physical, Flags, 0};
  }

  uint32_t &Number = RegNumbers[Reg.virtRegIndex()];
  if (Number == NONE) {
    const TargetRegisterClass *Class = MF.getRegInfo().getRegClassOrNull(Reg);
    // A debug instruction may name a register that instruction selection did away with.
    if (!Class)
      return {0, OperandKind::Other, 0, 0};
    Number = Numbers.Regs.size();
    Numbers.Regs.push_back(Reg);
    Classes.push_back(ClassNames.index(Class->getID(), [&] { return TRI.getRegClassName(Class); }));
  }
  const unsigned Sub = MO.getSubReg();
  const uint16_t Part = Sub ? SubRegs.index(Sub, [&] { return TRI.getSubRegIndexName(Sub); }) : 0;
  return {Number, OperandKind::Virtual, Flags, Part};
}

bridge::Memory Translation::memory(const MachineMemOperand &MMO) {
  PointerKind Pointer = PointerKind::Unknown;
  uint32_t Number = 0;
  if (const Value *Base = MMO.getValue(); Base && !isa<UndefValue>(Base)) {
    Pointer = PointerKind::Value;
    Number = Values.number(Base);
  } else if (const PseudoSourceValue *Pseudo = MMO.getPseudoValue()) {
    const bool Constant = Pseudo->isConstantPool() || Pseudo->isGOT() || Pseudo->isJumpTable();
    Pointer = Constant ? PointerKind::Constant : PointerKind::Pseudo;
  }
  const LocationSize Size = MMO.getSize();
  const uint32_t Bytes = Size.hasValue() && !Size.isScalable()
                             ? std::min<uint64_t>(Size.getValue().getFixedValue(), NONE)
                             : NONE;
  return {MMO.getOffset(),
          Number,
          Bytes,
          MMO.getAddrSpace(),
          scopeList(MMO.getAAInfo().Scope),
          scopeList(MMO.getAAInfo().NoAlias),
          Pointer,
          MMO.isLoad(),
          MMO.isStore(),
          !MMO.isUnordered(),
          MMO.isInvariant(),
          MMO.isDereferenceable()};
}

uint32_t Translation::scopeList(const MDNode *List) {
  if (!List)
    return NONE;
  auto [Entry, IsNew] = ScopeListNumbers.try_emplace(List, ScopeLists.size());
  if (IsNew) {
    std::vector<size_t> &Members = Scopes.emplace_back();
    for (const MDOperand &Scope : List->operands())
      Members.push_back(reinterpret_cast<size_t>(Scope.get()));
    ScopeLists.push_back(slice(Members));
  }
  return Entry->second;
}

static bool isUsedIn(const Value &V, const Function &F) {
  return any_of(V.users(), [&](const User *U) {
    const auto *I = dyn_cast<Instruction>(U);
    return I ? I->getFunction() == &F : isa<ConstantExpr>(U) && isUsedIn(*U, F);
  });
}

static bool usesDynamicLds(const Function &F) {
  auto IsLocal = [](const Value &V) {
    constexpr unsigned LocalAddressSpace = 3;
    return V.getType()->isPointerTy() && V.getType()->getPointerAddressSpace() == LocalAddressSpace;
  };
  return any_of(F.args(), IsLocal) ||
         any_of(F.getParent()->globals(), [&](const GlobalVariable &Global) {
           return IsLocal(Global) && Global.getValueType()->isEmptyTy() && isUsedIn(Global, F);
         });
}

bridge::Input Translation::input() const {
  const Function &F = MF.getFunction();
  const TargetMachine &TM = MF.getTarget();
  auto OwnOr = [&](StringRef Key, StringRef Default) {
    const Attribute Own = F.getFnAttribute(Key);
    return text(Own.isValid() ? Own.getValueAsString() : Default);
  };
  bridge::Input In{};
  In.triple = text(TM.getTargetTriple().str());
  In.cpu = OwnOr("target-cpu", TM.getTargetCPU());
  In.features = OwnOr("target-features", TM.getTargetFeatureString());
  In.convention = F.getCallingConv();
  In.dynamic_lds = usesDynamicLds(F);
  In.attributes = slice(Attributes);
  In.function_info = text(FunctionInfo);
  In.opcode_names = slice(Opcodes.Names);
  In.class_names = slice(ClassNames.Names);
  In.subreg_names = slice(SubRegs.Names);
  In.physical_names = slice(Physical.Names);
  In.templates = slice(Templates);
  In.scope_lists = slice(ScopeLists);
  In.classes = slice(Classes);
  In.block_ends = slice(BlockEnds);
  In.edges = slice(Edges);
  In.statements = slice(Statements);
  In.operands = slice(Operands);
  In.memory = slice(Memory);
  In.values = slice(Values.Definitions);
  In.value_inputs = slice(Values.Inputs);
  return In;
}

} // namespace wavesched
