//! The `aegis-enc` program.

fn main() -> std::process::ExitCode {
    aegis_enc::run_program()
}
