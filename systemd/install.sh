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
    ;;
user)
    folder=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
    install_programs "$HOME/.local/bin"
    install -D -m 644 -t "$folder" "$units"/user/*
    sed -i 's|=stibd --|=%h/.local/bin/stibd --|' "$folder/stibd.service"
    install -D -m 644 -t "${XDG_DATA_HOME:-$HOME/.local/share}/dbus-1/services" "$units"/dbus-1/services/*
    # A standalone daemon holds the state that the service takes over.
    standalone=${XDG_STATE_HOME:-$HOME/.local/state}/stib/stibd.sock
    pid=$(STIB_SOCKET=$standalone "$built/stib" status --json | sed -n 's/.*"pid":\([0-9]*\).*/\1/p')
    if [ -n "$pid" ]; then
        kill "$pid"
        flock "$(dirname "$standalone")/lock" true
    fi
    ;;
*)
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
    ;;
esac
busctl "--$scope" call org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus ReloadConfig
systemctl "--$scope" daemon-reload
systemctl "--$scope" enable stibd.service
systemctl "--$scope" restart stibd.service
