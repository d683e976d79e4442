"""Many quiet commands at one interval, spread evenly over it: as monitors, and as systemd timers."""

import time
from dataclasses import dataclass
from pathlib import Path

from .container import (
    NamedPipe,
    Percentiles,
    as_root,
    cpu_seconds,
    run,
    run_as_root,
    sleep_until,
    until,
    workers_memory,
)
from .services import MONITORS_PER_CARD, Stib, in_parallel

INTERVAL = 10
WARM_UP = INTERVAL


@dataclass
class Load:
    cores: float
    """The whole container's CPU time, over the time observed."""
    runs: int
    lateness: Percentiles
    """The time between the starts of two runs, less the interval."""
    journal_lines: int
    workers_memory: int


def monitors(count: int, window: float) -> Load:
    stib, pipe = Stib(), NamedPipe("ran")
    cards = [stib.card() for _ in range(0, count, MONITORS_PER_CARD)]
    began = time.monotonic()

    def add(number: int) -> None:
        sleep_until(began + INTERVAL * number / count)
        stib.monitor(cards[number // MONITORS_PER_CARD], pipe.write_command(number), INTERVAL)

    in_parallel(add, range(count))
    return observe(pipe, window)


def timers(count: int, window: float) -> Load:
    """Measures systemd timers. They run as root, which saves systemd the change of user."""
    pipe, units = NamedPipe("ran"), Path("/run/systemd/system")
    with as_root():
        (units / "bench@.service").write_text(
            f"[Service]\nType=oneshot\nExecStart=sh -c '{pipe.write_command('%i')}'\n"
        )
        for number in range(count):
            first = 1 + round(1000 * INTERVAL * number / count)
            timer = f"[Timer]\nOnActiveSec={first}ms\nOnUnitInactiveSec={INTERVAL}s\nAccuracySec=1ms\n"
            (units / f"bench@{number}.timer").write_text(timer)
        # One job starts them all, so that their offsets count from nearly the same moment.
        wanted = "".join(f"Wants=bench@{number}.timer\n" for number in range(count))
        (units / "bench.target").write_text(f"[Unit]\n{wanted}")
        run("systemctl", "daemon-reload")
        run("systemctl", "start", "bench.target")
    have_run: set[str] = set()

    def have_all_run() -> bool:
        have_run.update(pipe.read(0)[1])
        return len(have_run) == count

    until(have_all_run)
    return observe(pipe, window)


def observe(pipe: NamedPipe, window: float) -> Load:
    last_run: dict[str, float] = {}

    def listen(seconds: float) -> tuple[int, list[float]]:
        runs, delays, end = 0, [], time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            moment, names = pipe.read(left)
            runs += len(names)
            delays += [moment - last_run[name] - INTERVAL for name in names if name in last_run]
            last_run.update(dict.fromkeys(names, moment))
        return runs, delays

    # Discard the lines that are already in the pipe, since their times are unknown.
    while pipe.read(0)[1]:
        pass
    listen(WARM_UP)
    since, cpu_before = time.time(), cpu_seconds()
    runs, delays = listen(window)
    cores, ended = (cpu_seconds() - cpu_before) / window, time.time()
    journal = run_as_root("journalctl", "--quiet", "--output=cat", f"--since=@{since:.6f}", f"--until=@{ended:.6f}")
    return Load(cores, runs, Percentiles.of(delays), len(journal.splitlines()), workers_memory())
