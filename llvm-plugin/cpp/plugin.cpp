// Registers -misched=wavesched and its options.
#include "apply.h"
#include "translate.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineScheduler.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace wavesched {
namespace {

#if LLVM_VERSION_MAJOR >= 20
using Diagnostic = DiagnosticInfoGeneric;
#else
using Diagnostic = DiagnosticInfoInlineAsm;
#endif

// Each acts as the function attribute of the same name.
cl::opt<std::string> Effort("wavesched-effort", cl::desc("fast, default or max"));
cl::opt<std::string> Objective("wavesched-objective", cl::desc("throughput or occupancy"));
cl::opt<std::string> Strategy("wavesched-strategy",
                              cl::desc("auto, source, list, min-reg, max-occupancy or ilp"));
cl::opt<std::string> Waves("wavesched-waves", cl::desc("A wave count to reach if possible"));
cl::opt<std::string> Rematerialize("wavesched-rematerialize", cl::desc("true or false"));
cl::opt<std::string> LaunchLds("wavesched-launch-lds", cl::desc("Bytes of LDS added at launch"));
cl::opt<bool> Report("wavesched-report", cl::desc("Print each function's forecast"));

std::vector<bridge::Attribute> options() {
  std::vector<bridge::Attribute> Given;
  for (const cl::opt<std::string> *Option :
       {&Effort, &Objective, &Strategy, &Waves, &Rematerialize, &LaunchLds})
    if (Option->getNumOccurrences() != 0)
      Given.push_back({text(Option->ArgStr), text(Option->getValue())});
  if (Report)
    Given.push_back({text(Report.ArgStr), text("")});
  return Given;
}

struct Job {
  MachineSchedContext &Context;
  Translation Code;
};

void applyEdit(void *Opaque, const bridge::Edit *Edit) {
  Job &Work = *static_cast<Job *>(Opaque);
  apply(*Edit, Work.Code.Numbers, *Work.Context.MF, *Work.Context.LIS);
}

void repair(void *Opaque, const bridge::Repairs *Repairs) {
  const Job &Work = *static_cast<Job *>(Opaque);
  apply(*Repairs, Work.Code.Numbers, *Work.Context.MF, *Work.Context.LIS);
}

void tell(void *Opaque, bridge::Severity Severity, Text Message) {
  const Function &F = static_cast<Job *>(Opaque)->Context.MF->getFunction();
  const std::string Line =
      ("wavesched: " + F.getName() + ": " + toStringRef(ArrayRef(Message.data, Message.size)))
          .str();
  if (Severity == bridge::Severity::Report)
    errs() << Line + "\n";
  else
    F.getContext().diagnose(
        Diagnostic(Line, Severity == bridge::Severity::Error ? DS_Error : DS_Warning));
}

/// Leaves each region as it is.
struct Finished : ScheduleDAGInstrs {
  using ScheduleDAGInstrs::ScheduleDAGInstrs;
  void schedule() override {}
};

/// The whole function is scheduled here, before LLVM visits its regions, so that LLVM's own
/// scheduler can still take over.
ScheduleDAGInstrs *createScheduler(MachineSchedContext *Context) {
  if (Context->MF->getTarget().getTargetTriple().isAMDGCN()) {
    Job Work{*Context, Translation(*Context->MF, options())};
    const bridge::Input Input = Work.Code.input();
    const bridge::Host Host{&Work, applyEdit, repair, tell};
    if (bridge::wavesched_schedule(&Input, &Host))
      return new Finished(*Context->MF, Context->MLI);
  }
#if LLVM_VERSION_MAJOR >= 21
  ScheduleDAGInstrs *Own = Context->TM->createMachineScheduler(Context);
  return Own ? Own : createSchedLive(Context);
#else
  ScheduleDAGInstrs *Own = Context->PassConfig->createMachineScheduler(Context);
  return Own ? Own : createGenericSchedLive(Context);
#endif
}

MachineSchedRegistry Registration("wavesched", "Schedule for AMD GPUs by register pressure",
                                  createScheduler);

} // namespace
} // namespace wavesched
