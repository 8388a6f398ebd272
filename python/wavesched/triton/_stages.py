"""The last two stages of one compile, with our schedule."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from . import _autotune, _helper, _summary
from ._backend import Target, obstacle
from ._job import Job, Result
from ._settings import Settings

Stage = Callable[[str, dict[str, Any]], Any]

_log = logging.getLogger("wavesched")


class Stages:
    """Stands in for Triton's `amdgcn` and `hsaco`, and gives their results wherever ours fail."""

    def __init__(self, settings: Settings, options: Any) -> None:
        self._settings = settings
        self._options = options
        self._hint = _autotune.hint_in(getattr(options, "schedule_hint", ""))
        self._binaries: dict[str, bytes] = {}

    def replace_in(self, stages: dict[str, Stage]) -> None:
        if self._hint == _autotune.TRITON or not (self._hint or self._settings.kernels):
            return
        make_amdgcn, make_hsaco = stages["amdgcn"], stages["hsaco"]
        stages["amdgcn"] = lambda ir, metadata: self._assembly(make_amdgcn, ir, metadata)
        stages["hsaco"] = lambda text, metadata: (
            self._binaries.get(text) or make_hsaco(text, metadata)
        )
        # A failure here comes again in the stage, which reports it.
        with suppress(Exception):
            _helper.warm_up(Target.of(self._options))

    def _assembly(self, make_amdgcn: Stage, ir: str, metadata: dict[str, Any]) -> str:
        plain: Callable[[], str] = cache(lambda: make_amdgcn(ir, metadata))
        found = re.search(r"^define amdgpu_kernel void @(\w+)", ir, re.MULTILINE)
        if not found or not (self._hint or self._settings.selects(found[1])):
            return plain()
        name, lds = found[1], metadata.get("shared")
        try:
            result = self._schedule(name, ir, lds, plain)
        except Exception as error:  # noqa: BLE001 - no fault of ours may break a compile
            # If the fault was Triton's own, this raises it as it would without us.
            plain()
            result = Result.failure(str(error) or repr(error))
        if result.record["failed"]:
            _log.warning("wavesched: `%s` keeps Triton's code: %s", name, result.record["reason"])
        kernel = {"name": name, "gpu": self._options.arch, "lds": lds, "schedule": self._hint}
        metadata[_summary.FIELD] = kernel | result.record
        _summary.note(metadata)
        triton_assembly = plain()
        return self._adopt(*result.code) if result.code else triton_assembly

    def _schedule(self, name: str, ir: str, lds: int | None, plain: Callable[[], str]) -> Result:
        if cause := obstacle():
            return Result.failure(cause)
        options = self._settings.options | _autotune.options_of(self._hint)
        target, compares = Target.of(self._options), self._hint is None
        return _helper.run(Job(name, ir, target, self._options, lds, options, compares), plain)

    def _adopt(self, assembly: str, binary: bytes) -> str:
        from triton import knobs

        if knobs.amd.dump_amdgcn:
            print(f"// wavesched's code, which replaces the above\n{assembly}")
        self._binaries[assembly] = binary
        return assembly
