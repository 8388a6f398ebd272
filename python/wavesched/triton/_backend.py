"""All that we know of Triton's AMD backend, in each of its versions.

`to_mir`, `to_assembly` and `to_binary` change LLVM's global options and can abort, so only a
helper process calls them.
"""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    """What Triton tells LLVM about one compile."""

    triple: str
    gpu: str
    features: str
    flags: tuple[str, ...]
    #: LLVM may fuse any multiply and add.
    fuses_floats: bool
    #: From 3.9 on, Triton marks the instructions as fusable instead, and LLVM then fuses others.
    contracts_floats: bool

    @classmethod
    def of(cls, options: Any) -> Target:
        from triton._C.libtriton import amd
        from triton.backends.amd import compiler

        gpu, fuses = options.arch, options.enable_fp_fusion
        if hasattr(compiler, "get_llvm_flags"):  # From 3.9 on.
            flags = tuple(compiler.get_llvm_flags(gpu))
            return cls(amd.get_target_triple(gpu), gpu, "", flags, False, fuses)
        is_expert = getattr(compiler, "is_expert_scheduling_enabled", lambda _: False)  # 3.8
        flags = ("amdgpu-expert-scheduling-mode",) if is_expert(gpu) else ()
        features = "-real-true16" if gpu.startswith("gfx11") else ""
        return cls(amd.TARGET_TRIPLE, gpu, features, flags, fuses, False)

    def arguments(self, *more_flags: str) -> tuple[str, str, str, list[str], bool]:
        """What each of Triton's `translate_` functions takes after its input."""
        return self.triple, self.gpu, self.features, [*self.flags, *more_flags], self.fuses_floats


def environment() -> dict[str, str]:
    """The variables that change Triton's code."""
    from triton._C.libtriton import get_cache_invalidating_env_vars

    return dict(get_cache_invalidating_env_vars())


def obstacle() -> str | None:
    """A setting by which the user has taken code generation in hand."""
    from triton import knobs

    if knobs.amd.swap_mir:
        return "TRITON_SWAP_MIR is set"
    if getattr(knobs.amd, "codegen_path", None):
        return "TRITON_AMD_CODEGEN_PATH is set"
    if os.environ.get("DISABLE_LLVM_OPT", "").lower() not in ("", "0", "false", "off"):
        return "DISABLE_LLVM_OPT is set"
    return None


def prepare() -> None:
    """Imports Triton, which takes longer than a small kernel's compile."""
    from triton._C.libtriton import llvm

    llvm.init_targets()


def to_mir(target: Target, ir: str) -> str:
    """Compiles LLVM IR as far as the machine scheduler."""
    import triton
    from triton._C import libtriton

    if target.contracts_floats:
        ir = re.sub(r"(?m)^ +%\S+ = f(add|sub|mul) ", r"\g<0>contract ", ir)
    library = ctypes.CDLL(libtriton.__file__)
    if not hasattr(library, "LLVMParseCommandLineOptions"):
        return dumped_mir(target, ir)

    def stop_before(name: bytes) -> None:
        words = (ctypes.c_char_p * 2)(b"wavesched", b"-stop-before=" + name)
        library.LLVMParseCommandLineOptions(len(words), words, b"")

    # Neither an object file nor, from 3.8 on, canonical addresses.
    switches = [False] if triton.__version__.startswith("3.7.") else [False, False]
    stop_before(b"machine-scheduler")
    try:
        return str(libtriton.llvm.translate_to_asm(ir, *target.arguments(), *switches))
    finally:
        stop_before(b"")


def dumped_mir(target: Target, ir: str) -> str:
    """`to_mir` for a build that hides LLVM's C interface. Triton's dump drops line information."""
    from triton._C.libtriton import llvm

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_DUMP_MIR"] = folder
        return str(llvm.translate_to_mir(ir, *target.arguments(), "kernel"))


def to_assembly(target: Target, mir: str) -> str:
    """Finishes MIR in its own order, and with the usual scheduling after allocation."""
    from triton._C.libtriton import llvm

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.mir")
        path.write_text(mir, encoding="utf-8")
        arguments = target.arguments("enable-post-misched")
        return str(llvm.translate_mir_to_asm(str(path), *arguments, False))


def to_binary(options: Any, assembly: str) -> bytes:
    """Assembles and links, as Triton's last stage does."""
    from triton.backends.amd.compiler import HIPBackend

    return bytes(HIPBackend.make_hsaco(assembly, {}, options))
