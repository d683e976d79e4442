//! The root helper that starts workers for the system service.

fn main() -> std::process::ExitCode {
    stib::launch::spawner::main()
}
