# packaging/build.sh stages the files, and defines the stib_ macros.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name: stib
Version: %{stib_version}
Release: %{stib_revision}
Summary: Service that keeps coding agents' waits
License: MIT OR Apache-2.0
Group: Development/Tools
Requires: systemd >= 252
Requires: dbus
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Recommends: git
Suggests: gh

%description
A coding agent arms a wait on a command, on another agent or on GitHub
Actions, and ends its turn. Stib keeps the wait through crashes and reboots,
and resumes the same conversation when something happens.

It works with Claude Code, Codex, Pi, any ACP agent and any script, and serves
all of a machine's users, each under their own account.

%install
mkdir -p %{buildroot}
cp -a '%{stib_root}/.' %{buildroot}

%post
systemd-sysusers stib.conf
if [ "$1" -eq 1 ]; then
    systemctl --quiet --no-reload enable stibd.service || :
fi
if [ -d /run/systemd/system ]; then
    systemd-tmpfiles --create stib.conf || :
    # The bus may have read Stib's policy before the account that it names was made.
    busctl call org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus ReloadConfig || :
    systemctl daemon-reload || :
    if [ "$1" -eq 1 ]; then
        systemctl start stibd.service || :
    else
        # The socket stays open and agents go on, so a restart costs no request and no turn.
        systemctl try-restart stibd.service || :
        /usr/libexec/stib/user-services try-restart stibd.service || :
    fi
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --quiet --no-reload disable stibd.service || :
    if [ -d /run/systemd/system ]; then
        systemctl stop stibd.socket stibd.service stib-spawn.socket stib-spawn.service || :
        # Agents outlive the daemon, in this slice.
        systemctl stop stib.slice || :
        systemctl clean --what=runtime stibd.service || :
        /usr/libexec/stib/user-services stop stibd.socket stibd.service stib.slice || :
    fi
fi

%postun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl reset-failed 'stibd.*' 'stib-spawn.*' || :
    systemctl daemon-reload || :
fi

%files
%license /usr/share/licenses/stib
%doc /usr/share/doc/stib
%doc /usr/share/man/man*/*
%dir /etc/stib
%config(noreplace) /etc/stib/stibd.toml
%ghost %dir %attr(0755, root, root) /run/stib
/usr/bin/*
/usr/lib/systemd/*/*
/usr/lib/sysusers.d/*
/usr/lib/tmpfiles.d/*
/usr/libexec/stib
/usr/share/bash-completion/completions/*
/usr/share/dbus-1/*/*
/usr/share/fish/vendor_completions.d/*
/usr/share/stib
/usr/share/zsh/site-functions/*

%changelog
* %{stib_date} %{packager} - %{version}-%{release}
- Package Stib %{version}.
