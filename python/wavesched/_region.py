"""Straight-line code that is built call by call."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._native import Error
from ._options import SearchOptions, scheduler_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MOST_DWORDS = 32
_MOST_THREADS = 1024
#: Work on one instruction may be quadratic in its operands.
_MOST_OPERANDS = 1024


@dataclass(frozen=True, slots=True)
class Register:
    """A virtual register. `register[0]` and `register[2:4]` name some of its dwords."""

    region: Region = field(repr=False)
    number: int
    dwords: range

    def __getitem__(self, part: int | slice) -> Register:
        chosen = self.dwords[part]
        dwords = range(chosen, chosen + 1) if isinstance(chosen, int) else chosen
        if not dwords or dwords.step != 1:
            raise Error(f"register {self.number}: {part} is not a run of its dwords")
        return replace(self, dwords=dwords)


@dataclass(frozen=True)
class Schedule:
    """A checked order of a region."""

    #: The number of each instruction, once.
    order: list[int]
    #: The most `sgprs`, `vgprs` and `agprs` that are live at once in this order.
    pressure: dict[str, int]
    #: The forecast for the input order: waves, allocated registers, spills and modelled cycles.
    before: dict[str, Any]
    #: The forecast for this order.
    after: dict[str, Any]
    #: Why it won.
    reason: str
    #: What made it: `input`, a built-in step, or your heuristic.
    source: str


class Region:
    """Instructions in a correct order, from which their dependences follow.

    Args:
        gpu: Such as `"gfx942"`.
        work_group_size: The threads of a work-group, which limit a wave's registers.
        lds: A work-group's bytes of LDS, those asked for at launch included.
    """

    def __init__(self, gpu: str, *, work_group_size: int = 256, lds: int = 0) -> None:
        if not 1 <= work_group_size <= _MOST_THREADS:
            raise Error(f"a work-group has 1 to {_MOST_THREADS} threads, not {work_group_size}")
        self._kernel = (gpu, work_group_size, lds)
        self._registers: list[tuple[object, ...]] = []
        self._instructions: list[tuple[object, ...]] = []

    def register(
        self,
        bank: Literal["vgpr", "sgpr", "agpr"] = "vgpr",
        dwords: int = 1,
        *,
        live_in: bool = False,
        live_out: bool = False,
    ) -> Register:
        """A new register.

        Args:
            live_in: It holds a value when the region starts.
            live_out: Code after the region reads it.
        """
        number = len(self._registers)
        if not 1 <= dwords <= _MOST_DWORDS:
            raise Error(f"register {number}: it can have 1 to {_MOST_DWORDS} dwords, not {dwords}")
        self._registers.append((bank, dwords, live_in, live_out))
        return Register(self, number, range(dwords))

    def add(
        self,
        writes: Iterable[Register] = (),
        reads: Iterable[Register] = (),
        *,
        unit: Literal["scalar", "vector", "matrix", "memory", "local"] = "vector",
        issue: int = 4,
        latency: int = 4,
        effect: Literal["load", "store", "barrier", "boundary"] | None = None,
        allocation: int | None = None,
    ) -> int:
        """Appends an instruction, and returns its number.

        Args:
            unit: The part of the machine that it keeps busy.
            issue: The cycles until the same wave may issue again.
            latency: The cycles until its results may be read.
            effect: What orders it besides its registers. A barrier keeps its order with loads,
                stores and barriers. Nothing moves across a boundary.
            allocation: What a load or store stays within. Different numbers never overlap.
        """
        operands = self._operands(writes), self._operands(reads)
        self._instructions.append((*operands, unit, issue, latency, effect, allocation))
        return len(self._instructions) - 1

    def schedule(self, **options: Unpack[SearchOptions]) -> Schedule:
        """The best order that is found. The region stays as it is, to be tried again.

        Raises:
            Error: An instruction is malformed, or reads a register that holds no value.
        """
        parts = self._kernel, self._registers, self._instructions
        return Schedule(**json.loads(_native.schedule_built(scheduler_for(options), *parts)))

    def _operands(self, registers: Iterable[Register]) -> list[tuple[int, int, int]]:
        operands = []
        for each in registers:
            if not isinstance(each, Register) or each.region is not self:
                raise self._mistake(f"{each!r} is not a register of this region")
            operands.append((each.number, each.dwords.start, len(each.dwords)))
        if len(operands) > _MOST_OPERANDS:
            raise self._mistake(f"it can read and write at most {_MOST_OPERANDS} registers each")
        return operands

    def _mistake(self, cause: str) -> Error:
        return Error(f"instruction {len(self._instructions)}: {cause}")
