"""What the two daemons cost while nothing is due."""

import time
from dataclasses import dataclass

from .machine import context_switches, resident
from .services import Stib, start_pueue

LOOK_EVERY = 0.1
SETTLING = 12
"""Tokio keeps a spare thread for ten seconds."""
NEAR = 0.5


@dataclass
class Idleness:
    resident: int
    wake_ups: int
    """Of all threads, counted as context switches."""


def idle(window: float) -> tuple[Idleness, Idleness, int]:
    """Stib with one hourly monitor, pueue, and how many of Stib's wake-ups were not the watchdog's."""
    stib = Stib()
    stib.waiting_card()
    ours, theirs = stib.unit("MainPID"), start_pueue()
    time.sleep(SETTLING)
    counted, theirs_before = context_switches(ours), context_switches(theirs)
    wake_ups, pings = [], set()
    end = time.monotonic() + window
    while time.monotonic() < end:
        time.sleep(LOOK_EVERY)
        if more := context_switches(ours) - counted:
            counted += more
            wake_ups.append((time.monotonic(), more))
            time.sleep(LOOK_EVERY)
            pings.add(stib.unit("WatchdogTimestampMonotonic") / 1e6)
    return (
        Idleness(resident(ours), sum(count for _, count in wake_ups)),
        Idleness(resident(theirs), context_switches(theirs) - theirs_before),
        sum(count for moment, count in wake_ups if all(abs(moment - ping) > NEAR for ping in pings)),
    )
