#!/bin/bash
# Installs the last commit as a stranger would, on Debian 12 and 13: `cargo install --git` with the
# oldest Rust that Cargo.toml states, and then `stib setup service`. Needs root and micromamba, on
# Debian. It makes two release builds, so it is not part of .ci/run.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${STIB_TEST_TOOLS:-/var/tmp/stib-tools}
oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)

tests/real-system.sh --install-only
for suite in bookworm trixie; do
    SUITE=$suite ROOT=$suite-with-gcc EXTRA_PKGS=gcc,libc6-dev tests/support/testbed.sh build
done
micromamba create -q -y -p "$tools/oldest-rust" -c conda-forge "rust=$oldest"
cargo vendor --quiet --locked --respect-source-config "$tools/crates" >/dev/null
exec cargo test --test main install::from_git -- --ignored
