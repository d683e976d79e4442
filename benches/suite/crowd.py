"""Times a quiet card's calls under heavy loads on Stib, and with the same programs running outside Stib."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from .container import APP, Percentiles, as_root, become, run_as_root, until
from .services import MONITORS_PER_CARD, SOCKET, STIB, Stib, in_parallel

PROGRAMS = 10
INTERVAL = 10
WARM_UP = 3
PAUSE = 0.05
CALLERS = ("alice", "bob")
REPORT = """echo '{"background": {"subagents": %d}}' | stib report >/dev/null"""
REPORTS = f"while :; do {REPORT % 1}; {REPORT % 0}; done"
LONG_LINES = "head -c 780000 /dev/zero | base64 -w 16000"
SLOW_PATTERN = "[a-z][ -~]{10000}[^ -~]"
CALL_LOOP = """
import socket, sys
daemon = socket.socket(socket.AF_UNIX)
if sys.argv[1]:
    daemon.connect(sys.argv[1])
else:
    import subprocess
    daemon, peer = socket.socketpair()
    subprocess.Popen("cat", stdin=peer, stdout=peer)
while True:
    daemon.sendall(b'{"method": "org.stib.Stib1.ListCards"}\\0')
    while not daemon.recv(1 << 20).endswith(b"\\0"):
        pass
"""


@dataclass
class Load:
    start: Callable[[Stib], None]
    """Starts the load under Stib. It runs until the container ends."""
    baseline: str
    """A script that is as busy as one of the load's programs, and does not use Stib."""
    is_running: Callable[[Stib], bool]


def agents(script: str, baseline: str = "") -> Load:
    def start(stib: Stib) -> None:
        for _ in range(PROGRAMS):
            stib.card(script, prompt="go")

    return Load(start, baseline or f"{script} | cat", lambda stib: stib.call("Status")["agents"] == PROGRAMS)


def await_monitors(stib: Stib, card: str, count: int) -> None:
    until(lambda: len(stib.call("ListWaits", card=card)["monitors"]) == count)


def monitors(command: str, reader: str = "cat", **options: object) -> Load:
    def start(stib: Stib) -> None:
        spec = {"command": command, "intervalMs": INTERVAL * 1000, "directory": str(APP), "allowUnsandboxed": True}
        for _ in range(PROGRAMS):
            card = stib.card()
            for armed in range(MONITORS_PER_CARD):
                # The reply would wait for the first run, so this looks for the monitor instead.
                with socket.socket(socket.AF_UNIX) as daemon:
                    daemon.connect(SOCKET)
                    parameters = {"card": card, "monitor": spec | options}
                    request = {"method": "org.stib.Stib1.AddMonitor", "parameters": parameters}
                    daemon.sendall(json.dumps(request).encode() + b"\0")
                    await_monitors(stib, card, armed + 1)

    runs = f"for run in $(seq {MONITORS_PER_CARD}); do {command} | {reader}; done"
    baseline = f"while :; do {runs}; sleep {INTERVAL}; done"
    return Load(start, baseline, lambda stib: stib.call("Status")["monitors"] > PROGRAMS * MONITORS_PER_CARD)


def callers(script: str, baseline: str) -> Load:
    loops: list[subprocess.Popen[bytes]] = []

    def start(stib: Stib) -> None:
        in_parallel(lambda _: stib.card(), range(200))
        loops.extend(spawn(script))

    return Load(start, baseline, lambda _: all(loop.poll() is None for loop in loops))


def call_loop(socket_path: str) -> str:
    return f"exec {sys.executable} -c \"$CALL_LOOP\" '{socket_path}'"


LOADS = {
    "ten agents print short lines": agents("yes"),
    "ten agents print huge lines": agents("base64 -w 8000000 /dev/zero"),
    "ten agents compute and print": agents(
        "awk 'BEGIN { for (;;) { for (i = 0; i < 3000; i++); print i; fflush() } }'"
    ),
    "ten agents report state changes": agents(REPORTS, REPORTS.replace("stib report", "stib --version")),
    "80 monitors print 5,000 lines": monitors("seq $$ $(($$ + 4999))"),
    "80 monitors print 1 MiB": monitors(LONG_LINES, onChange=True),
    "80 monitors match a slow pattern": monitors(
        f"{LONG_LINES} | tr A a", f"LC_ALL=C grep -E '{SLOW_PATTERN}'", match=SLOW_PATTERN
    ),
    "80 monitors hang": monitors("sleep 600"),
    "ten connections list 200 cards": callers(call_loop(SOCKET), call_loop("")),
    "ten loops run `stib cards list`": callers(
        f"while :; do {STIB} cards list; done", f"while :; do {STIB} --version; done"
    ),
}


def spawn(script: str) -> list[subprocess.Popen[bytes]]:
    """Starts PROGRAMS copies of `script`, each in its own process group and with none of this process's pipes."""
    variables, nowhere = os.environ | {"CALL_LOOP": CALL_LOOP}, subprocess.DEVNULL
    return [
        subprocess.Popen(
            ["sh", "-c", script], stdin=nowhere, stdout=nowhere, stderr=nowhere, env=variables, start_new_session=True
        )
        for _ in range(PROGRAMS)
    ]


def time_calls(stib: Stib, cards: dict[str, str], samples: int) -> dict[str, Percentiles]:
    """Times each caller's ListWaits. Each call opens a new connection, as `stib` does."""
    time.sleep(WARM_UP)
    times: dict[str, list[float]] = {caller: [] for caller in cards}
    phases = random.Random(1)
    for _ in range(samples):
        for caller, card in cards.items():
            become(caller)
            time.sleep(phases.uniform(0, PAUSE))
            stib.disconnect()
            began = time.monotonic()
            stib.call("ListWaits", card=card)
            times[caller].append(time.monotonic() - began)
    become("alice")
    stib.disconnect()
    return {caller: Percentiles.of(values) for caller, values in times.items()}


def beside(name: str, samples: int) -> tuple[dict[str, Percentiles], dict[str, Percentiles]]:
    """The call times of each of CALLERS under alice's load `name`, and under its baseline."""
    stib, load, cards = Stib(), LOADS[name], {}
    stib.card()
    run_as_root(STIB, "projects", "add-member", "bob", "--project", "APP")
    for caller in CALLERS:
        become(caller)
        stib.disconnect()
        cards[caller] = stib.waiting_card()
    become("alice")

    baselines = spawn(load.baseline)
    theirs = time_calls(stib, cards, samples)
    with as_root():
        for baseline in baselines:
            os.killpg(baseline.pid, signal.SIGKILL)
            baseline.wait()
    load.start(stib)
    ours = time_calls(stib, cards, samples)
    if not load.is_running(stib):
        raise RuntimeError(f"the load ended before the calls did: {name}")
    return ours, theirs
