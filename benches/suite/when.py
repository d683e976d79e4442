"""What `stib when` costs: thousands of idle file waits, and a burst in a log."""

import os
import subprocess
import time
from dataclasses import dataclass

from .container import (
    APP,
    NamedPipe,
    Percentiles,
    as_root,
    context_switches,
    private_memory,
    timed,
    until,
    workers,
)
from .idle import SETTLE_SECONDS, wake_ups
from .services import NO_WAKE_LIMIT, Stib, in_parallel

WAITS_PER_CARD = 32
PATTERN = "ERROR|FATAL"
ENVIRONMENT = {
    "PATH": "/home/alice/.local/bin:/home/alice/.cargo/bin:/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "XDG_RUNTIME_DIR": "/run/user/1000",
    "SSH_AUTH_SOCK": "/run/user/1000/ssh-agent.socket",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/1000/bus",
}
"""What the daemon stores of an ordinary shell's variables. Each wait has a copy."""


@dataclass
class FileWaits:
    memory_each: float
    """The growth of the daemon's and the watcher's private memory, after arming or after a restart if that is more."""
    wake_ups: int
    """The watcher's, and those of the daemon that are not for its watchdog."""
    arming: float
    recovery: float
    """From starting the daemon until the newest wait's file, which came meanwhile, has woken its agent."""


@dataclass
class Burst:
    search: float
    grep: float
    peak_memory: int


def file_waits(count: int, window: float) -> FileWaits:
    stib, woken = Stib(), NamedPipe("woken")
    cards = in_parallel(lambda _: stib.card(environment=ENVIRONMENT), range(-(-count // WAITS_PER_CARD)))
    last_card = stib.card(f"{woken.write_command()}; cat >/dev/null")

    def memory() -> int:
        return sum(private_memory(pid) for pid in [stib.unit("MainPID"), *workers()])

    def arm(index: int) -> None:
        stib.arm(cards[index // WAITS_PER_CARD], "file", path=f"out/{index // WAITS_PER_CARD}/{index}.done")

    for index in range(len(cards)):
        (APP / f"out/{index}").mkdir(parents=True)
    arm(0)
    before, began = memory(), time.monotonic()
    # One at a time, since the daemon slows a flood of parallel calls for its first seconds, whatever their number.
    for index in range(1, count):
        arm(index)
    arming = time.monotonic() - began
    stib.arm(last_card, "file", path="last", changed=True)
    time.sleep(SETTLE_SECONDS)
    (watcher,), armed_memory = workers(), memory()
    switches = context_switches(watcher)
    _, needless = wake_ups(stib, window)
    needless += context_switches(watcher) - switches

    with as_root():
        subprocess.run(["systemctl", "stop", "stibd.service"], check=True, capture_output=True)
    (APP / "last").touch()
    began = time.monotonic()
    with as_root():
        subprocess.run(["systemctl", "start", "stibd.service"], check=True)
    recovery = woken.await_write() - began
    until(lambda: len(workers()) == 1)
    return FileWaits((max(armed_memory, memory()) - before) / count, needless, arming, recovery)


def burst(size: int, samples: int) -> Burst:
    """Times from a full log appearing at its path until the agent starts for its last line, the only one to match."""
    stib, woken = Stib(NO_WAKE_LIMIT + "delivery.window = '0s'"), NamedPipe("woken")
    card = stib.card(f"{woken.write_command()}; cat >/dev/null")
    full, log = APP / "full", APP / "app.log"
    block = "".join(
        f"2027-01-15T09:00:{n % 60:02}.{n % 997:03}Z INFO GET /api/items/{n * 7919} 200 in {n % 89} ms\n"
        for n in range(10_000)
    )
    with full.open("w") as lines:
        for _ in range(-(-size // len(block))):
            lines.write(block)
        lines.write("2027-01-15T09:01:00.000Z FATAL out of connections\n")
    os.sync()
    searches, greps, memory = [], [], []
    for _ in range(samples):
        stib.arm(card, "log", path=str(log), match=PATTERN)
        (watcher,) = workers()
        began = time.monotonic()
        os.link(full, log)
        while not (answer := woken.read(0.05))[1]:
            memory.append(private_memory(watcher))
        searches.append(answer[0] - began)
        memory.append(private_memory(watcher))
        stib.call("CancelWaits", card=card, all=True)
        until(lambda: not workers())
        log.unlink()
        # With its output at /dev/null, grep stops at the first match. Here that is the last line.
        greps.append(timed("grep", "-E", PATTERN, str(full)))
    return Burst(Percentiles.of(searches).median, Percentiles.of(greps).median, max(memory))
