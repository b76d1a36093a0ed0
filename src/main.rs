fn main() -> std::process::ExitCode {
    repro::main()
}
