#!/bin/bash
# Installs and runs the suites that need real systemd, real agents or real gh. Needs root, on Debian.
# Arguments go to `cargo test`, as in: tests/real-system.sh system::
# With --install-only, it installs the tools and builds the container roots, and runs no test.
# OLD_SYSTEMD=1 adds the test on Debian 11, whose root takes another minute to build.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(iproute2 mmdebstrap systemd-container tmux bubblewrap socat openssh-client
    binutils dpkg-dev rpm lintian rpmlint qemu-system-x86 e2fsprogs logrotate python3-venv)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get -qq update
    apt-get -qq -o DPkg::Lock::Timeout=600 install -y --no-install-recommends --no-upgrade "${packages[@]}"
fi
tests/support/install-tools.sh
for suite in bookworm trixie; do
    SUITE=$suite EXTRA_PKGS=python3,python3-jeepney,rpm tests/support/testbed.sh build
done
tests/support/vm.sh build
# These have commands of their own: tests/power-cuts.sh and tests/install-from-git.sh.
export SKIPPED="--skip power_cuts --skip install::from_git"
if [ -n "${OLD_SYSTEMD:-}" ]; then
    SUITE=bullseye tests/support/testbed.sh build
else
    SKIPPED+=" --skip on_systemd_247"
fi
[ "${1:-}" != --install-only ] || exit 0

# Many tests spend their time waiting, so one test for each core would leave the cores idle.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) + 2))}
if [ $# -eq 0 ]; then set -- --tests; else set -- --test main "$@"; fi
tests/support/build-released.sh
cargo test --no-run "$@"
# The tests get only loopback, so that no agent or gh can reach a real service.
# shellcheck disable=SC2016
exec unshare --net sh -c 'ip link set lo up && exec cargo test --offline --no-fail-fast "$@" -- --ignored $SKIPPED' sh "$@"
