"""An instruction scheduler for AMD GPUs.

`wavesched.triton` schedules Triton's kernels. The rest is for experiments, on MIR or on a `Region`
of your own. Other Python threads run while a call works.
"""

from ._compare import compare
from ._mir import Scheduled, explain, pressure, report, schedule
from ._native import VERSION as __version__
from ._native import Candidate, Error, Pressure
from ._options import Heuristic, InputOptions, SchedulerOptions, SearchOptions
from ._region import Region, Register, Schedule
from ._report import Report

__all__ = [
    "Candidate",
    "Error",
    "Heuristic",
    "InputOptions",
    "Pressure",
    "Region",
    "Register",
    "Report",
    "Schedule",
    "Scheduled",
    "SchedulerOptions",
    "SearchOptions",
    "__version__",
    "compare",
    "explain",
    "pressure",
    "report",
    "schedule",
]
