#!/bin/bash
# Cuts the power of a virtual machine 30 times under load, and checks that nothing acknowledged is lost.
# Needs root, on Debian. CUTS=100 sets how often. It is not part of .ci/run.
set -euo pipefail
cd "$(dirname "$0")/.."
tests/real-system.sh --install-only
# The machine is emulated, and too slow for a debug build.
cargo build --release
STIB_TEST_PROGRAMS=$(realpath "${CARGO_TARGET_DIR:-target}/release") exec cargo test --test main faults::power_cuts -- --ignored --nocapture
