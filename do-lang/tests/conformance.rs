use std::process::ExitCode;

fn main() -> ExitCode {
    conformance::main(env!("CARGO_BIN_EXE_do"), "dol")
}
