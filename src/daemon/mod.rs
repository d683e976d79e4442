//! `stibd`, which applies the rules and stores the state. It runs nobody's command and reads no
//! agent's output.

mod accounts;
mod driver;
pub mod engine;
mod inbox;
pub mod server;
mod settings;
mod supervisor;

use std::io;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::api::replies::Mode;
use crate::config::service;
use crate::store::Store;
use crate::sys::clock::Clock;
use crate::sys::{self, Context, descriptors, paths};
use engine::{Engine, MachineInfo};
use server::listen;
use settings::{Settings, SettingsFile};

/// The exit status for settings or state that a restart cannot fix (`EX_CONFIG`).
const EXIT_UNUSABLE: u8 = 78;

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
    /// Only check the settings: those that --config or --launcher names, or else the system's and your own
    #[arg(long)]
    check_config: bool,
    /// Only print a settings file that describes every key, with its default commented out
    #[arg(long, conflicts_with = "check_config")]
    print_default_config: bool,
}

pub fn main() -> ExitCode {
    let options = Options::parse();
    if options.check_config {
        return check_config(options);
    }
    if options.print_default_config {
        anstream::print!("{}", service::default_file());
        return ExitCode::SUCCESS;
    }
    sys::log::start("stibd");
    descriptors::raise_limit();
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::from(if is_permanent(&error) {
                EXIT_UNUSABLE
            } else {
                1
            })
        }
    }
}

fn is_permanent(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

fn check_config(options: Options) -> ExitCode {
    let is_unspecified = options.config.is_none() && options.launcher == Mode::Standalone;
    let system = (is_unspecified && Path::new(paths::SYSTEM_CONFIG).exists())
        .then(|| SettingsFile::new(None, Mode::System));
    let mut status = ExitCode::SUCCESS;
    for source in system
        .into_iter()
        .chain([SettingsFile::new(options.config, options.launcher)])
    {
        match source.check() {
            Ok(findings) => anstream::println!("{findings}"),
            Err(error) => {
                anstream::eprintln!("stibd: {error}");
                status = EXIT_UNUSABLE.into();
            }
        }
    }
    status
}

fn run(options: Options) -> io::Result<()> {
    let (activated, mode) = (descriptors::activated_socket()?, options.launcher);
    let served = sys::runtime()?.block_on(serve(options, activated.as_ref()));
    if let (Some(activated), Err(error)) = (&activated, &served)
        && is_permanent(error)
    {
        listen::refuse_callers(activated, mode, error)?;
    }
    served
}

async fn serve(options: Options, activated: Option<&UnixListener>) -> io::Result<()> {
    let mode = options.launcher;
    let settings = Settings::load(SettingsFile::new(options.config, mode), mode)?;
    let state = match mode {
        Mode::System => paths::SYSTEM_STATE.into(),
        _ => paths::state_folder(),
    };
    let state = std::path::absolute(options.state_dir.unwrap_or(state))?;
    let unusable = format!("cannot use the state in {}", state.display());
    sys::create_private_folder(&state).context(&unusable)?;
    let store = Store::open(&state).context(&unusable)?;
    let sockets = listen::Sockets::open(
        activated,
        options.socket.unwrap_or(state.join(paths::SOCKET_FILE)),
        mode,
    )?;

    let clock = Clock::start();
    let machine = MachineInfo {
        mode,
        user: sys::accounts::current(),
        boot: sys::process::boot_id()?,
        socket: sockets.path.clone(),
        random: getrandom::u64()?,
        name_of: sys::accounts::name,
        uid_of: sys::accounts::named,
        can_run_as: settings.account_check(),
        time_zones: sys::wall_clock::time_zone,
        plan_source: crate::sources::plan,
    };
    let engine = Engine::new(store, settings.limits(), machine, clock.now()).context(&unusable)?;
    tracing::info!("serving {} ({mode})", sockets.path.display());
    driver::drive(engine, clock, sockets, settings).await
}
