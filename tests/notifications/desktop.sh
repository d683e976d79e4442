#!/bin/sh
# Runs dunst on a screen and a session bus of their own, until it is killed. Needs root.
# $1 is the folder of unpacked packages. Xvfb looks for its helpers in /usr, so that folder is laid
# over /usr, for these processes alone.
set -eu
if [ $$ != 1 ]; then
    exec unshare --mount --pid --fork --kill-child sh "$0" "$@"
fi
mount -t overlay overlay -o "lowerdir=$1/usr:/usr" /usr
mkdir -p "$XDG_RUNTIME_DIR"
cd "$XDG_RUNTIME_DIR"
mkfifo ready
export DBUS_SESSION_BUS_ADDRESS="unix:path=$PWD/bus"
dbus-daemon --session --address "$DBUS_SESSION_BUS_ADDRESS" --print-address >ready &
read -r _ <ready
Xvfb -displayfd 1 -nolisten tcp -nolisten unix -extension GLX >ready &
read -r display <ready

# dunst's menu of buttons picks the one that is named in ~/button.
cat >dunstrc <<END
[global]
dmenu = grep -F -f $HOME/button
markup = full
END
DISPLAY=:$display exec dunst -config dunstrc -print >"$HOME/shown"
