"""How long single things take. Stib and its peer take turns, so that both meet the same noise."""

import os
import random
import time

from .machine import Bell, Spread, as_root, finish, run, start, timed, until
from .services import NO_WAKE_LIMIT, PUEUE, STIB, Stib, is_pueue_idle, start_pueue

PUEUE_TICK = 0.3


def listing(samples: int) -> tuple[Spread, Spread]:
    card = Stib().waiting_card()
    start_pueue()
    pairs = [(timed(STIB, "monitor", "list", "--card", card), timed(PUEUE, "status")) for _ in range(samples)]
    return spreads(pairs)


def add_to_start(samples: int) -> tuple[Spread, Spread]:
    stib, bell, phases = Stib(), Bell("started"), random.Random(1)
    card = stib.card()
    start_pueue()

    def to_start(*command: str) -> float:
        began = time.monotonic()
        adding = start(*command, bell.ring())
        started = bell.await_ring()
        finish(adding)
        return started - began

    pairs = []
    for _ in range(samples):
        ours = to_start(STIB, "monitor", "add", "--card", card, "--interval", "45s", "--allow-unsandboxed", "--cmd")
        stib.call("RemoveMonitor", card=card, id=stib.call("ListWaits", card=card)["monitors"][0]["id"])
        # Without this, each add would fall on the same point of pueue's tick.
        time.sleep(phases.uniform(0, PUEUE_TICK))
        pairs.append((ours, to_start(PUEUE, "add", "--")))
        until(is_pueue_idle)
        run(PUEUE, "clean")
    return spreads(pairs)


def stop_to_wake(samples: int) -> tuple[Spread, Spread]:
    """From letting the target's program go, so its exit is part of the time."""
    stib = Stib(NO_WAKE_LIMIT + "delivery.window = '0s'\nwatches.handoff_grace = '0s'")
    waiting, gate, woken = Bell("waiting"), Bell("gate"), Bell("woken")
    target = stib.card(f"cat >/dev/null; {waiting.ring()}; read line <{gate.path}")
    watcher = stib.card(f"{woken.ring()}; cat >/dev/null")

    def rest() -> None:
        until(lambda: stib.call("Status")["agents"] == 0)
        # systemd is still clearing scopes away.
        time.sleep(0.03)

    pairs = []
    for _ in range(samples):
        with as_root():
            theirs = timed("systemd-run", "--quiet", "--scope", "true")
        stib.call("Send", card=target, text="work")
        waiting.await_ring()
        stib.call("WatchCard", card=watcher, target=target)
        time.sleep(0.03)
        began = time.monotonic()
        os.write(gate.pipe, b"\n")
        pairs.append((woken.await_ring() - began, theirs))
        rest()
    return spreads(pairs)


def spreads(pairs: list[tuple[float, float]]) -> tuple[Spread, Spread]:
    ours, theirs = zip(*pairs, strict=True)
    return Spread.of(ours), Spread.of(theirs)
