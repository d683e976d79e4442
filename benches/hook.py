#!/usr/bin/env python3
"""Measures `stib hook` as a whole process, from its start to its exit, beside `true`.

    cargo build --release
    benches/hook.py [PATH/TO/stib]

The exit status is 1 if a median misses the goal.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 500
GOAL_MS = 5.0
EVENTS: dict[str, dict[str, object]] = {
    "SessionStart": {"source": "startup", "cwd": "/"},
    "UserPromptSubmit": {"prompt": "p" * 1000, "permission_mode": "default"},
    "PostToolBatch": {"tool_calls": [{"tool_response": "r" * 30_000}]},
    "Stop": {"last_assistant_message": "m" * 4000, "background_tasks": []},
}


def milliseconds(command: list[str], given: bytes, home: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, input=given, env={"HOME": home}, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - started) * 1000


def main() -> int:
    built = Path(__file__).resolve().parent.parent / "target/release/stib"
    hook = [sys.argv[1] if len(sys.argv) > 1 else str(built), "hook", "claude"]
    times: dict[str, list[float]] = {name: [] for name in [*EVENTS, "true"]}
    with tempfile.TemporaryDirectory() as home:
        for _ in range(RUNS):
            for name, fields in EVENTS.items():
                given = json.dumps({"hook_event_name": name, "session_id": "bench", **fields})
                times[name].append(milliseconds(hook, given.encode(), home))
            times["true"].append(milliseconds(["/bin/true"], b"", home))
    print("| Process | Median | 95th percentile |\n|---|---|---|")
    for name, taken in times.items():
        high = statistics.quantiles(taken, n=20)[-1]
        print(f"| `{name}` | {statistics.median(taken):.1f} ms | {high:.1f} ms |")
    return int(any(statistics.median(taken) >= GOAL_MS for taken in times.values()))


sys.exit(main())
