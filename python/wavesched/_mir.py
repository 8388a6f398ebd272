"""Scheduling MIR, and looking into it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _native
from ._options import Code, InputOptions, MirOptions, scheduler_for, text_or_path
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Scheduled:
    """A checked schedule of a MIR file."""

    #: The new file.
    mir: str = field(repr=False)
    #: For each function, its `name`, `gpu`, the figures `before` and `after`, and the `reason`.
    functions: list[dict[str, Any]]


def schedule(code: Code, **options: Unpack[MirOptions]) -> Scheduled:
    """Schedules MIR text, or a file of MIR or LLVM IR.

    Args:
        options: See `SearchOptions` and `InputOptions`.

    Raises:
        Error: The code cannot be read, or an option is wrong.
    """
    query, scheduler = _prepare(code, options)
    mir, functions = query.schedule(scheduler)
    return Scheduled(mir, json.loads(functions))


def explain(
    code: Code, *, scheduled: bool = False, sgprs: bool = False, **options: Unpack[MirOptions]
) -> list[dict[str, Any]]:
    """What limits each function's waves, and what is live at its peak: `explain --json`.

    Args:
        scheduled: Show the peak of the new order, not that of the input.
        sgprs: Show the peak of SGPRs.
    """
    query, scheduler = _prepare(code, options)
    answer = json.loads(query.explain(scheduler, scheduled, sgprs))
    functions: list[dict[str, Any]] = answer["functions"]
    return functions


def pressure(
    code: Code, *, downward: bool = False, **options: Unpack[InputOptions]
) -> list[dict[str, Any]]:
    """The live registers at each instruction of each function: `pressure --json`.

    Args:
        downward: Count as LLVM's downward tracker does.
    """
    query, scheduler = _prepare(code, options)
    functions: list[dict[str, Any]] = json.loads(query.pressure(scheduler, downward))
    return functions


def report(code: Code, **options: Unpack[MirOptions]) -> Report:
    """The page that plots live registers before and after scheduling. A notebook shows it."""
    query, scheduler = _prepare(code, options)
    return Report(query.report(scheduler))


def _prepare(code: Code, options: Mapping[str, Any]) -> tuple[_native.Query, _native.Scheduler]:
    search = dict(options)
    reading = {name: search.pop(name) for name in InputOptions.__annotations__ if name in search}
    query = _native.Query(text_or_path(code), **reading)
    return query, scheduler_for(search, reading.get("regions", ()))
