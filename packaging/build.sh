#!/bin/bash
# Builds Stib's .deb and .rpm. Needs dpkg-dev, rpm and binutils, and no root.
#   packaging/build.sh [--programs FOLDER] [--revision N] [--out FOLDER] [--quick]
#     --programs  take built programs from there, and do not run cargo build --release
#     --revision  the packages' own revision (default 1)
#     --out       where they go (default target/packages)
#     --quick     compress lightly
#   PACKAGER='Name <address>' names you in them.
set -euo pipefail
umask 022
source=$(cd "$(dirname "$0")/.." && pwd)
programs='' revision=1 out=$source/target/packages
deb_compression=(-Zxz) rpm_compression=w6.xzdio
packager=${PACKAGER:-The Stib contributors <stib@example.invalid>}

usage() { sed -n '2,8s/^# //p' "$0" >&2; exit 2; }
die() { echo "build.sh: $*" >&2; exit 1; }

while [ $# -gt 0 ]; do
    case $1:$(($# > 1)) in
    --programs:1) programs=$2; shift ;;
    --revision:1) revision=$2; shift ;;
    --out:1) out=$2; shift ;;
    --quick:?) deb_compression=(-Zgzip -z1) rpm_compression=w1.gzdio ;;
    *) usage ;;
    esac
    shift
done
[[ $revision =~ ^[0-9]+$ ]] || die "--revision is a number, not $revision"
for tool in dpkg-deb dpkg-shlibdeps rpmbuild strip; do
    command -v $tool >/dev/null || die "$tool is missing. On Debian: apt install dpkg-dev rpm binutils"
done
if [ -z "$programs" ]; then
    cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$source/target"
    programs=$source/target/release
fi
[ -x "$programs/stib" ] || die "$programs has no stib. Name the folder that cargo has built into"
version=$("$programs/stib" --version | cut -d' ' -f2)
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date +%s)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

put() { install -D -m 644 -t "$root/$1" "${@:2}"; }
write() { install -D -m 644 /dev/stdin "$root/$1"; }

# Copies the files that both packages hold into the folder $1.
stage() {
    local root=$1 page file
    install -D -s -t "$root/usr/bin" "$programs"/{stib,stibd,stib-worker,stib-worker-full,stib-spawn}
    install -D "$source/packaging/user-services.sh" "$root/usr/libexec/stib/user-services"
    (
        cd "$source/systemd"
        put usr/lib/systemd/system system/*
        put usr/lib/systemd/user user/*
        for file in sysusers.d/* tmpfiles.d/*; do write "usr/lib/$file" <"$file"; done
        for file in dbus-1/*/*; do write "usr/share/$file" <"$file"; done
    )
    "$programs/stibd" --print-default-config | write etc/stib/stibd.toml
    for page in "$source"/man/*; do
        gzip -9n <"$page" | write "usr/share/man/man${page##*.}/${page##*/}.gz"
    done
    ln -s stibd.8.gz "$root/usr/share/man/man8/stib-spawn.8.gz"
    ln -s stibd.8.gz "$root/usr/share/man/man8/stib-worker.8.gz"
    ln -s stibd.8.gz "$root/usr/share/man/man8/stib-worker-full.8.gz"
    "$programs/stib" completions bash | write usr/share/bash-completion/completions/stib
    "$programs/stib" completions fish | write usr/share/fish/vendor_completions.d/stib.fish
    put usr/share/doc/stib "$source/README.md"
    while IFS= read -r -d '' file; do
        write "usr/share/doc/stib/docs/$file" <"$source/docs/$file"
    done < <(find "$source/docs" -type f ! -name '*.sh' -printf '%P\0')
    # Every other folder here is an agent's integration. Its development files are not packaged.
    while IFS= read -r -d '' file; do
        write "usr/share/stib/$file" <"$source/packaging/$file"
        [ ! -x "$source/packaging/$file" ] || chmod 755 "$root/usr/share/stib/$file"
    done < <(cd "$source/packaging" && find . \( -path ./deb -o -path ./rpm -o -name node_modules \) -prune -o \
        -type f -path './*/*' ! -name check.sh ! -name biome.json ! -name tsconfig.json -printf '%P\0')
}

build_deb() {
    local root=$work/debian/stib here=$source/packaging/deb architecture libraries
    architecture=$(dpkg --print-architecture)
    mkdir -p "$work/debian"
    cp -al "$work/stage" "$root"
    "$programs/stib" completions zsh | write usr/share/zsh/vendor-completions/_stib
    { cat "$here/copyright"; tail -n +5 "$source/LICENSE-MIT" | sed 's/^$/./; s/^/ /'; } |
        write usr/share/doc/stib/copyright
    printf 'stib (%s) unstable; urgency=medium\n\n  * Package Stib %s.\n\n -- %s  %s\n' \
        "$version-$revision" "$version" "$packager" "$(date -R -d "@$SOURCE_DATE_EPOCH")" |
        gzip -9n | write usr/share/doc/stib/changelog.Debian.gz
    write usr/share/lintian/overrides/stib <"$here/lintian-overrides"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$work/md5sums"

    put DEBIAN "$work/md5sums"
    echo /etc/stib/stibd.toml | write DEBIAN/conffiles
    install -t "$root/DEBIAN" "$here"/{postinst,prerm,postrm}
    : >"$work/debian/control"
    libraries=$(cd "$work" && dpkg-shlibdeps -O "$root"/usr/bin/*)
    cat - "$here/control" <<CONTROL | write DEBIAN/control
Package: stib
Version: $version-$revision
Architecture: $architecture
Maintainer: $packager
Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)
Depends: ${libraries#*=}, systemd (>= 252), default-dbus-system-bus | dbus-system-bus
CONTROL
    dpkg-deb --root-owner-group "${deb_compression[@]}" --build "$root" "$work/built" >/dev/null
}

build_rpm() {
    local root=$work/rpm-root
    cp -al "$work/stage" "$root"
    "$programs/stib" completions zsh | write usr/share/zsh/site-functions/_stib
    put usr/share/licenses/stib "$source"/LICENSE-*
    rpmbuild -bb --quiet "$source/packaging/rpm/stib.spec" \
        --define "_topdir $work/rpm" --define "_dbpath $work/rpm/database" --define "_rpmdir $work/built" \
        --define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
        --define "_binary_payload $rpm_compression" --define "packager $packager" \
        --define "stib_root $root" --define "stib_version $version" --define "stib_revision $revision" \
        --define "stib_date $(LC_ALL=C date -u -d "@$SOURCE_DATE_EPOCH" '+%a %b %d %Y')"
}

mkdir -p "$work/built" "$out"
stage "$work/stage"
build_deb
build_rpm
for package in "$work"/built/*; do
    mv "$package" "$out"
    echo "$out/${package##*/}"
done
