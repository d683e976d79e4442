"""Measures Stib beside pueue and systemd timers, and prints a Markdown table.

Each measurement gets a throwaway container with real systemd, where Stib is the system service.
It needs root and micromamba, on Debian. All rows but the soak take about a quarter of an hour.
The exit status is 1 if a target is missed. To try every row briefly:

    benches/run --programs target/debug --samples 10 --window 10 --fraction 0.02 --soak 30
"""

import argparse
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

from .container import versions
from .rows import ROWS, Sizes
from .test_bed import SOURCE_DIR, staged


def positive(typed: str) -> float:
    if not 0 < (number := float(typed)) < float("inf"):
        raise argparse.ArgumentTypeError("give a number above zero")
    return number


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--programs", type=Path, metavar="DIR", help="built programs (default: make a release build)")
    for name, unit, default, meaning in [
        ("samples", "N", 200, "how often a command is timed"),
        ("window", "SECONDS", 40, "how long idleness, monitors and timers are observed"),
        ("fraction", "F", 1, "the share of each row's cards, monitors, watches and timers to make"),
        ("soak", "SECONDS", 3600, "the length of the soak"),
    ]:
        parser.add_argument(
            f"--{name}", type=positive, metavar=unit, default=default, help=f"{meaning} (default: {default})"
        )
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}. The rows are {', '.join(ROWS)}")
    if options.programs and not (options.programs / "stibd").is_file():
        parser.error(f"{options.programs} has no stibd. Build it with cargo, or leave --programs out")
    if os.geteuid() != 0:
        parser.error("the containers need root. Run this with sudo")
    return options


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ", 1)[1] for line in lines if line.startswith("model name")), platform.machine())
    return f"{len(os.sched_getaffinity(0))} cores of {model}, Linux {platform.release()}"


def main() -> int:
    options = read_options()
    # SIGTERM raises an exception, so that the container is taken down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not options.programs:
        subprocess.run(["cargo", "build", "--release"], cwd=SOURCE_DIR, check=True)
    sizes = Sizes(max(round(options.samples), 1), options.window, options.fraction, options.soak)
    all_hold = True
    with staged(options.programs or SOURCE_DIR / "target/release") as bed:
        print(f"{bed.measure(versions)}; {hardware()}; load {os.getloadavg()[0]:.1f} at the start\n")
        print("| Work | Stib | Peer | Target | Holds |\n|---|---|---|---|---|", flush=True)
        for name in options.rows or ROWS:
            began = time.monotonic()
            try:
                lines = ROWS[name](bed, sizes)
            except subprocess.CalledProcessError:
                print(f"| {name} | could not be measured | | | **no** |", flush=True)
                all_hold = False
                continue
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
            for line in lines:
                print(line, flush=True)
                all_hold &= line.holds is not False
    return 0 if all_hold else 1
