//! Parsing the arguments, and putting the parser's complaints in our own words.

use std::error::Error as _;
use std::ffi::OsString;
use std::{env, io};

use clap::error::ContextKind::{
    InvalidArg, InvalidSubcommand, InvalidValue, PriorArg, SuggestedArg, SuggestedSubcommand,
    SuggestedValue, ValidValue,
};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use super::commands::{Cli, Command};
use super::overview::parser;
use super::passphrase_words::shown;
use super::suggest::suggest_command;
use crate::cli::messages::write_stderr;
use crate::failure::{Result, Status};
use crate::os;

/// Parses the command line. On an error, the help or message has been printed, and the result is
/// the exit status.
pub(crate) fn parse() -> Result<Cli, Status> {
    let args: Vec<OsString> = env::args_os().collect();
    let is_bare = args.len() < 2;
    let matches = parser(is_bare).try_get_matches_from(&args);
    let mut parsed = matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches));
    if let Ok(Cli { command: Command::Encrypt(args), .. }) = &mut parsed {
        args.inputs.program = args.exec.first().map(Into::into);
    }
    if let Some(paths) = parsed.as_mut().ok().and_then(|cli| cli.command.input_paths()) {
        os::expand_wildcards(paths);
    }
    parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => match error.print() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Status::Failed,
            _ => Status::Done,
        },
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            write_stderr(&error.to_string());
            Status::Usage
        }
        _ => {
            write_stderr(&usage_message(&error, args.get(1..).unwrap_or_default()));
            Status::Usage
        }
    })
}

fn usage_message(error: &clap::Error, args: &[OsString]) -> String {
    let cli = Cli::command();
    let command = args.iter().find_map(|arg| cli.find_subcommand(arg)).map(clap::Command::get_name);
    let context_text = |kind| {
        error
            .get(kind)
            .map(|value| shown(value.to_string().as_ref()))
            .filter(|text| !text.is_empty())
    };
    let [argument, value] =
        [InvalidArg, InvalidValue].map(|kind| context_text(kind).unwrap_or_default());
    let cause = match error.kind() {
        ErrorKind::UnknownArgument => format!("unexpected argument '{argument}' found"),
        ErrorKind::InvalidSubcommand => {
            format!(
                "unrecognized subcommand '{}'",
                context_text(InvalidSubcommand).unwrap_or_default()
            )
        }
        ErrorKind::InvalidValue if value.is_empty() => format!("'{argument}' needs a value"),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
            let expected = context_text(ValidValue).map(|names| format!("expected one of {names}"));
            let why = expected.or(error.source().map(ToString::to_string)).unwrap_or_default();
            format!("invalid value '{value}' for '{argument}': {why}")
        }
        // The value is not shown, because it may be a secret, as in `--passphrase=...`.
        ErrorKind::TooManyValues => format!("'{argument}' takes no value"),
        ErrorKind::ArgumentConflict => {
            match context_text(PriorArg).filter(|prior| *prior != argument) {
                Some(prior) => format!("the argument '{argument}' cannot be used with '{prior}'"),
                None => format!("the argument '{argument}' cannot be used multiple times"),
            }
        }
        ErrorKind::MissingRequiredArgument => format!("{argument} is required"),
        kind => kind.to_string(),
    };
    let similar =
        [SuggestedSubcommand, SuggestedArg, SuggestedValue].into_iter().find_map(context_text);
    let hint = if command.is_none()
        && let Some(suggestion) = suggest_command(args)
    {
        suggestion
    } else if argument == "-r" {
        "to walk a directory, spell out --recursive".into()
    } else if command.is_some()
        && error.kind() == ErrorKind::UnknownArgument
        && let Some(hint) = other_commands_hint(&cli, &argument)
    {
        hint
    } else if let Some(similar) = similar {
        format!("did you mean '{similar}'?")
    } else if let Some(command) = command {
        format!("see `aegis-enc {command} --help`")
    } else {
        "see `aegis-enc --help`".into()
    };
    format!("aegis-enc: {cause}\nhint: {hint}\n")
}

/// Names the other commands that have this long option. The user more likely meant one of those
/// than an option with a similar spelling.
fn other_commands_hint(cli: &clap::Command, argument: &str) -> Option<String> {
    let long = argument.strip_prefix("--")?;
    let has_option =
        |command: &&clap::Command| command.get_arguments().any(|arg| arg.get_long() == Some(long));
    let owners: Vec<&str> =
        cli.get_subcommands().filter(has_option).map(clap::Command::get_name).collect();
    let instead =
        if long == "sparse" { "; `aegis-enc pack` stores a file without its holes" } else { "" };
    (!owners.is_empty())
        .then(|| format!("{argument} is an option of {}{instead}", owners.join(", ")))
}
