"""What a job costs: the delay from its end to its agent, and the price of keeping its output."""

import os
import random
import time
from dataclasses import dataclass

from .container import HOME, NamedPipe, Percentiles, private_memory, run, timed, until, workers
from .latency import PUEUE_TICK, percentiles_of
from .services import NO_WAKE_LIMIT, PUEUE, Stib, is_pueue_idle, start_pueue

BYTES_PER_LINE = 9
"""What `seq` writes for a number of eight digits."""
FIRST_NUMBER = 10_000_000


@dataclass
class OutputCost:
    as_job: float
    redirected: float
    worker_memory: int


def start_job(stib: Stib, card: str, command: str) -> None:
    stib.arm(card, "job", command=command, allowUnsandboxed=True)


def end_to_wake(samples: int) -> tuple[Percentiles, Percentiles]:
    """Times from releasing a command until its successor starts: the agent, or pueue's dependent task."""
    stib, phases = Stib(NO_WAKE_LIMIT), random.Random(1)
    waiting, gate, woken = NamedPipe("waiting"), NamedPipe("gate"), NamedPipe("woken")
    card = stib.card(f"{woken.write_command()}; cat >/dev/null")
    held = f"{waiting.write_command()}; read line <{gate.path}"
    start_pueue()

    def release() -> float:
        waiting.await_write()
        # Without this, each end would fall on the same point of pueue's tick.
        time.sleep(0.05 + phases.uniform(0, PUEUE_TICK))
        began = time.monotonic()
        os.write(gate.pipe, b"\n")
        return woken.await_write() - began

    pairs = []
    for _ in range(samples):
        start_job(stib, card, held)
        ours = release()
        until(lambda: not workers())
        first = run(PUEUE, "add", "--print-task-id", "--", held)
        run(PUEUE, "add", "--after", first, "--", woken.write_command())
        pairs.append((ours, release()))
        until(is_pueue_idle)
        run(PUEUE, "clean")
    return percentiles_of(pairs)


def output_cost(size: int, samples: int) -> OutputCost:
    """Times a job from the call that starts it until its agent starts, so its worker and its log's joining count."""
    stib, woken, file = Stib(NO_WAKE_LIMIT), NamedPipe("woken"), HOME / "redirected"
    card = stib.card(f"{woken.write_command()}; cat >/dev/null")
    command = f"seq {FIRST_NUMBER} {FIRST_NUMBER + size // BYTES_PER_LINE}"

    def clear() -> None:
        until(lambda: not workers())
        for written in [file, *(HOME / ".local/state/stib/jobs").glob("*")]:
            written.unlink(missing_ok=True)
        os.sync()

    pairs = []
    for _ in range(samples):
        began = time.monotonic()
        start_job(stib, card, command)
        ours = woken.await_write() - began
        clear()
        pairs.append((ours, timed("sh", "-c", f"{command} >{file}")))
        clear()

    # Reading a process's memory slows it, so this run is not timed.
    written = NamedPipe("written")
    start_job(stib, card, f"{command}; {written.write_command()}; sleep 600")
    (worker,), memory = workers(), []
    while not written.read(0.005)[1]:
        memory.append(private_memory(worker))
    as_job, redirected = percentiles_of(pairs)
    return OutputCost(as_job.median, redirected.median, max([*memory, private_memory(worker)]))
