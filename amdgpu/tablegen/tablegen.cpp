// Prints one of the tables in ../tables from LLVM's public description of the AMDGPU target.
// Each table starts with a comment that explains its columns.
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <map>
#include <set>

using namespace llvm;

namespace {

using Words = std::vector<std::string>;

// LLVM hands out a subtarget only for a function.
class Gpu {
public:
  explicit Gpu(StringRef Name) : Unit("tables", Context) {
    const Triple Hsa("amdgcn-amd-amdhsa");
    std::string Error;
    const Target *Amdgpu = TargetRegistry::lookupTarget(Hsa, Error);
    if (Amdgpu == nullptr)
      reportFatalUsageError(StringRef(Error));
    Machine.reset(Amdgpu->createTargetMachine(Hsa, Name, "", {}, std::nullopt));
    auto *Signature = FunctionType::get(Type::getVoidTy(Context), false);
    Subtarget = Machine->getSubtargetImpl(
        *Function::Create(Signature, Function::ExternalLinkage, "empty", Unit));
  }

  const TargetSubtargetInfo *operator->() const { return Subtarget; }

  // Zero where the cost depends on the operands.
  int latency(const MCInstrDesc &Desc) const {
    const MCSchedModel &Model = Subtarget->getSchedModel();
    const MCSchedClassDesc *Class = Model.getSchedClassDesc(Desc.getSchedClass());
    const bool Fixed = Class->isValid() && !Class->isVariant();
    return Fixed ? MCSchedModel::computeInstrLatency(*Subtarget, *Class) : 0;
  }

private:
  LLVMContext Context;
  Module Unit;
  std::unique_ptr<TargetMachine> Machine;
  const TargetSubtargetInfo *Subtarget;
};

std::string list(const Words &Items) { return Items.empty() ? "-" : join(Items, ","); }

Words properties(const MCInstrDesc &Desc) {
  // The numbered ones are bits of TSFlags, whose names are private to the AMDGPU back end.
  const auto Bit = [&](unsigned Index) { return ((Desc.TSFlags >> Index) & 1U) != 0; };
  const std::pair<const char *, bool> All[] = {
      {"load", Desc.mayLoad()},
      {"store", Desc.mayStore()},
      {"effects", Desc.hasUnmodeledSideEffects()},
      {"trap", Desc.mayRaiseFPException()},
      {"call", Desc.isCall()},
      {"terminator", Desc.isTerminator()},
      {"meta", Desc.isMetaInstruction()},
      {"convergent", Desc.isConvergent()},
      {"generic", Desc.isPreISelOpcode()},
      {"salu", Bit(0)},
      {"valu", Bit(1)},
      {"interp", Bit(13) || Bit(29)},
      {"dpp", Bit(15)},
      {"trans", Bit(16)},
      {"buffer", Bit(17) || Bit(18)},
      {"smem", Bit(19)},
      {"image", Bit(20) || Bit(21) || Bit(22)},
      {"export", Bit(23)},
      {"flat", Bit(24)},
      {"ds", Bit(25)},
      {"ldsdir", Bit(28)},
      {"wqm", Bit(35)},
      {"global", Bit(51)},
      {"mai", Bit(54)},
      {"scratch", Bit(56)},
      {"atomic", Bit(57) || Bit(58)},
      {"wmma", Bit(59) || Bit(63)},
  };
  Words Held;
  for (const auto &[Name, Holds] : All)
    if (Holds)
      Held.emplace_back(Name);
  return Held;
}

std::string opcodeFacts(const MCInstrDesc &Desc, const Gpu &Newest, ArrayRef<const Gpu *> Matrix) {
  const TargetRegisterInfo &Registers = *Newest->getRegisterInfo();
  const auto Names = [&](ArrayRef<MCPhysReg> Implicit) {
    Words Found;
    for (const MCPhysReg Reg : Implicit)
      Found.push_back(StringRef(Registers.getName(Reg)).lower());
    return list(Found);
  };
  const Words Properties = properties(Desc);
  const auto Has = [&](const char *Name) { return is_contained(Properties, Name); };

  Words Tied;
  Words Early;
  Words Widths;
  bool Leading = true;
  size_t Least = Desc.getOpcode() == TargetOpcode::COPY ? 2 : 0;
  for (const auto &[Index, Operand] : enumerate(Desc.operands())) {
    if (const int Def = Desc.getOperandConstraint(Index, MCOI::TIED_TO); Def >= 0)
      Tied.insert(Tied.end(), {itostr(Def), utostr(Index)});
    if (Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0)
      Early.push_back(utostr(Index));
    const int Class = Newest->getInstrInfo()->getOpRegClassID(Operand);
    Least = Class >= 0 ? Index + 1 : Least;
    Leading = Leading && Class >= 0;
    if (Leading)
      Widths.push_back(
          utostr(divideCeil(Registers.getRegSizeInBits(*Registers.getRegClass(Class)), 32)));
  }
  if (!Has("buffer") && !Has("flat") && !Has("ds") && !Has("smem"))
    Widths.resize(std::min<size_t>(Widths.size(), 1));
  if (Has("image"))
    Least = std::min<size_t>(Least, 2);

  Words Passes;
  if (Has("mai") || Has("wmma"))
    for (const Gpu *Model : Matrix)
      Passes.push_back(itostr(Model->latency(Desc)));
  return formatv("{0} {1} {2} {3} {4} {5} {6} {7}", list(Properties), Names(Desc.implicit_uses()),
                 Names(Desc.implicit_defs()), list(Tied), list(Early), list(Widths), list(Passes),
                 Least);
}

void printOpcodes() {
  outs()
      << "# A line of facts, then the opcodes that share them, indented. The facts are:\n"
         "# properties, implicit reads, implicit writes, tied operands, early-clobber operands,\n"
         "# dwords of the leading register operands (of the first alone, unless there is an\n"
         "# offset), matrix latency on gfx908, gfx90a, gfx942, gfx950 and gfx1250, and the\n"
         "# operands up to the last that may be a register (two for images).\n"
         "# IMAGE_X_Vn stands for each IMAGE_X_Vn_Vm... that is not listed itself.\n";
  const Gpu Gfx908("gfx908");
  const Gpu Gfx90a("gfx90a");
  const Gpu Gfx942("gfx942");
  const Gpu Gfx950("gfx950");
  const Gpu Gfx1250("gfx1250");
  const TargetInstrInfo &Info = *Gfx950->getInstrInfo();
  const Regex Encoded("_(gfx[0-9]+[a-z]?|vi|si|ci)(_|$)");
  const Regex ImageFamily("^(IMAGE_.*_V[0-9]+)_V[0-9]");

  std::map<std::string, std::string> FactsOf;
  for (unsigned Opcode = 0; Opcode < Info.getNumOpcodes(); ++Opcode) {
    const MCInstrDesc &Desc = Info.get(Opcode);
    const StringRef Name = Info.getName(Opcode);
    // Final encodings appear only after scheduling, except for those that have no other form.
    const bool Selected = Name.starts_with("IMAGE_") || Name.ends_with("_IMM_ci");
    if (!Desc.isPseudo() && !Selected && Encoded.match(Name))
      continue;
    const std::string Facts =
        opcodeFacts(Desc, Gfx950, {&Gfx908, &Gfx90a, &Gfx942, &Gfx950, &Gfx1250});
    SmallVector<StringRef> Family;
    if (!ImageFamily.match(Name, &Family) ||
        FactsOf.try_emplace(Family[1].str(), Facts).first->second != Facts)
      FactsOf[Name.str()] = Facts;
  }

  std::map<std::string, Words> NamesOf;
  for (const auto &[Name, Facts] : FactsOf)
    NamesOf[Facts].push_back(Name);
  for (const auto &[Facts, Names] : NamesOf) {
    outs() << Facts << '\n';
    for (size_t First = 0; First < Names.size(); First += 6)
      outs() << ' ' << join(ArrayRef(Names).drop_front(First).take_front(6), " ") << '\n';
  }
}

void printSubRegisters() {
  outs() << "# Name, offset in bits, size in bits.\n";
  const Gpu Any("gfx950");
  const TargetRegisterInfo &Info = *Any->getRegisterInfo();
  for (unsigned Index = 1; Index < Info.getNumSubRegIndices(); ++Index)
    outs() << Info.getSubRegIndexName(Index) << ' ' << Info.getSubRegIdxOffset(Index) << ' '
           << Info.getSubRegIdxSize(Index) << '\n';
}

// The shortest start of Items that, repeated, gives all of them.
Words period(Words Items) {
  size_t Length = 1;
  while (!std::equal(Items.begin() + static_cast<ptrdiff_t>(Length), Items.end(), Items.begin()))
    ++Length;
  Items.resize(Length);
  return Items;
}

std::string pieceClasses(const TargetRegisterInfo &Info, const TargetRegisterClass *Class,
                         unsigned Index) {
  const TargetRegisterClass *Given = Info.getSubRegisterClass(Class, Index);
  std::string Tightest = "-";
  // A class has a higher number than its superclasses.
  for (const TargetRegisterClass *Piece : Info.regclasses())
    if (Info.getMatchingSuperRegClass(Class, Piece, Index) == Class)
      Tightest = utostr(Piece->getID());
  return (Given != nullptr ? utostr(Given->getID()) : "-") + "/" + Tightest;
}

Words pieces(const TargetRegisterInfo &Info, const TargetRegisterClass *Class) {
  std::map<unsigned, Words> BySize;
  const unsigned Bits = Info.getRegSizeInBits(*Class);
  for (unsigned Index = 1; Index < Info.getNumSubRegIndices(); ++Index) {
    const unsigned Size = Info.getSubRegIdxSize(Index);
    const unsigned Offset = Info.getSubRegIdxOffset(Index);
    if (Size >= Bits || Offset + Size > Bits)
      continue;
    Words &Row = BySize[Size];
    const unsigned Slot = Offset / std::min(Size, 32U);
    Row.resize(std::max<size_t>(Row.size(), Slot + 1), "-/-");
    Row[Slot] = pieceClasses(Info, Class, Index);
  }
  Words Rows;
  for (const auto &[Size, Row] : BySize)
    Rows.push_back(utostr(Size) + ":" + list(period(Row)));
  return Rows;
}

// Most classes are intersections that LLVM infers from others and that code hardly ever has.
bool hasPieces(const TargetRegisterInfo &Info, const TargetRegisterClass *Class) {
  const StringRef Name = Info.getRegClassName(Class);
  static const Regex Rare("_and_|_with_.*(_with_|Lo128|Lo256|CCR)", Regex::IgnoreCase);
  return Class->isAllocatable() && !Rare.match(Name);
}

void printClasses() {
  outs()
      << "# One register class a line, numbered from 0: name, bits, lanes, TSFlags, weight,\n"
         "# allocation priority, whether allocatable, and the superclasses that LLVM gives to\n"
         "# sub-registers. Then, for each size of sub-register, a repeating list by offset of two\n"
         "# classes: the one that LLVM gives that piece, and the tightest that holds it.\n";
  const Gpu Any("gfx950");
  const TargetRegisterInfo &Info = *Any->getRegisterInfo();
  std::set<const TargetRegisterClass *> Given;
  for (const TargetRegisterClass *Class : Info.regclasses())
    for (unsigned Index = 1; hasPieces(Info, Class) && Index < Info.getNumSubRegIndices(); ++Index)
      Given.insert(Info.getSubRegisterClass(Class, Index));

  for (const TargetRegisterClass *Class : Info.regclasses()) {
    Words Supers;
    for (const unsigned Super : Class->superclasses())
      if (Given.count(Info.getRegClass(Super)) != 0)
        Supers.push_back(utostr(Super));
    outs() << formatv("{0} {1} {2} {3} {4} {5} {6} {7}",
                      StringRef(Info.getRegClassName(Class)).lower(),
                      Info.getRegSizeInBits(*Class).getFixedValue(),
                      popcount(Class->getLaneMask().getAsInteger()), unsigned{Class->TSFlags},
                      Info.getRegClassWeight(Class).RegWeight, unsigned{Class->AllocationPriority},
                      Class->isAllocatable() ? 1 : 0, list(Supers));
    if (hasPieces(Info, Class))
      for (const std::string &Row : pieces(Info, Class))
        outs() << ' ' << Row;
    outs() << '\n';
  }
}

} // namespace

int main(int Count, char **Arguments) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  const std::map<std::string, void (*)()> Tables = {
      {"opcodes", printOpcodes}, {"classes", printClasses}, {"subregs", printSubRegisters}};
  const auto Table = Tables.find(Count == 2 ? Arguments[1] : "");
  if (Table == Tables.end()) {
    errs() << "usage: tablegen opcodes|classes|subregs\n";
    return 2;
  }
  outs() << "# Generated by ../tablegen/regenerate.sh from LLVM " << LLVM_VERSION_MAJOR
         << " (Apache-2.0 WITH LLVM-exception).\n";
  Table->second();
  return 0;
}
