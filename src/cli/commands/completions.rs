//! `aegis-enc completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::args::Cli;
use crate::disk::print;
use crate::failure::{Result, Status};

pub(crate) fn completions(shell: Shell) -> Result<Status> {
    // The script goes into memory first, because the generator panics on a failed write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "aegis-enc", &mut script);
    let mut script = String::from_utf8_lossy(&script).into_owned();
    if shell == Shell::Bash {
        // The generator spells the hyphen in our name in two ways, so no command would match.
        script = script.replace("aegis__subcmd__enc", "aegis__enc");
    }
    print(script).map(|()| Status::Done)
}
