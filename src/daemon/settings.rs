//! The daemon's settings: which file has them, and the last good ones.

use std::io;
use std::path::PathBuf;

use tokio::sync::watch;

use super::engine::AccountCheck;
use crate::api::replies::Mode;
use crate::api::workers::Role;
use crate::config::resources::Resources;
use crate::config::service::ServiceConfig;
use crate::launch::permitted;
use crate::model::ids::Uid;
use crate::model::limits::Limits;
use crate::model::wait::exit::ResourceLimits;
use crate::sys::{self, Context, accounts, paths};

const CONTROLLERS: &str = "/sys/fs/cgroup/cgroup.controllers";

#[derive(Debug, Clone)]
pub struct SettingsFile {
    pub file: PathBuf,
    /// A file that was asked for by name has to exist.
    is_named: bool,
}

impl SettingsFile {
    pub fn new(named: Option<PathBuf>, mode: Mode) -> Self {
        let usual = || match mode {
            Mode::System => paths::SYSTEM_CONFIG.into(),
            _ => paths::own_service_config(&sys::variable),
        };
        Self {
            is_named: named.is_some(),
            file: named.unwrap_or_else(usual),
        }
    }

    /// Reads the settings. Every error is `InvalidData`, since a restart would not fix it.
    pub fn read(&self) -> io::Result<ServiceConfig> {
        let found = match self.is_named {
            true => self.file.metadata().map(drop),
            false => Ok(()),
        };
        found
            .context(format_args!("cannot read {}", self.file.display()))
            .and_then(|()| ServiceConfig::load(&self.file))
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    /// The output of `--check-config` for usable settings.
    pub fn check(&self) -> io::Result<String> {
        let (config, file) = (self.read()?, self.file.display());
        let verdict = match self.file.exists() {
            true => format!("{file}: ok"),
            false => format!("{file}: absent, so the defaults apply"),
        };
        let warnings = warnings(&config).map(|warning| format!("\n{file}: warning: {warning}"));
        Ok(verdict + &warnings.collect::<String>())
    }
}

/// Warnings about settings that are valid, but will not do what their writer meant.
fn warnings(config: &ServiceConfig) -> impl Iterator<Item = String> {
    let controllers = std::fs::read_to_string(CONTROLLERS).unwrap_or_default();
    let Resources {
        monitor,
        job,
        agent,
    } = config.resources;
    let limits = [
        (
            "memory",
            "memory",
            monitor.memory.or(job.memory).or(agent.memory),
        ),
        ("tasks", "pids", monitor.tasks.or(job.tasks).or(agent.tasks)),
        ("cpu", "cpu", monitor.cpu.or(job.cpu).or(agent.cpu)),
    ];
    let unenforced = limits
        .into_iter()
        .filter_map(move |(key, controller, limit)| {
            let is_there = controllers
                .split_whitespace()
                .any(|name| name == controller);
            limit.filter(|_| !is_there).map(|_| {
                format!("the {key} limit has no effect: {CONTROLLERS} does not list {controller}")
            })
        });
    let unknown = permitted::unknown_names(&config.accounts).map(|name| {
        format!("[accounts] names {name:?}, which does not exist here. Write a user as \"name\", a group as \"@name\"")
    });
    unenforced.chain(unknown)
}

#[derive(Clone)]
pub struct Settings {
    pub mode: Mode,
    source: SettingsFile,
    current: watch::Sender<ServiceConfig>,
    seen: watch::Receiver<ServiceConfig>,
}

impl Settings {
    pub fn load(source: SettingsFile, mode: Mode) -> io::Result<Self> {
        let (current, seen) = watch::channel(source.read()?);
        let settings = Self {
            mode,
            source,
            current,
            seen,
        };
        settings.warn_of_unused();
        Ok(settings)
    }

    pub fn reload(&self) {
        match self.source.read() {
            Ok(config) => {
                self.current.send_replace(config);
                tracing::info!("reloaded {}", self.source.file.display());
                self.warn_of_unused();
            }
            Err(error) => tracing::error!("keeping the old settings: {error}"),
        }
    }

    fn warn_of_unused(&self) {
        let config = self.current.borrow();
        if self.mode == Mode::Standalone && config.resources != Default::default() {
            tracing::warn!("[resources] has no effect: a standalone daemon makes no scopes");
        }
        warnings(&config).for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Whether there has been a reload since this copy last asked.
    pub fn take_change(&mut self) -> bool {
        self.seen.borrow_and_update().has_changed()
    }

    pub fn limits(&self) -> Limits {
        self.current.borrow().limits()
    }

    pub fn ceilings(&self, role: Role) -> ResourceLimits {
        let resources = &self.current.borrow().resources;
        match role {
            Role::Runner => resources.monitor,
            Role::Job => resources.job,
            Role::Host => resources.agent,
            Role::Relay | Role::Watcher | Role::Poller | Role::OneShot | Role::Listener => {
                ResourceLimits::default()
            }
        }
    }

    /// Whether the admin lets this account use the system service at all.
    pub async fn admit(&self, uid: Uid) -> Result<(), String> {
        if self.mode == Mode::System && accounts::SPARE_UIDS.contains(&uid.0) {
            return Err(format!(
                "Stib keeps the uid {uid} for removed accounts' cards. Ask the admin for another uid"
            ));
        }
        let accounts = self.current.borrow().accounts.clone();
        if self.mode != Mode::System || uid == Uid::ROOT || accounts.only.is_none() {
            return Ok(());
        }
        // On another thread, since groups may be looked up over a network.
        let checked = tokio::task::spawn_blocking(move || permitted::listed(uid, &accounts)).await;
        checked.map_err(|error| error.to_string())?.map(drop)
    }

    pub fn account_check(&self) -> AccountCheck {
        let (mode, accounts) = (self.mode, self.current.borrow().accounts.clone());
        Box::new(move |uid| match mode {
            Mode::System => permitted::check(uid, &accounts).map(drop),
            _ if uid == accounts::current() => Ok(()),
            _ => Err(
                "this daemon runs agents only as the user who started it. Run stib as that user"
                    .into(),
            ),
        })
    }
}
