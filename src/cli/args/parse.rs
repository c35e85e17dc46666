//! Parsing the arguments, and putting the parser's complaints in our own words.

use std::env;
use std::error::Error as _;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;

use clap::error::ContextKind::{InvalidArg, InvalidSubcommand, InvalidValue, PriorArg, ValidValue};
use clap::error::ContextKind::{SuggestedArg, SuggestedSubcommand, SuggestedValue};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use super::commands::Cli;
use crate::cli::report::{Name, Status, escape, write_stderr};
use crate::format::MAGIC;
use crate::keys::SecretKey;

/// The error is what to exit with: all that there was to say has been said.
pub(crate) fn parse() -> Result<Cli, Status> {
    let args: Vec<OsString> = env::args_os().collect();
    Cli::try_parse_from(&args).map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => match error.print() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Status::Failed,
            _ => Status::Done,
        },
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            write_stderr(&error.to_string());
            Status::Usage
        }
        _ => {
            write_stderr(&complaint(&error, args.get(1..).unwrap_or_default()));
            Status::Usage
        }
    })
}

fn complaint(error: &clap::Error, args: &[OsString]) -> String {
    let cli = Cli::command();
    let command = args.iter().find_map(|arg| cli.find_subcommand(arg)).map(|it| it.get_name());
    let part = |kind| error.get(kind).map(|it| shown(&it.to_string())).filter(|it| !it.is_empty());
    let [argument, value] = [InvalidArg, InvalidValue].map(|kind| part(kind).unwrap_or_default());
    let cause = match error.kind() {
        ErrorKind::UnknownArgument => format!("unexpected argument '{argument}' found"),
        ErrorKind::InvalidSubcommand => {
            format!("unrecognized subcommand '{}'", part(InvalidSubcommand).unwrap_or_default())
        }
        ErrorKind::InvalidValue if value.is_empty() => format!("'{argument}' needs a value"),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
            let expected = part(ValidValue).map(|names| format!("expected one of {names}"));
            let why = expected.or(error.source().map(ToString::to_string)).unwrap_or_default();
            format!("invalid value '{value}' for '{argument}': {why}")
        }
        // The value is not shown, because it may be a secret, as in `--passphrase=...`.
        ErrorKind::TooManyValues => format!("'{argument}' takes no value"),
        ErrorKind::ArgumentConflict => match part(PriorArg).filter(|prior| *prior != argument) {
            Some(prior) => format!("the argument '{argument}' cannot be used with '{prior}'"),
            None => format!("the argument '{argument}' cannot be used multiple times"),
        },
        ErrorKind::MissingRequiredArgument => format!("{argument} is required"),
        kind => kind.to_string(),
    };
    let similar = [SuggestedSubcommand, SuggestedArg, SuggestedValue].into_iter().find_map(part);
    let hint = (command.is_none().then(|| suggest_command(args)).flatten())
        .or((argument == "-r").then(|| "to walk a directory, spell out --recursive".into()))
        .or(similar.map(|similar| format!("did you mean '{similar}'?")))
        .unwrap_or(format!(
            "see `aegis-enc {}--help`",
            command.map_or("".into(), |it| format!("{it} "))
        ));
    format!("aegis-enc: {cause}\nhint: {hint}\n")
}

fn shown(argument: &str) -> String {
    if SecretKey::parse(argument).is_ok() { "[hidden]".into() } else { escape(argument.as_ref()) }
}

/// For those who name a file, or use age's and gpg's flags, without a command.
fn suggest_command(args: &[OsString]) -> Option<String> {
    let has = |flags: [&str; 2]| args.iter().any(|arg| flags.iter().any(|flag| arg == flag));
    let takes_file = |arg: &OsString| {
        let options = ["-k", "--key", "-i", "--identity", "-o", "--output", "-R", "--output-dir"];
        options.iter().any(|option| arg == option) || arg.as_encoded_bytes().ends_with(b"-file")
    };
    let mut operands = (0..args.len()).filter(|i| *i == 0 || !takes_file(&args[i - 1]));
    let file = operands.rfind(|i| Path::new(&args[*i]).exists()).map(|i| Path::new(&args[i]));
    let command = match file {
        _ if has(["-d", "--decrypt"]) => "decrypt",
        _ if has(["-e", "--encrypt"]) => "encrypt",
        Some(path) if path.is_dir() => "encrypt --recursive",
        Some(path) if looks_encrypted(path) => "decrypt",
        Some(_) => "encrypt",
        None if args.last().is_some_and(|arg| arg.as_encoded_bytes().ends_with(b".aegis")) => {
            "decrypt"
        }
        None => return None,
    };
    let file = file.map_or(Name::fixed("FILE"), Name::of).to_string();
    let quote = if file.contains(' ') { "\"" } else { "" };
    Some(format!("did you mean `aegis-enc {command} {quote}{file}{quote}`?"))
}

fn looks_encrypted(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut start);
    path.extension().is_some_and(|it| it == "aegis")
        || path.is_file() && read().is_ok() && start == MAGIC
}
