#!/usr/bin/env python3
"""Measures a card's watch of a pull request that lives eight hours, beside `gh pr checks --watch`.

    cargo build --release && sudo tests/real-system.sh --install-only
    sudo unshare --net benches/pull_requests.py --gh PATH/TO/gh [--speed 16]

It takes eight hours divided by --speed, which divides Stib's default times too. gh always runs in real time, for
ten minutes. The exit status is 1 if a figure misses its goal.
"""

from __future__ import annotations

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from github_user import REPO, ROOT, Json, argument_parser, person, search_path

SCENARIO: Json = json.loads((ROOT / "tests/pull_requests/scenarios/eight-hours.json").read_text())
GRAPHQL = Path(os.environ.get("STIB_TEST_TOOLS", "/var/tmp/stib-tools")) / "graphql"
POINTS_AN_HOUR = 5000
GOAL_PERCENT = 2
LIFE_SECONDS = 8 * 3600
CHECK_SECONDS = 600
DEFAULT_SECONDS = {
    "pr.toml": {
        "busy_interval": 15,
        "idle_interval": 60,
        "quiet_interval": 300,
        "quiet_after": 3600,
        "gather_failures": 120,
        "missing_check_after": 600,
    },
    "stibd.toml": {"delivery.window": 10},
}
# The start of the one notice that each wake should bring.
THINGS_TO_DO = ["1 check failed", "reviewer-1 requested changes", "reviewer-1 approved", "It is ready", "It was merged"]


@dataclass
class Cost:
    requests: list[Json]
    seconds: int

    def percent(self) -> float:
        return 100 * self.points() / (POINTS_AN_HOUR * self.seconds / 3600)

    def points(self) -> int:
        return sum(request.get("cost", 0) for request in self.requests)

    def __str__(self) -> str:
        rest = sum(request["counted"] for request in self.requests)
        return (
            f"{self.points():4} points in {self.seconds // 60:3} min, {self.percent():5.2f} % of the quota, {rest} REST"
        )


def mock(*options: str) -> list[str]:
    schema = GRAPHQL / "node_modules/@octokit/graphql-schema/schema.json"
    script = ROOT / "tests/support/mock_pulls.py"
    return [str(GRAPHQL / "bin/python"), "-B", str(script), "--schema", str(schema), *options]


def with_stib(path: str, speed: float) -> tuple[list[Json], list[list[str]]]:
    """The mock's log, and the notices of each wake."""
    with person(path, SCENARIO, mock("--speed", str(speed))) as user:
        for file, defaults in DEFAULT_SECONDS.items():
            times = (f"{name} = '{round(1000 * seconds / speed)}ms'\n" for name, seconds in defaults.items())
            (user.home / ".config/stib" / file).write_text("".join(times))
        with user.daemon():
            card = user.card("sh", "-c", "cat >>heard; printf '\\0' >>heard")
            user.stib("pr", "watch", "7", "--card", card, *REPO)
            user.stib("wait", card, "--until", "done")
        wakes = (user.home / "heard").read_text().split("\0")[:-1]
        return user.requests(), [[line[2:] for line in wake.splitlines() if line.startswith("! ")] for wake in wakes]


def with_gh(path: str, start: int) -> tuple[list[Json], int, int]:
    """The mock's log, gh's exit status and the bytes that it printed, for the push at second `start`."""
    with person(path, SCENARIO, mock("--at", str(start))) as user:
        with user.start("gh", "pr", "checks", "7", "--watch", *REPO) as gh:
            printed = gh.communicate()[0]
        return user.requests(), gh.returncode, len(printed)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--speed", type=float, default=1, help="scenario seconds for each real one")
    options = parser.parse_args()
    path, starts = search_path(options), [push.get("at", 0) for push in SCENARIO["pushes"]]
    with ThreadPoolExecutor(len(starts)) as pool:
        started = pool.map(lambda start: with_gh(path, start), starts)
        requests, wakes = with_stib(path, options.speed)
        theirs = list(started)

    whole, checking = Cost(requests, LIFE_SECONDS), len(starts) * CHECK_SECONDS
    while_checking = [each for each in requests if any(0 <= each["t"] - start <= CHECK_SECONDS for start in starts)]
    print(f"stib, in all             {whole}")
    print(f"stib, while checks run   {Cost(while_checking, checking)}")
    print(f"gh pr checks --watch     {Cost([each for log, _, _ in theirs for each in log], checking)}")
    print("gh's exit statuses:", *(status for _, status, _ in theirs), "and bytes:", sum(size for _, _, size in theirs))
    print(f"stib's {len(wakes)} wakes:", *(" + ".join(notices) for notices in wakes), sep="\n  ")
    is_exact = len(wakes) == len(THINGS_TO_DO) and all(
        len(notices) == 1 and notices[0].startswith(thing) for notices, thing in zip(wakes, THINGS_TO_DO, strict=True)
    )
    return 0 if is_exact and whole.percent() < GOAL_PERCENT else 1


if __name__ == "__main__":
    sys.exit(main())
