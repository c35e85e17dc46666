//! `aegis-enc completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::args::Cli;
use crate::cli::files::print;
use crate::cli::report::{Failure, Status};

pub(crate) fn completions(shell: Shell) -> Result<Status, Failure> {
    // Into memory, because the generator panics on a failed write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "aegis-enc", &mut script);
    print(script).map(|()| Status::Done)
}
