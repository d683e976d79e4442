"""What the two daemons cost while nothing is due."""

import time
from dataclasses import dataclass

from .container import context_switches, resident
from .services import Stib, start_pueue

POLL_SECONDS = 0.1
SETTLE_SECONDS = 12
"""The wait before measuring, since Tokio keeps a spare thread for ten seconds."""
PING_MARGIN_SECONDS = 0.5
"""A wake-up this close to a watchdog ping counts as the watchdog's."""


@dataclass
class IdleCost:
    resident: int
    wake_ups: int
    """The context switches of all the daemon's threads."""


def idle(window: float) -> tuple[IdleCost, IdleCost, int]:
    """Returns the cost of Stib with one hourly monitor, pueue's cost, and Stib's wake-ups apart from the watchdog's."""
    stib = Stib()
    stib.waiting_card()
    ours, theirs = stib.unit("MainPID"), start_pueue()
    time.sleep(SETTLE_SECONDS)
    counted, theirs_before = context_switches(ours), context_switches(theirs)
    wake_ups, pings = [], set()
    end = time.monotonic() + window
    while time.monotonic() < end:
        time.sleep(POLL_SECONDS)
        if more := context_switches(ours) - counted:
            counted += more
            wake_ups.append((time.monotonic(), more))
            time.sleep(POLL_SECONDS)
            pings.add(stib.unit("WatchdogTimestampMonotonic") / 1e6)
    return (
        IdleCost(resident(ours), sum(count for _, count in wake_ups)),
        IdleCost(resident(theirs), context_switches(theirs) - theirs_before),
        sum(count for moment, count in wake_ups if all(abs(moment - ping) > PING_MARGIN_SECONDS for ping in pings)),
    )
