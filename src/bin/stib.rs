fn main() -> std::process::ExitCode {
    stib::cli::main()
}
