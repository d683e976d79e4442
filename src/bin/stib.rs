//! The command line.

fn main() -> std::process::ExitCode {
    stib::cli::main()
}
