//! The daemon.

fn main() -> std::process::ExitCode {
    stib::daemon::main()
}
