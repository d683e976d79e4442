fn main() -> std::process::ExitCode {
    stib::worker::main()
}
