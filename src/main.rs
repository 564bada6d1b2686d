//! The `ganger` command.

/// SQLite apart, a row's work is mostly small allocations, many of them freed on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ganger::cli::main()
}
