//! `aegis-enc completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::args::Cli;
use crate::cli::report::Status;
use crate::disk::print;
use crate::failure::Result;

pub(crate) fn completions(shell: Shell) -> Result<Status> {
    // The script goes into memory first, because the generator panics on a failed write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "aegis-enc", &mut script);
    print(script).map(|()| Status::Done)
}
