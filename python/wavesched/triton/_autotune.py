"""Lets `triton.autotune` choose among schedules.

A configuration names its schedule in Triton's option `schedule_hint`, as in
`wavesched:strategy=ilp`. So it reaches the compile, and is part of each of Triton's cache keys.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from .._options import SchedulerOptions, as_text
from ._settings import Settings

PREFIX = "wavesched:"
#: The hints for Triton's own schedule, and for ours with the options of `enable`.
TRITON, DEFAULT = "off", "on"

SCHEDULES: tuple[SchedulerOptions, ...] = ({}, {"objective": "occupancy"}, {"strategy": "ilp"})


def with_schedules(
    configs: Iterable[Any], schedules: Iterable[SchedulerOptions] = SCHEDULES
) -> list[Any]:
    """Each `triton.Config` once with Triton's own schedule, and once with each of ours.

        @triton.autotune(configs=wavesched.triton.with_schedules(configs), key=["n"])

    Timings then choose, and our model has no say. It needs no `enable`, and changes no other
    kernel's code. On another vendor's GPU the configurations come back as they are.
    This has been tested with a stand-in for the timer, and has not been run on a GPU.

    Args:
        configs: The kernel's configurations. An empty list stands for Triton's default one.
        schedules: Our options for each schedule, on top of those given to `enable`.
    """
    from . import _switch

    hints = [TRITON, *map(_hint_for, schedules)]
    _switch.require_triton()
    import triton

    configs = list(configs) or [triton.Config({})]
    others = (each for name, each in triton.backends.backends.items() if name != "amd")
    if any(backend.driver.is_active() for backend in others):
        return configs
    _switch.turn(_switch.current() or Settings(options={}, kernels=[], skip=[]))
    return [_hinted(config, hint) for config in configs for hint in hints]


def _hint_for(options: Mapping[str, object]) -> str:
    pairs = as_text(options).items()
    return "+".join(f"{name}={value}" for name, value in pairs) or DEFAULT


def _hinted(config: Any, hint: str) -> Any:
    hinted = copy.copy(config)
    hints = filter(None, [config.kwargs.get("schedule_hint"), PREFIX + hint])
    hinted.kwargs = {**config.kwargs, "schedule_hint": ",".join(hints)}
    return hinted


def hint_in(schedule_hint: str) -> str | None:
    """Our part of Triton's option."""
    ours = (hint for hint in schedule_hint.split(",") if hint.startswith(PREFIX))
    return next((hint.removeprefix(PREFIX) for hint in ours), None)


def options_of(hint: str | None) -> dict[str, str]:
    """The options that `hint` sets."""
    pairs = [] if hint in (None, DEFAULT) else str(hint).split("+")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
