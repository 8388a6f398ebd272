// A machine function as the plain arrays that the scheduler takes.
#pragma once

#include "bridge.h"
#include "values.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/CodeGen/MachineFunction.h"

#include <deque>
#include <string>
#include <vector>

namespace wavesched {

using Text = bridge::Slice<uint8_t>;

inline Text text(llvm::StringRef String) { return {String.bytes_begin(), String.size()}; }

/// LLVM's own object for each number that the scheduler uses.
struct Numbering {
  std::vector<llvm::MachineBasicBlock *> Blocks;
  std::vector<llvm::MachineInstr *> Insts;
  std::vector<llvm::Register> Regs;
};

class Translation {
public:
  /// The function's own attributes override `Options`.
  Translation(llvm::MachineFunction &MF, std::vector<bridge::Attribute> Options);

  /// Valid for as long as this object.
  bridge::Input input() const;

  Numbering Numbers;

private:
  /// The names that the function uses, so that each is looked up once.
  struct NameTable {
    template <typename Namer> uint32_t index(unsigned Id, Namer Name) {
      auto [Entry, IsNew] = Indices.try_emplace(Id, Names.size());
      if (IsNew)
        Names.push_back(text(Name()));
      return Entry->second;
    }

    llvm::SmallDenseMap<unsigned, uint32_t, 64> Indices;
    std::vector<Text> Names;
  };

  void addSettings();
  void addStatement(const llvm::MachineInstr &MI);
  bridge::Operand operand(const llvm::MachineOperand &MO);
  bridge::Operand registerOperand(const llvm::MachineOperand &MO);
  bridge::Memory memory(const llvm::MachineMemOperand &MMO);
  uint32_t scopeList(const llvm::MDNode *List);

  llvm::MachineFunction &MF;
  const llvm::TargetInstrInfo &TII;
  const llvm::TargetRegisterInfo &TRI;
  std::vector<bridge::Attribute> Attributes;
  std::string FunctionInfo;
  NameTable Opcodes, ClassNames, SubRegs, Physical;
  ValueTable Values;
  llvm::DenseMap<const llvm::MDNode *, uint32_t> ScopeListNumbers;
  std::deque<std::vector<size_t>> Scopes;
  std::vector<bridge::Slice<size_t>> ScopeLists;
  /// By LLVM's index of a virtual register.
  std::vector<uint32_t> RegNumbers;
  std::vector<Text> Templates;
  std::vector<uint32_t> Classes, BlockEnds;
  std::vector<bridge::Edge> Edges;
  std::vector<bridge::Statement> Statements;
  std::vector<bridge::Operand> Operands;
  std::vector<bridge::Memory> Memory;
};

} // namespace wavesched
