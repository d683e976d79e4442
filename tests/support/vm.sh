#!/bin/bash
# A virtual machine, for what a container cannot do: cgroup limits, a clock of its own, a power cut.
#   vm.sh build              fetches Debian's kernel, and makes a disk of the test bed's bookworm root
#   vm.sh SCRIPT FOLDER      shows FOLDER at /mnt/host, prints what SCRIPT prints, and exits as it does
#   vm.sh disks WORK FOLDER  makes disks in WORK that last: a root with FOLDER at /mnt/host, and an empty one
#   vm.sh boot WORK          becomes the machine with those disks, which serves vm_shell.py at WORK/shell.new
# QEMU emulates the machine in software, with no network.
set -euo pipefail
dir=${TESTBED_DIR:-/var/tmp/stib-testbed}

# Sets `qemu` to the command for a machine that logs to $work/console, has the disks $1 and $2, and
# runs the shell code $3 as root.
machine() {
    qemu=(qemu-system-x86_64 -accel tcg -m 1024 -nic none -display none -no-reboot
        -serial "file:$work/console" -device "nvme,serial=stib"
        -drive "file=$1,format=raw,if=none,id=root" -device "nvme-ns,drive=root"
        -drive "file=$2,format=raw,if=none,id=second" -device "nvme-ns,drive=second"
        -kernel "$dir/vmlinuz" -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off \
        systemd.mask=getty.target \
        systemd.run=\"sh -c '$3'\" systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force")
}

case ${1:?name a script, or build, disks or boot} in
disks)
    cp -a "$dir/base-bookworm" "$2/root"
    cp -a "$3" "$2/root/mnt/host"
    mkfs.ext4 -q -d "$2/root" "$2/root.img" 3G >/dev/null
    mkfs.ext4 -q "$2/second.img" 256M >/dev/null
    exec rm -rf "$2/root"
    ;;
boot)
    work=$2
    machine "$work/root.img" "$work/second.img" 'python3 /mnt/host/support/vm_shell.py serve >/dev/ttyS0 2>&1'
    exec "${qemu[@]}" -serial "unix:$work/shell.new,server=on,wait=off" </dev/null
    ;;
esac

work=$(mktemp -d "$dir/vm.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [ "$1" = build ]; then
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
machine "$dir/bookworm.img" "$work/job.tar" "$job"
timeout 600 "${qemu[@]}" -snapshot -serial "file:$work/output" </dev/null || true
tr -d '\r' <"$work/output" >"$work/text"
sed '${/^exit /d}' "$work/text"
status=$(sed -n '$s/^exit //p' "$work/text")
[ -n "$status" ] || tail -n 30 "$work/console" >&2
exit "${status:-124}"
