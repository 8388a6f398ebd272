"""One kernel's way from LLVM IR to the code that is kept. A helper process runs it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from .. import _native
from . import _backend


@dataclass(frozen=True)
class Result:
    """Assembly and its binary, unless Triton's stand, and the kernel's entries in the summary."""

    code: tuple[str, bytes] | None
    record: dict[str, Any]

    @classmethod
    def failure(cls, reason: str) -> Result:
        figures: dict[str, Any] = {"triton": None, "wavesched": None, "unknown_opcodes": []}
        return cls(None, {"kept": "triton", "reason": reason, "failed": True, **figures})


@dataclass(frozen=True)
class Job:
    """All that the helper needs to know of a compile."""

    kernel: str
    ir: str
    target: _backend.Target
    triton_options: Any
    lds: int | None
    options: dict[str, str]
    #: False leaves the choice to the autotuner.
    compares: bool

    def run(self, plain: Callable[[], str]) -> Result:
        """`plain` waits for Triton's own assembly."""
        target = self.target
        compiler = SimpleNamespace(
            compile=plain,
            to_mir=partial(_backend.to_mir, target, self.ir),
            resume=partial(_backend.to_assembly, target),
        )
        machine = target.gpu, target.features, self.lds
        scheduler = _native.Scheduler(self.options)
        assembly, record = _native.finish(compiler, scheduler, self.kernel, machine, self.compares)
        code = (assembly, _backend.to_binary(self.triton_options, assembly)) if assembly else None
        return Result(code, json.loads(record))
