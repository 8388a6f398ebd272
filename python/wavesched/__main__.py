"""`python -m wavesched` is `schedule-region`."""

import sys

from ._commands import schedule_region

sys.argv[0] = "schedule-region"
sys.exit(schedule_region())
