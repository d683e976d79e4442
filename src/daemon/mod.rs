//! `stibd`: decides and remembers. It runs nobody's command and reads no agent's output.

mod connection;
mod driver;
pub mod engine;
mod listen;
mod supervisor;

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::api::replies::Mode;
use crate::config::service::ServiceConfig;
use crate::launch::{Launcher, permitted};
use crate::store::Store;
use crate::sys::clock::Clock;
use crate::sys::{self, Context, accounts, paths};
use engine::{AccountCheck, Engine, Surroundings};

/// The exit status for settings or state that a restart cannot mend (`EX_CONFIG`).
const UNUSABLE: u8 = 78;

/// Stib's daemon. systemd or `stib run` starts it for you.
#[derive(Debug, Parser)]
#[command(name = "stibd", version)]
pub struct Options {
    /// Settings [default: /etc/stib/stibd.toml for the system service, else ~/.config/stib/stibd.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the database is [default: /var/lib/stib for the system service, else ~/.local/state/stib]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Where to listen, unless systemd passes a socket [default: stibd.sock in the state folder]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// How agents and monitors are started: by the root spawner, by your own systemd, or as children
    #[arg(long, value_enum, default_value = "standalone")]
    launcher: Mode,
}

pub fn main() -> ExitCode {
    let options = Options::parse();
    sys::log::start("stibd");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    match runtime.and_then(|runtime| runtime.block_on(serve(options))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            let is_unusable = error.kind() == io::ErrorKind::InvalidData;
            ExitCode::from(if is_unusable { UNUSABLE } else { 1 })
        }
    }
}

async fn serve(options: Options) -> io::Result<()> {
    let mode = options.launcher;
    let (config_file, state) = match mode {
        Mode::System => (paths::SYSTEM_CONFIG.into(), paths::SYSTEM_STATE.into()),
        _ => (
            paths::config_folder(&sys::variable).join("stibd.toml"),
            paths::state_folder(),
        ),
    };
    if let Some(named) = &options.config {
        named
            .metadata()
            .context(format_args!("cannot read {}", named.display()))?;
    }
    let config = ServiceConfig::load(&options.config.unwrap_or(config_file))?;

    let state = std::path::absolute(options.state_dir.unwrap_or(state))?;
    let unusable = format!("cannot use the state in {}", state.display());
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&state)
        .context(&unusable)?;
    let store = Store::open(&state).context(&unusable)?;
    let sockets = listen::Sockets::open(
        options.socket.unwrap_or(state.join(paths::SOCKET_FILE)),
        mode,
    )?;

    let clock = Clock::start();
    let surroundings = Surroundings {
        mode,
        user: accounts::current(),
        boot: sys::process::boot_id()?,
        socket: sockets.path.clone(),
        random: getrandom::u64()?,
        name_of: accounts::name,
        uid_of: accounts::named,
        can_run_as: account_check(mode, &config),
    };
    let limits = config.limits();
    let connections = limits.people.connections;
    let engine = Engine::new(store, limits, surroundings, clock.now()).context(&unusable)?;
    tracing::info!("serving {} ({mode})", sockets.path.display());
    driver::drive(engine, clock, sockets, Launcher::new(mode)?, connections).await
}

fn account_check(mode: Mode, config: &ServiceConfig) -> AccountCheck {
    let accounts = config.accounts.clone();
    Box::new(move |uid| match mode {
        Mode::System => permitted::check(uid, &accounts).map(drop),
        _ if uid == accounts::current() => Ok(()),
        _ => Err(
            "this daemon runs agents only as the user who started it. Run stib as that user".into(),
        ),
    })
}
