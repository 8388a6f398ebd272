// Stops a program that holds another LLVM than the one whose headers built the plug-in.
//
// The build makes every reference to LLVM weak. Otherwise the loader would refuse the plug-in for
// some missing symbol before this could say why.
#include "bridge.h"

#include "llvm/Config/llvm-config.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

[[noreturn]] void stop() {
  (void)std::fputs("; build it again with LLVM_CONFIG set to that toolchain's llvm-config\n",
                   stderr);
  std::_Exit(1);
}

/// Its priority makes it run before the constructors that register options with LLVM.
[[gnu::constructor(101)]] void checkHost() {
  using GetVersion = void (*)(unsigned *, unsigned *, unsigned *);
  unsigned Major = LLVM_VERSION_MAJOR, Minor = 0, Patch = 0;
  if (void *Found = dlsym(RTLD_DEFAULT, "LLVMGetVersion"))
    reinterpret_cast<GetVersion>(Found)(&Major, &Minor, &Patch);
  if (Major != LLVM_VERSION_MAJOR) {
    (void)std::fprintf(stderr,
                       "error: wavesched: this plug-in was built for LLVM %d, and is loaded into "
                       "LLVM %u.%u.%u",
                       LLVM_VERSION_MAJOR, Major, Minor, Patch);
    stop();
  }
  // Each name ends in a zero, and an empty one ends the list.
  const auto *Name = reinterpret_cast<const char *>(wavesched::bridge::wavesched_imports());
  for (; *Name != '\0'; Name += std::strlen(Name) + 1)
    if (!dlsym(RTLD_DEFAULT, Name)) {
      (void)std::fprintf(stderr,
                         "error: wavesched: this plug-in was built for another build of LLVM %d, "
                         "and this program lacks %s",
                         LLVM_VERSION_MAJOR, Name);
      stop();
    }
}

} // namespace
