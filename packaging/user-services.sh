#!/bin/sh
# For the packages' scripts: runs `systemctl --user "$@"` for each person who runs the packaged user service.
for manager in $(systemctl list-units --state=active --plain --no-legend 'user@*.service' | cut -d' ' -f1); do
    uid=${manager#user@}
    own() { timeout 60 systemctl --user --machine "${uid%.service}@" "$@"; }
    case $(own show --value -p FragmentPath stibd.service) in
    /usr/lib/systemd/user/* | /lib/systemd/user/*) own daemon-reload && own "$@" ;;
    esac
done
