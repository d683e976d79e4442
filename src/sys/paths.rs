//! Where Stib's sockets, state and settings are.

mod recreate;

use std::io;
use std::path::{Path, PathBuf};

use super::{accounts, variable};
pub use recreate::recreate_folder;

pub const SYSTEM_SOCKET: &str = "/run/stib/stibd.sock";
/// This folder exists from the system service's first start until the service is removed, or the
/// machine reboots.
pub const SYSTEM_WORKERS: &str = "/run/stib/workers";
pub const SPAWNER_SOCKET: &str = "/run/stib/spawn.sock";
pub const SYSTEM_STATE: &str = "/var/lib/stib";
pub const SYSTEM_CONFIG: &str = "/etc/stib/stibd.toml";

pub const SOCKET_FILE: &str = "stibd.sock";
pub const DATABASE_FILE: &str = "stib.db";
/// The daemon that uses a state folder has this file in it open, and locked.
pub const LOCK_FILE: &str = "lock";
/// Records how much the database must hold, so that lost state is noticed.
pub const ACKNOWLEDGED_FILE: &str = "acknowledged";
/// Exists in the state folder while the daemon holds waits, so the CLI need not ask it.
pub const HOLDS_WAITS_FILE: &str = "holds-waits";

/// Looks variables up: this process's own, or those that a worker is about to give its command.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One of the XDG base folders.
pub struct BaseFolder {
    pub variable: &'static str,
    /// Its place in the home folder, when the variable is not set.
    under_home: &'static str,
}

pub const CONFIG_HOME: BaseFolder = BaseFolder {
    variable: "XDG_CONFIG_HOME",
    under_home: ".config",
};
pub const DATA_HOME: BaseFolder = BaseFolder {
    variable: "XDG_DATA_HOME",
    under_home: ".local/share",
};
pub const STATE_HOME: BaseFolder = BaseFolder {
    variable: "XDG_STATE_HOME",
    under_home: ".local/state",
};

impl BaseFolder {
    pub fn path(&self, lookup: Lookup) -> PathBuf {
        named_or_at_home(lookup, self.variable, self.under_home)
    }

    pub fn stib_folder(&self, lookup: Lookup) -> PathBuf {
        self.path(lookup).join("stib")
    }
}

/// The absolute path in the variable `name`, or else `under_home` in the home folder.
pub fn named_or_at_home(lookup: Lookup, name: &str, under_home: &str) -> PathBuf {
    let given = lookup(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let home =
        || lookup("HOME").or_else(|| accounts::basic_variables(accounts::current()).remove("HOME"));
    given.unwrap_or_else(|| Path::new(&home().unwrap_or_else(|| "/".into())).join(under_home))
}

pub fn config_folder(lookup: Lookup) -> PathBuf {
    CONFIG_HOME.stib_folder(lookup)
}

/// The settings of a person's own daemon.
pub fn own_service_config(lookup: Lookup) -> PathBuf {
    config_folder(lookup).join("stibd.toml")
}

pub fn state_folder() -> PathBuf {
    state_folder_of(&variable)
}

pub fn state_folder_of(lookup: Lookup) -> PathBuf {
    STATE_HOME.stib_folder(lookup)
}

pub fn data_folder() -> PathBuf {
    DATA_HOME.stib_folder(&variable)
}

pub fn standalone_socket() -> PathBuf {
    state_folder().join(SOCKET_FILE)
}

pub fn user_service_socket() -> PathBuf {
    let runtime = variable("XDG_RUNTIME_DIR");
    let runtime = runtime.unwrap_or_else(|| format!("/run/user/{}", accounts::current()));
    Path::new(&runtime).join("stib").join(SOCKET_FILE)
}

/// Where workers call the daemon that serves `socket`.
pub fn workers_socket(socket: &Path) -> PathBuf {
    // The socket has its own folder, so that the system daemon needs no right to the folder above.
    socket
        .with_file_name("workers")
        .join(socket.file_name().unwrap_or_default())
}

/// One of Stib's other programs, which are installed beside this one.
pub fn sibling(program: &str) -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(program))
}

/// The first executable file called `program` in the folders of `path`.
pub fn find_program(program: &str, path: &str) -> Option<PathBuf> {
    let is_executable = |file: &PathBuf| {
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(is_executable);
    }
    std::env::split_paths(path)
        .map(|folder| folder.join(program))
        .find(is_executable)
}
