fn main() -> std::process::ExitCode {
    stib::launch::spawner::main()
}
