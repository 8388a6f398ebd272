"""The keyword arguments that several functions share."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _native

#: MIR text, or the path of a file of MIR or LLVM IR. A string of one line is a path.
Code = str | os.PathLike[str]
#: Gives a ready instruction its key. The lowest wins, and ties keep the input order.
Heuristic = Callable[[_native.Candidate], float | tuple[float, ...]]


class SchedulerOptions(TypedDict, total=False):
    """How to schedule. Each means what `schedule-region`'s option of that name does."""

    strategy: Literal["auto", "source", "list", "min-reg", "max-occupancy", "ilp"]
    effort: Literal["fast", "default", "max"]
    objective: Literal["throughput", "occupancy"]
    #: The waves on each SIMD to aim at.
    waves: int | None
    #: False is `--no-remat`.
    rematerialize: bool


class SearchOptions(SchedulerOptions, total=False):
    """Those, and a heuristic of your own, whose orders compete with the strategy's."""

    heuristic: Heuristic | None
    #: The heuristic chooses a region's last instruction first.
    bottom_up: bool


class InputOptions(TypedDict, total=False):
    """How to read code, and the part of it to work on."""

    #: The functions' names. By default, all.
    functions: Sequence[str]
    #: The regions' numbers, as `schedule-region regions` lists them. By default, all.
    regions: Sequence[int]
    #: The GPU of functions that name none.
    mcpu: str | None
    mtriple: str | None
    mattr: str | None
    #: The bytes of LDS asked for at launch.
    launch_lds: int | None
    #: The llc that turns LLVM IR into MIR.
    llc: str | os.PathLike[str] | None


class MirOptions(SearchOptions, InputOptions, total=False):
    """All of them."""


def as_text(options: Mapping[str, object]) -> dict[str, str]:
    """`SchedulerOptions` as the library takes them, once it has checked them."""
    text = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in options.items()
        if value is not None
    }
    _native.Scheduler(text)
    return text


def scheduler_for(options: Mapping[str, Any], regions: Sequence[int] = ()) -> _native.Scheduler:
    """The scheduler that `SearchOptions` describe."""
    plain = dict(options)
    function, bottom_up = plain.pop("heuristic", None), plain.pop("bottom_up", False)
    heuristic = None
    if function is not None:
        if not callable(function):
            raise TypeError(f"a heuristic is a function, and {function!r} is not")
        heuristic = (function, getattr(function, "__name__", type(function).__name__), bottom_up)
    return _native.Scheduler(as_text(plain), list(regions) or None, heuristic)


def text_or_path(code: Code) -> str | Path:
    """Tells the two kinds of `Code` apart."""
    return code if isinstance(code, str) and ("\n" in code or not code) else Path(code)
