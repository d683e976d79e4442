"""Monitors that flood, for a long time, with agents that keep up, fail or never answer."""

import os
import time
from dataclasses import dataclass

from .container import as_root, percentile, resident, run_as_root, sleep_until, workers_memory
from .services import NO_WAKE_LIMIT, STATE, Stib

READINGS = 120
INTERVAL = 10
FLOODS = [
    # These exceed, in turn, the limits on a run's lines, its bytes, one line, and stderr.
    "head -c 300000 /dev/urandom | base64 -w 40",
    "head -c 3000000 /dev/urandom | base64 -w 4000",
    "head -c 3000000 /dev/urandom | base64 -w 0",
    "head -c 30000000 /dev/urandom >&2; date",
]
AGENTS = ["cat", "cat >/dev/null; exit 1", "exec sleep infinity"]


@dataclass
class Level:
    """The 90th percentile of the readings in the middle third of the time, and in the last."""

    middle: float
    last: float


@dataclass
class SoakResult:
    daemon_memory: Level
    workers_memory: Level
    descriptors: Level
    disk: Level
    follow_ups: int
    """The follow-ups in the last third, which show that the flood went on."""


def soak(seconds: float) -> SoakResult:
    stib, turns = Stib(NO_WAKE_LIMIT), "turns"
    for agent in AGENTS:
        card = stib.card(f"echo >>{turns}; {agent}")
        for flood in FLOODS:
            stib.monitor(card, flood, INTERVAL)
    daemon, began, readings = stib.unit("MainPID"), time.monotonic(), []
    for number in range(1, READINGS + 1):
        sleep_until(began + seconds * number / READINGS)
        with as_root():
            descriptors = len(os.listdir(f"/proc/{daemon}/fd"))
        disk = int(run_as_root("du", "--summarize", "--block-size=1", STATE).split()[0])
        turns_so_far = os.path.getsize(turns) if os.path.exists(turns) else 0
        readings.append((resident(daemon), workers_memory(), descriptors, disk, turns_so_far))
    *columns, counts = zip(*readings, strict=True)
    third = READINGS // 3
    memory, workers, open_files, stored = (
        Level(percentile(column[third:-third], 90), percentile(column[-third:], 90)) for column in columns
    )
    return SoakResult(memory, workers, open_files, stored, counts[-1] - counts[-third])
