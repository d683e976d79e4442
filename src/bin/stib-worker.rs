//! The small worker program, for runners and hosts.

fn main() -> std::process::ExitCode {
    stib::worker::main()
}
