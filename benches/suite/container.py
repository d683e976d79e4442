"""Helpers that run inside the container: running and timing programs, and reading what the kernel counts.

A measurement runs as alice, so that no change of user is part of a timed command.
"""

import math
import os
import pickle
import pwd
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path("/mnt/host/programs")
HOME = Path("/home/alice")
APP = HOME / "app"
WAIT_TIMEOUT = 600


@dataclass
class Percentiles:
    """The median and the 99th percentile of some durations, in seconds."""

    median: float
    p99: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Percentiles":
        return cls(percentile(values, 50), percentile(values, 99))


def percentile(values: Sequence[float], rank: int) -> float:
    """The percentile by nearest rank, so the result is always one of the values."""
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def become(name: str) -> None:
    account = pwd.getpwnam(name)
    os.setresuid(0, 0, 0)
    os.setresgid(account.pw_gid, account.pw_gid, 0)
    os.setresuid(account.pw_uid, account.pw_uid, 0)


@contextmanager
def as_root() -> Iterator[None]:
    become("root")
    try:
        yield
    finally:
        become("alice")


def run(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def run_as_root(*command: str) -> str:
    with as_root():
        return run(*command)


def start(*command: str) -> int:
    """Starts a command with posix_spawn, which adds less of Python's own time to a measurement than `subprocess`."""
    silence = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
    return os.posix_spawnp(command[0], command, {"HOME": str(HOME), "PATH": os.environ["PATH"]}, file_actions=[silence])


def finish(pid: int) -> None:
    if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        raise RuntimeError(f"a timed command ended with status {status}")


def timed(*command: str) -> float:
    began = time.monotonic()
    finish(start(*command))
    return time.monotonic() - began


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


class NamedPipe:
    """Tells when a script reaches a point. A shell writes to it with a built-in, so this starts no process."""

    def __init__(self, name: str) -> None:
        self.path = HOME / name
        os.mkfifo(self.path)
        self.pipe = os.open(self.path, os.O_RDWR)

    def write_command(self, word: object = "") -> str:
        return f"echo {word} >{self.path}"

    def read(self, timeout: float) -> tuple[float, list[str]]:
        """Waits for lines, and returns the time and the lines. There are none if `timeout` ran out."""
        is_readable = select.select([self.pipe], [], [], max(timeout, 0))[0]
        return time.monotonic(), os.read(self.pipe, 1 << 16).decode().splitlines() if is_readable else []

    def await_write(self) -> float:
        moment, words = self.read(WAIT_TIMEOUT)
        if not words:
            raise TimeoutError
        return moment


def field(file: str | Path, name: str) -> int:
    """A number from one of the kernel's tables."""
    rows = (line.split() for line in Path(file).read_text().splitlines())
    return next((int(row[1]) for row in rows if row[0].rstrip(":") == name), 0)


def resident(pid: int) -> int:
    return field(f"/proc/{pid}/status", "VmRSS") * 1024


def peak_resident(pid: int) -> int:
    return field(f"/proc/{pid}/status", "VmHWM") * 1024


def private_memory(pid: int) -> int:
    """The anonymous memory of a process: its heap, its stacks and the pages of its program that it has changed."""
    return field(f"/proc/{pid}/status", "RssAnon") * 1024


def workers() -> list[int]:
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if (process / "comm").read_text().startswith("stib-worker"):
                pids.append(int(process.name))
    return pids


def workers_memory() -> int:
    """The sum of the workers' proportional set sizes, in which a shared page counts once."""
    total = 0
    with as_root():
        for pid in workers():
            with suppress(FileNotFoundError, ProcessLookupError):
                total += field(f"/proc/{pid}/smaps_rollup", "Pss") * 1024
    return total


def context_switches(pid: int) -> int:
    kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    return sum(field(task / "status", kind) for task in Path(f"/proc/{pid}/task").iterdir() for kind in kinds)


def cpu_seconds() -> float:
    """The CPU time of the whole container, without this process's."""
    return field("/sys/fs/cgroup/cpu.stat", "usage_usec") / 1e6 - time.process_time()


def versions() -> str:
    systemd = " ".join(run("systemctl", "--version").split()[:2])
    return ", ".join([*(run(str(PROGRAMS / name), "--version") for name in ("stib", "pueue")), systemd])


def serve() -> None:
    function, arguments, named = pickle.load(sys.stdin.buffer)
    os.setgroups([])
    become("alice")
    APP.mkdir()
    os.chdir(APP)
    os.environ["HOME"] = str(HOME)
    try:
        pickle.dump(function(*arguments, **named), sys.stdout.buffer)
    except Exception:
        print(run_as_root("journalctl", "--no-hostname", "--lines=20"), file=sys.stderr)
        raise


if __name__ == "__main__":
    serve()
