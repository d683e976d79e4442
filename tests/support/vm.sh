#!/bin/bash
# Runs a script as root in a virtual machine, for what a container cannot enforce: cgroup limits.
#   vm.sh build            fetches Debian's kernel, and makes a disk of the test bed's bookworm root
#   vm.sh SCRIPT FOLDER    shows FOLDER at /mnt/host, prints what SCRIPT prints, and exits as it does
# QEMU emulates the machine in software, with no network, and never writes to the disk.
set -euo pipefail
dir=${TESTBED_DIR:-/var/tmp/stib-testbed}
work=$(mktemp -d "$dir/vm.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [ "${1:?name a script, or build}" = build ]; then
    if [ ! -e "$dir/vmlinuz" ]; then
        # This kernel has NVMe and ext4 built in, so it needs no initrd.
        kernel=$(apt-cache depends "linux-image-cloud-amd64" | awk '/Depends: linux-image/ { print $2 }')
        (cd "$work" && apt-get -qq -o APT::Sandbox::User=root download "$kernel" &&
            dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot)
        mv "$work"/boot/vmlinuz-* "$dir/vmlinuz"
    fi
    if [ ! -e "$dir/bookworm.img" ]; then
        mkfs.ext4 -q -d "$dir/base-bookworm" "$work/disk" 2G >/dev/null
        mv "$work/disk" "$dir/bookworm.img"
    fi
    exit
fi

cp "$1" "$work/job.sh"
tar -cf "$work/job.tar" -C "$work" job.sh -C "$(realpath "$2")" --transform 's,^\./,mnt/host/,S' ./
# shellcheck disable=SC2016
job='tar -C / -xf /dev/nvme0n2; systemctl start dbus; sh /job.sh >/dev/ttyS1 2>&1; echo exit $$? >/dev/ttyS1'
timeout 600 qemu-system-x86_64 -accel tcg -m 1024 -nic none -display none -no-reboot -snapshot \
    -serial "file:$work/console" -serial "file:$work/output" -device nvme,serial=stib \
    -drive "file=$dir/bookworm.img,format=raw,if=none,id=root" -device nvme-ns,drive=root \
    -drive "file=$work/job.tar,format=raw,if=none,id=job" -device nvme-ns,drive=job \
    -kernel "$dir/vmlinuz" -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off \
        systemd.run=\"sh -c '$job'\" systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force" \
    </dev/null || true
tr -d '\r' <"$work/output" >"$work/text"
sed '${/^exit /d}' "$work/text"
status=$(sed -n '$s/^exit //p' "$work/text")
[ -n "$status" ] || tail -n 30 "$work/console" >&2
exit "${status:-124}"
