import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, final

from typing_extensions import Self

__all__ = [
    "VERSION",
    "Candidate",
    "Error",
    "Pressure",
    "Query",
    "Scheduler",
    "finish",
    "schedule_built",
    "schedule_region",
    "wavesched_cc",
]

VERSION: str

class Error(ValueError):
    """Code or an option that wavesched cannot take. The message names the place and the cause."""

@final
class Pressure:
    """Counts of live registers."""

    @property
    def sgprs(self) -> int: ...
    @property
    def vgprs(self) -> int: ...
    @property
    def agprs(self) -> int: ...

@final
class Candidate:
    """An instruction that could be placed next. It is a copy, which a heuristic may keep."""

    @property
    def instruction(self) -> int: ...
    @property
    def source_rank(self) -> int: ...
    @property
    def unit(self) -> Literal["scalar", "vector", "matrix", "memory", "local"]: ...
    @property
    def latency(self) -> int: ...
    @property
    def stall(self) -> int: ...
    @property
    def critical_path(self) -> int: ...
    @property
    def cycle(self) -> int: ...
    @property
    def pressure(self) -> Pressure: ...
    @property
    def pressure_after(self) -> Pressure: ...
    @property
    def sgpr_budget(self) -> int: ...
    @property
    def vgpr_budget(self) -> int: ...

@final
class Scheduler:
    def __new__(
        cls,
        options: dict[str, str],
        regions: Sequence[int] | None = None,
        heuristic: tuple[Callable[[Candidate], object], str, bool] | None = None,
    ) -> Self: ...

@final
class Query:
    def __new__(
        cls,
        code: str | Path,
        *,
        functions: Sequence[str] = ...,
        regions: Sequence[int] = ...,
        mtriple: str | None = None,
        mcpu: str | None = None,
        mattr: str | None = None,
        launch_lds: int | None = None,
        llc: str | os.PathLike[str] | None = None,
    ) -> Self: ...
    def schedule(self, scheduler: Scheduler) -> tuple[str, str]: ...
    def explain(self, scheduler: Scheduler, scheduled: bool, sgprs: bool) -> str: ...
    def pressure(self, scheduler: Scheduler, downward: bool) -> str: ...
    def report(self, scheduler: Scheduler) -> str: ...

def finish(
    compiler: object,
    scheduler: Scheduler,
    kernel: str,
    target: tuple[str, str, int | None],
    compares: bool,
) -> tuple[str | None, str]: ...
def schedule_built(
    scheduler: Scheduler,
    kernel: tuple[str, int, int],
    registers: Sequence[tuple[object, ...]],
    instructions: Sequence[tuple[object, ...]],
) -> str: ...
def schedule_region(words: Sequence[str]) -> int: ...
def wavesched_cc(words: Sequence[str]) -> int: ...
