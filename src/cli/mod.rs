//! The program: parse, run, report. Only this module knows options, messages and the terminal.

mod archive_detector;
mod archives;
mod args;
mod commands;
mod context;
mod decryption;
mod editor;
mod exec;
mod habits;
mod histories;
mod messages;
mod plugin;
mod reporter;
mod secrets;

use std::process::ExitCode;

use crate::failure::{Failure, Result, Status};
use crate::name::Name;
use crate::os;
use args::{Cli, Command};
use context::Context;
use messages::{Console, Verbosity};

pub(crate) fn main() -> ExitCode {
    os::prepare_process();
    let mut cli = match args::parse() {
        Ok(cli) => cli,
        Err(status) => return status.into(),
    };
    let verbosity = match (cli.quiet, cli.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    };
    let console = Console::new(verbosity, cli.strict, cli.progress);
    let result = run(&mut cli, &console);
    console.finish();
    match result {
        Ok(Status::Done) if console.is_strict && console.has_warned() => {
            console.fail(&Failure::Warned)
        }
        Ok(status) => status,
        Err(failure) => console.fail(&failure),
    }
    .into()
}

fn run(cli: &mut Cli, console: &Console) -> Result<Status, Failure> {
    cli.check()?;
    if cli.command.program().is_empty() {
        os::disable_core_dumps();
    }
    let default = secrets::apply_defaults(&mut cli.command)?;
    let status = dispatch(&cli.command, &Context::new(console, cli.backend)?)?;
    if let Some(default) = default.filter(|_| status == Status::Done && console.is_interactive) {
        console.say(format_args!(
            "the keys are those of {}, from {}",
            Name::of(&default.path),
            default.variable
        ));
    }
    Ok(status)
}

fn dispatch(command: &Command, context: &Context<'_>) -> Result<Status> {
    match command {
        Command::Edit(args) => commands::edit(args, context),
        Command::Encrypt(args) => commands::encrypt(args, context),
        Command::Decrypt(args) => commands::decrypt(args, context),
        Command::Verify(args) => commands::verify(args, context),
        Command::Inspect(args) => commands::inspect(args, context),
        Command::Rekey(args) => commands::rekey(args, context),
        Command::Repair(args) => commands::repair(args, context),
        Command::Pack(args) => commands::pack(args, context),
        Command::Backup(args) => commands::backup(args, context),
        Command::Prune(args) => commands::prune(args, context),
        Command::List(args) => commands::list(args, context),
        Command::Restore(args) | Command::Unpack(args) => commands::unpack(args, context),
        Command::Keygen(args) => commands::keygen(args, context),
        Command::Pubkey(args) => commands::pubkey(args, context),
        Command::SelfTest { json } => commands::self_test(*json, context),
        Command::Bench(args) => commands::bench(args, context),
        Command::Completions { shell } => commands::completions(*shell),
    }
}
