#!/usr/bin/env python3
"""Measures `stib inbox` as a whole process, with more and more finished cards that have worktrees.

    cargo build --release
    benches/inbox.py [--programs FOLDER] [--files 200] [--cards 20 100 200]

Each card has a commit. Every second one also has an uncommitted edit and a new file. The exit status is 1 if the
median misses the goal, which is 5 ms a card, or if a card's lines are counted wrongly.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from pathlib import Path

from github_user import ROOT, Person, scratch_home

GOAL_MS_PER_CARD = 5.0
COMMIT = "seq 10 >>src/0 && git commit -qam Work"
LEAVE_UNCOMMITTED = " && seq 3 >>src/1 && seq 2 >new"
IN_PROJECT = ["env", "--chdir", "app"]


def add_card(user: Person, number: int) -> None:
    work = COMMIT + LEAVE_UNCOMMITTED * (number % 2)
    user.run(*IN_PROJECT, "stib", "run", f"Task {number}", "--worktree", "--agent", "command", "--", "sh", "-c", work)
    user.run("stib", "wait", str(number), "--until", "done")


def is_counted_rightly(user: Person, cards: int) -> bool:
    added = {card["id"]: card["lines"] and card["lines"]["added"] for card in user.stib("inbox")["finished"]}
    return added == {number: 10 + 5 * (number % 2) for number in range(1, cards + 1)}


def milliseconds(user: Person) -> float:
    started = time.perf_counter()
    user.run(*IN_PROJECT, "stib", "inbox")
    return (time.perf_counter() - started) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=Path, default=ROOT / "target/release", help="where stib is built")
    parser.add_argument("--files", type=int, default=200, help="how many files the repository has")
    parser.add_argument("--cards", type=int, nargs="+", default=[20, 100, 200], help="the numbers of cards to try")
    parser.add_argument("--runs", type=int, default=20, help="how often to run it for each number")
    options = parser.parse_args()
    files = {f"app/src/{number}": f"{number}\n" * 100 for number in range(max(options.files, 2))}
    files[".gitconfig"] = "[user]\nname = test\nemail = test@example.org\n"
    made, has_missed = 0, False
    with scratch_home(f"{options.programs.absolute()}:/usr/bin:/bin", files) as user, user.daemon():
        user.run(*IN_PROJECT, "sh", "-c", "git init -q && git add . && git commit -qm First")
        print("| Cards | Median | Slowest | Median for each card |\n|---|---|---|---|")
        for cards in sorted(options.cards):
            for number in range(made + 1, cards + 1):
                add_card(user, number)
            made = cards
            if not is_counted_rightly(user, cards):
                sys.exit(f"the inbox has wrong line counts for {cards} cards")
            taken = [milliseconds(user) for _ in range(options.runs)]
            median = statistics.median(taken)
            print(f"| {cards} | {median:.0f} ms | {max(taken):.0f} ms | {median / cards:.1f} ms |", flush=True)
            has_missed |= median > cards * GOAL_MS_PER_CARD
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
