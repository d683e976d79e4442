"""A full daemon: each card waits for its start, has an hourly monitor, and watches ten others."""

import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from .machine import HOME, Spread, as_root, peak_resident, timed, until
from .services import HOUR, STIB, Stib, each

WATCHES_A_CARD = 10
SETTLING = 2
"""systemd is still clearing the first runs' scopes away."""


@dataclass
class Fullness:
    empty_list: float
    """The median time of `monitor list` while there is one card, with no waits."""
    bare_list: float
    """The same card's, among all the others."""
    full_list: float
    """That of one of the others, which prints its eleven waits."""
    filling: float
    peak_resident: int
    """The higher of the marks before and after the restart."""
    first_answer: float
    """Of a `monitor list` for which systemd must start the daemon."""
    slowest_answer: float
    """Of those that follow it, while every monitor is due."""
    first_runs: float


def filled(count: int, samples: int) -> Fullness:
    stib, runs = Stib(), HOME / "runs"
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    bare = stib.card()

    def list_once(card: str) -> float:
        return timed(STIB, "monitor", "list", "--card", card)

    def list_often(card: str) -> float:
        return Spread.of([list_once(card) for _ in range(samples)]).median

    def arm(index: int) -> None:
        for step in range(1, WATCHES_A_CARD + 1):
            stib.call("WatchCard", card=cards[index], target=cards[(index + step) % count])

    empty_list = list_often(bare)
    began = time.monotonic()
    cards = each(lambda _: stib.card(prompt="work", at=tomorrow), range(count))
    each(arm, range(count))
    each(lambda card: stib.monitor(card, f"echo >>{runs}", HOUR), cards)
    filling = time.monotonic() - began
    time.sleep(SETTLING)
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
    return Fullness(empty_list, bare_list, full_list, filling, peak, first_answer, max(answers), first_runs)
