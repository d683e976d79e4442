//! The test bed: a container for one test, with real systemd and the users alice and bob.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::mocks::model::tools;
use crate::support::shell::Shell;
use crate::support::standalone::{programs, settings};

pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
/// Prints `ok` if the system service's database is well-formed. Root runs it.
pub const INTEGRITY: &str =
    "setpriv --reuid stib --regid stib --clear-groups python3 -c \"import sqlite3
print(*sqlite3.connect('/var/lib/stib/stib.db').execute('PRAGMA integrity_check').fetchone())\"";

/// A shell on this machine.
pub fn host() -> Shell {
    Shell {
        prefix: vec!["sh".into(), "-c".into()],
        prelude: String::new(),
    }
}

/// Makes an empty folder under `target`, for files that are built once for all tests.
pub fn scratch(name: &str) -> PathBuf {
    let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"));
    let folder = own.join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// A folder with Stib's programs, stripped. Each test copies them twice, and most of their size is
/// debug information.
pub fn stripped_programs() -> &'static Path {
    static STRIPPED: OnceLock<PathBuf> = OnceLock::new();
    STRIPPED.get_or_init(|| {
        let folder = scratch("programs");
        host().run(&format!(
            "cd '{}' && install -s stib stibd stib-worker stib-worker-full stib-spawn '{}'",
            programs().display(),
            folder.display()
        ));
        folder
    })
}

/// Makes the folder that a container or virtual machine mounts at `/mnt/host`. It holds `programs`,
/// `support`, `systemd` and `bin`.
pub fn mounted_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir_in(tools()).unwrap();
    host().run(&format!(
        "set -e; cd '{}'; chmod 755 .; mkdir bin
        cp -r '{SOURCE_DIR}/tests/support' '{SOURCE_DIR}/systemd' '{}' .
        ln -L ../bin/claude ../gh-new/bin/gh bin; chmod -R a+rX support systemd programs",
        folder.path().display(),
        stripped_programs().display()
    ));
    folder
}

/// A user at a shell in their folder `~/app`, on the machine of the shell `root`.
pub fn shell_of(name: &str, root: &Shell) -> Shell {
    let mut prefix = root.prefix.clone();
    prefix.truncate(prefix.len() - 2);
    let home = format!("/home/{name}");
    let path = format!("PATH={home}/.local/bin:/usr/local/bin:/usr/bin:/bin:/mnt/host/bin");
    let words = [
        "setpriv",
        "--reuid",
        name,
        "--regid",
        name,
        "--init-groups",
        "env",
        &format!("HOME={home}"),
        &path,
        "sh",
        "-c",
    ];
    prefix.extend(words.map(String::from));
    let prelude = "export XDG_RUNTIME_DIR=/run/user/$(id -u); cd ~/app 2>/dev/null || cd".into();
    let person = Shell { prefix, prelude };
    person.run("mkdir -p ~/app; cp \"$SUPPORT/tree.sh\" ~");
    person
}

pub struct TestBed {
    host: Shell,
    pub root: Shell,
    /// The folder on this machine that the container sees at `/mnt/host`.
    pub mounted: PathBuf,
    _folder: tempfile::TempDir,
}

impl TestBed {
    /// Boots a container of the Debian release `suite`. Stib is at `/mnt/host`, but not installed.
    pub fn bare(suite: &str) -> Self {
        static BEDS: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "t{}-{}",
            std::process::id(),
            BEDS.fetch_add(1, Ordering::Relaxed)
        );
        let folder = mounted_folder();
        let mounted = folder.path().to_owned();
        let script = format!("{SOURCE_DIR}/tests/support/testbed.sh");
        let variables = [
            "env".into(),
            format!("NAME={name}"),
            format!("SUITE={suite}"),
            format!("BIND={}", mounted.display()),
        ];
        let shell = |more: &[&str]| Shell {
            prefix: variables
                .iter()
                .cloned()
                .chain(more.iter().map(|word| word.to_string()))
                .collect(),
            prelude: String::new(),
        };
        let host =
            shell(&["sh", "-c"]).with_prelude(&format!("testbed() {{ '{script}' \"$@\"; }}"));
        let bed = Self {
            host,
            root: shell(&[
                &script,
                "exec",
                "env",
                "SUPPORT=/mnt/host/support",
                "sh",
                "-c",
            ]),
            mounted,
            _folder: folder,
        };
        bed.host.run("testbed up");
        bed
    }

    /// Boots a container, and starts the system service in it.
    pub fn with_service(own_settings: &str) -> Self {
        Self::with_service_on("bookworm", own_settings)
    }

    pub fn with_service_on(suite: &str, own_settings: &str) -> Self {
        let bed = Self::bare(suite);
        bed.install_service(own_settings);
        bed
    }

    pub fn install_service(&self, own_settings: &str) {
        self.root
            .write("/etc/stib/stibd.toml", &settings(own_settings));
        self.root
            .run("/mnt/host/systemd/install.sh system /mnt/host/programs");
    }

    pub fn person(&self, name: &str) -> Shell {
        shell_of(name, &self.root)
    }

    /// Gives a user their own systemd and session bus, from now on and at each boot.
    pub fn linger(&self, name: &str) {
        self.root.run(&format!("loginctl enable-linger {name}"));
        self.person(name)
            .until("systemctl --user is-active default.target");
    }

    pub fn reboot(&self) {
        self.host.run("testbed reboot");
    }

    /// Kills every process in the container, and boots it again from the same disk.
    pub fn crash(&self) {
        self.host.run("testbed crash");
    }

    #[track_caller]
    pub fn assert_no_failed_unit(&self) {
        assert_eq!(self.root.run("systemctl --failed --no-legend"), "");
    }

    /// The descriptions of Stib's systemd scopes, sorted, one on each line.
    pub fn scopes(&self) -> String {
        self.root
            .run("systemctl show --value -p Description 'stib-*.scope' | sed '/^$/d' | sort")
    }
}

impl Drop for TestBed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{}",
                self.root.try_run("journalctl -n 60 --no-hostname").out
            );
        }
        self.host.try_run("testbed down");
    }
}
