#!/usr/bin/env python3
"""Measures Actions watches beside `gh run watch`, with real gh against the mock, in real time.

    cargo build --release
    sudo unshare --net benches/actions.py --gh PATH/TO/gh [quota] [log]

`quota` takes ten minutes. The exit status is 1 if a figure misses its goal.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from github_user import REPO, ROOT, Json, Person, argument_parser, person, search_path

MOCK = [sys.executable, str(ROOT / "tests/support/mock_github.py")]
STRETCH = 10
LOG_LINES = 4_200_000
LOG_GOAL_MB = 200
RESIDENT_GOAL_MB = 20


def record_of(user: Person, card: str) -> Json:
    user.stib("wait", card, "--until", "done")
    record: Json = user.stib("actions", "status", "--card", card)["settled"][0]
    return record


def stretched() -> Json:
    """The five-job run, with all of its times multiplied by STRETCH."""
    scenario: Json = json.loads((ROOT / "tests/actions/scenarios/baseline-five-jobs.json").read_text())
    run = scenario["runs"][0]
    for timed in [run, *run["jobs"]]:
        timed["state"] = {str(int(second) * STRETCH): state for second, state in timed["state"].items()}
    return scenario


def with_gh(user: Person) -> None:
    user.run("gh", "run", "watch", "100", "--exit-status", *REPO)


def blocking(user: Person) -> None:
    user.stib("actions", "watch", "--run", "100", "--wait", *REPO)


def on_cards(count: int) -> Callable[[Person], None]:
    def watch(user: Person) -> None:
        with user.daemon():
            cards = [user.card("cat") for _ in range(count)]
            for card in cards:
                user.stib("actions", "watch", "--branch", "main", "--card", card, *REPO)
            assert all(record_of(user, card)["details"]["outcome"] == "success" for card in cards)

    return watch


def quota(path: str) -> bool:
    ways = {"gh run watch": with_gh, "stib --wait": blocking, "1 card": on_cards(1), "10 cards": on_cards(10)}

    def measure(watch: Callable[[Person], None]) -> tuple[int, int]:
        with person(path, stretched(), MOCK) as user:
            watch(user)
            return len(user.requests()), sum(request["counted"] for request in user.requests())

    with ThreadPoolExecutor(len(ways)) as pool:
        costs = list(pool.map(measure, ways.values()))
    for name, (requests, counted) in zip(ways, costs, strict=True):
        print(f"{name:14}{requests:5} requests{counted:5} counted")
    theirs, waiting, one, ten = (counted for _, counted in costs)
    return max(waiting, one) * 20 <= theirs and ten <= one


def children(pid: int) -> list[int]:
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


def peak_megabytes(pid: int) -> float:
    """The kernel's high-water mark of one process's resident memory, last read as it ends."""
    peak = 0
    try:
        while marks := [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "VmHWM" in line]:
            peak = int(marks[0].split()[1])
            time.sleep(0.005)
    except (FileNotFoundError, ProcessLookupError):
        pass
    return peak * 1024 / 1e6


def log(path: str) -> bool:
    state = {"-9": "in_progress", "-1": "failure"}
    job = {"name": "unit", "state": state, "log_filler": LOG_LINES, "log": ["the last word"]}
    watch = ["actions", "watch", "--run", "100", *REPO]
    with person(path, {"runs": [{"id": 100, "state": state, "jobs": [job]}]}, MOCK) as user, user.daemon() as daemon:
        with user.start("stib", "--json", *watch, "--wait") as command:
            results = {"stib --wait": (peak_megabytes(command.pid), json.loads(command.communicate()[0])["data"])}
        card = user.card("cat")
        user.stib(*watch, "--card", card)
        while not (workers := children(daemon)):
            time.sleep(0.005)
        (poller,) = workers
        results["poller"] = (peak_megabytes(poller), record_of(user, card))
        is_met = True
        for name, (resident, record) in results.items():
            failed = record["details"]["failedLogs"][0]
            size = Path(failed["path"]).stat().st_size / 1e6
            print(f"{name:14}{size:5.0f} MB of log{resident:5.1f} MB resident")
            is_met &= size >= LOG_GOAL_MB and 0 < resident < RESIDENT_GOAL_MB and "the last word" in failed["tail"]
        return is_met


def main() -> int:
    parts = {"quota": quota, "log": log}
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", help="default: both")
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error("the parts are quota and log")
    results = [parts[part](search_path(options)) for part in options.parts or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
