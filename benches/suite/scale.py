"""A daemon with many cards: each card waits for its start, has an hourly monitor, and watches ten others."""

import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from .container import HOME, Percentiles, as_root, peak_resident, timed, until
from .services import HOUR, STIB, Stib, in_parallel

WATCHES_PER_CARD = 10
SETTLE_SECONDS = 2
"""The wait before measuring, while systemd removes the first runs' scopes."""


@dataclass
class ScaleResult:
    empty_list: float
    """The median time of `monitor list` while there is one card, with no waits."""
    bare_list: float
    """The same card's median once all the other cards exist."""
    full_list: float
    """The median for one of the other cards, which has eleven waits."""
    filling: float
    peak_resident: int
    """The daemon's peak resident memory, before or after the restart."""
    first_answer: float
    """The time of a `monitor list` for which systemd must start the daemon."""
    slowest_answer: float
    """The longest time of the later lists, while every monitor is due."""
    first_runs: float


def filled(count: int, samples: int) -> ScaleResult:
    stib, runs = Stib(), HOME / "runs"
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    bare = stib.card()

    def list_once(card: str) -> float:
        return timed(STIB, "monitor", "list", "--card", card)

    def list_often(card: str) -> float:
        return Percentiles.of([list_once(card) for _ in range(samples)]).median

    def arm(index: int) -> None:
        for step in range(1, WATCHES_PER_CARD + 1):
            stib.call("WatchCard", card=cards[index], target=cards[(index + step) % count])

    empty_list = list_often(bare)
    began = time.monotonic()
    cards = in_parallel(lambda _: stib.card(prompt="work", at=tomorrow), range(count))
    in_parallel(arm, range(count))
    in_parallel(lambda card: stib.monitor(card, f"echo >>{runs}", HOUR), cards)
    filling = time.monotonic() - began
    time.sleep(SETTLE_SECONDS)
    bare_list, full_list = list_often(bare), list_often(cards[0])
    peak = peak_resident(stib.unit("MainPID"))

    with as_root():
        subprocess.run(["systemctl", "stop", "stibd.service"], check=True, capture_output=True)
    runs.write_text("")
    began = time.monotonic()
    first_answer, answers = list_once(cards[0]), []

    def have_all_run() -> bool:
        answers.append(list_once(cards[0]))
        time.sleep(0.1)
        return runs.stat().st_size == count

    until(have_all_run)
    first_runs = time.monotonic() - began
    peak = max(peak, peak_resident(stib.unit("MainPID")))
    return ScaleResult(empty_list, bare_list, full_list, filling, peak, first_answer, max(answers), first_runs)
