"""The latency of single operations. Stib and its peer take turns, so that noise affects both alike."""

import os
import random
import time

from .container import NamedPipe, Percentiles, as_root, finish, run, start, timed, until
from .services import NO_WAKE_LIMIT, PUEUE, STIB, Stib, is_pueue_idle, start_pueue

PUEUE_TICK = 0.3


def listing(samples: int) -> tuple[Percentiles, Percentiles]:
    card = Stib().waiting_card()
    start_pueue()
    pairs = [(timed(STIB, "monitor", "list", "--card", card), timed(PUEUE, "status")) for _ in range(samples)]
    return percentiles_of(pairs)


def add_to_start(samples: int) -> tuple[Percentiles, Percentiles]:
    stib, pipe, phases = Stib(), NamedPipe("started"), random.Random(1)
    card = stib.card()
    start_pueue()

    def to_start(*command: str) -> float:
        began = time.monotonic()
        adding = start(*command, pipe.write_command())
        started = pipe.await_write()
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
    return percentiles_of(pairs)


def stop_to_wake(samples: int) -> tuple[Percentiles, Percentiles]:
    """Times from releasing the target's agent until the watcher's agent starts, so the target's exit is included."""
    stib = Stib(NO_WAKE_LIMIT + "delivery.window = '0s'\nwatches.handoff_grace = '0s'")
    waiting, gate, woken = NamedPipe("waiting"), NamedPipe("gate"), NamedPipe("woken")
    target = stib.card(f"cat >/dev/null; {waiting.write_command()}; read line <{gate.path}")
    watcher = stib.card(f"{woken.write_command()}; cat >/dev/null")

    def rest() -> None:
        until(lambda: stib.call("Status")["agents"] == 0)
        # systemd is still clearing scopes away.
        time.sleep(0.03)

    pairs = []
    for _ in range(samples):
        with as_root():
            theirs = timed("systemd-run", "--quiet", "--scope", "true")
        stib.call("Send", card=target, text="work")
        waiting.await_write()
        stib.call("WatchCard", card=watcher, target=target)
        time.sleep(0.03)
        began = time.monotonic()
        os.write(gate.pipe, b"\n")
        pairs.append((woken.await_write() - began, theirs))
        rest()
    return percentiles_of(pairs)


def percentiles_of(pairs: list[tuple[float, float]]) -> tuple[Percentiles, Percentiles]:
    ours, theirs = zip(*pairs, strict=True)
    return Percentiles.of(ours), Percentiles.of(theirs)
