//! The worker program for the roles that need TLS, D-Bus, WebSockets or GitHub.

fn main() -> std::process::ExitCode {
    stib::worker::full_main(stib::doctor::probe::examine)
}
