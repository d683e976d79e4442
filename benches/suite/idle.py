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
    theirs_before = context_switches(theirs)
    total, needless = wake_ups(stib, window)
    return (
        IdleCost(resident(ours), total),
        IdleCost(resident(theirs), context_switches(theirs) - theirs_before),
        needless,
    )


def wake_ups(stib: Stib, window: float) -> tuple[int, int]:
    """The daemon's wake-ups in the next `window` seconds: all of them, and those that are not for its watchdog."""
    daemon = stib.unit("MainPID")
    counted, seen, pings = context_switches(daemon), [], set()
    end = time.monotonic() + window
    while time.monotonic() < end:
        time.sleep(POLL_SECONDS)
        if more := context_switches(daemon) - counted:
            counted += more
            seen.append((time.monotonic(), more))
            time.sleep(POLL_SECONDS)
            pings.add(stib.unit("WatchdogTimestampMonotonic") / 1e6)
    return (
        sum(count for _, count in seen),
        sum(count for moment, count in seen if all(abs(moment - ping) > PING_MARGIN_SECONDS for ping in pings)),
    )
