#!/bin/sh
# Installs built programs and their units, and starts the service. Run it again to upgrade.
#   sudo systemd/install.sh system [FOLDER]   for everyone on this machine
#   systemd/install.sh user [FOLDER]          for you alone
# FOLDER holds the programs (default: target/release).
set -eu
units=$(dirname "$0")
scope=${1:-}
built=${2:-$units/../target/release}

install_programs() {
    [ -x "$built/stibd" ] || { echo "$built has no stibd: run cargo build --release first" >&2; exit 1; }
    # A running daemon starts workers meanwhile, so each program comes before the one that runs it.
    install -D -t "$1" "$built/stib-worker-full" "$built/stib-worker" "$built/stib-spawn" "$built/stibd" "$built/stib"
}

case $scope in
system)
    install_programs /usr/local/bin
    install -D -m 644 -t /usr/local/lib/systemd/system "$units"/system/*
    install -D -m 644 -t /usr/local/lib/sysusers.d "$units/sysusers.d/stib.conf"
    install -D -m 644 -t /etc/dbus-1/system.d "$units"/dbus-1/system.d/*
    install -D -m 644 -t /usr/local/share/dbus-1/system-services "$units"/dbus-1/system-services/*
    systemd-sysusers stib.conf
    busctl call org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus ReloadConfig
    systemctl daemon-reload
    systemctl enable stibd.service
    systemctl restart stibd.service
    ;;
user)
    install_programs "$HOME/.local/bin"
    "$HOME/.local/bin/stib" setup service
    ;;
*)
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
    ;;
esac
