//! The `aegis-enc` program.

// musl's own allocator gives memory back to the kernel at once, which makes some jobs many times slower.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    aegis_enc::run_program()
}
