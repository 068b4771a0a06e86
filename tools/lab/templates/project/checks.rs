//! Holds the program to its specification. The checks are in `tools/project`.

fn main() -> std::process::ExitCode {
    five_servers_project::test("{package}", env!("CARGO_BIN_EXE_{package}"))
}
