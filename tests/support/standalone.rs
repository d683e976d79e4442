//! A standalone daemon of a test's own, with a scratch home and a project folder in it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use stib::model::ids::ProcessId;
use stib::sys::process;

use crate::support::shell::Shell;

/// Settings with short intervals, so that tests need not wait for the defaults.
const SHORT_INTERVALS: &str = "
monitors.min_interval = '20ms'
watches.handoff_grace = '10ms'
delivery.window = '20ms'
delivery.retry_pause = '20ms'
";

/// The folder of Stib's programs: `STIB_TEST_PROGRAMS`, or else where cargo has built them.
pub fn programs() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let built = Path::new(env!("CARGO_BIN_EXE_stib")).parent().unwrap();
        std::env::var_os("STIB_TEST_PROGRAMS").map_or(built.into(), PathBuf::from)
    });
    &FOLDER
}

/// The text of a `stibd.toml`: [`SHORT_INTERVALS`], with the test's `own` settings replacing them
/// key by key.
pub fn settings(own: &str) -> String {
    let is_replaced = |line: &&str| {
        line.split_once(" = ")
            .is_some_and(|(key, _)| own.contains(key))
    };
    SHORT_INTERVALS
        .lines()
        .filter(|line| !is_replaced(line))
        .chain([own])
        .collect::<Vec<_>>()
        .join("\n")
}

pub struct Standalone {
    shell: Shell,
    daemon: Option<Child>,
    pub home: PathBuf,
    _folder: tempfile::TempDir,
}

impl Standalone {
    pub fn new() -> Self {
        Self::with("")
    }

    pub fn with(own_settings: &str) -> Self {
        Self::in_folder(&std::env::temp_dir(), own_settings)
    }

    /// Starts the daemon with its home in a new folder under `parent`.
    pub fn in_folder(parent: &Path, own_settings: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let home = folder.path().canonicalize().unwrap();
        std::fs::create_dir(home.join("app")).unwrap();
        let prefix = [
            "env".into(),
            "-i".into(),
            format!("HOME={}", home.display()),
            format!("PATH={}:/usr/bin:/bin", programs().display()),
            // No notification may reach the desktop of whoever runs the tests.
            format!("XDG_RUNTIME_DIR={}/run", home.display()),
            format!("STIB_SOCKET={}/state/stibd.sock", home.display()),
            format!("SUPPORT={}/tests/support", env!("CARGO_MANIFEST_DIR")),
            "sh".into(),
            "-c".into(),
        ];
        let shell = Shell {
            prefix: prefix.into(),
            prelude: "cd ~/app 2>/dev/null || cd".into(),
        };
        shell.write("~/.config/stib/stibd.toml", &settings(own_settings));
        shell.run("cp \"$SUPPORT/tree.sh\" ~");
        let mut standalone = Self {
            shell,
            daemon: None,
            home,
            _folder: folder,
        };
        standalone.start_daemon();
        standalone
    }

    /// Starts the daemon, and does not wait until it answers.
    pub fn spawn_daemon(&mut self) {
        let script =
            "exec env -i HOME=\"$HOME\" \"$(command -v stibd)\" --state-dir ~/state 2>>~/stibd.log";
        self.daemon = Some(self.shell.command(script).spawn().unwrap());
    }

    pub fn start_daemon(&mut self) {
        self.spawn_daemon();
        self.shell
            .until("stib status || { cat ~/stibd.log; false; }");
    }

    pub fn end_daemon(&mut self, signal: Signal) {
        if let Some(mut daemon) = self.daemon.take() {
            kill_process(Pid::from_child(&daemon), signal).unwrap();
            daemon.wait().unwrap();
        }
    }

    pub fn crash_and_restart(&mut self) {
        self.end_daemon(Signal::KILL);
        self.start_daemon();
    }

    /// A line of the daemon's `/proc/PID/status`, as a number.
    pub fn daemon_status_field(&self, name: &str) -> u64 {
        let pid = self.daemon.as_ref().unwrap().id();
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap();
        line.trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .unwrap()
    }
}

impl Deref for Standalone {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

/// Stops only the daemon. Agents' hosts end by themselves once the home folder is gone.
impl Drop for Standalone {
    fn drop(&mut self) {
        self.end_daemon(Signal::TERM);
        if std::thread::panicking() {
            eprintln!("{}", self.shell.try_run("tail -n 40 ~/stibd.log").out);
        }
    }
}

/// The processes of one test, which are known by its scratch home in their environment.
pub fn processes_with_home(home: &Path) -> Vec<ProcessId> {
    let has_home = |id: &ProcessId| {
        let variables = process::variables(id.pid).unwrap_or_default();
        variables
            .get("HOME")
            .is_some_and(|own| home == Path::new(own))
    };
    process::all()
        .map(|stat| stat.id)
        .filter(has_home)
        .collect()
}
