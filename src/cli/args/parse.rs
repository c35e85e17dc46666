//! Parsing the arguments, with the parser's complaints put in our form.

use std::env;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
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
            write_stderr(&complaint(error, args.get(1..).unwrap_or_default()));
            Status::Usage
        }
    })
}

fn complaint(mut error: clap::Error, args: &[OsString]) -> String {
    let cli = Cli::command();
    let command = args.iter().find_map(|arg| cli.find_subcommand(arg)).map(|it| it.get_name());
    let suggestion = if command.is_none() { suggest_command(args) } else { None };

    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        let Some(ContextValue::String(text)) = error.get(kind) else { continue };
        // `--passphrase=...` gives a value to a flag.
        let may_be_secret = SecretKey::parse(text).is_ok()
            || (kind, error.kind()) == (ContextKind::InvalidValue, ErrorKind::TooManyValues);
        let shown = if may_be_secret { "[hidden]".into() } else { escape(text.as_ref()) };
        if shown != *text {
            // These tips repeat the argument.
            error.remove(ContextKind::Suggested);
            error.insert(kind, ContextValue::String(shown));
        }
    }
    error.remove(ContextKind::Usage);

    let rendered = error.to_string();
    let lines = rendered.lines().filter(|line| !line.is_empty() && !line.starts_with("For more"));
    let (tips, cause): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.contains("  tip: "));
    let cause = cause.join("\n");
    let tip = match tips.first().map(|tip| tip.trim_start().trim_start_matches("tip: ")) {
        _ if cause.contains("argument '-r' found") => {
            Some("to walk a directory, spell out --recursive".into())
        }
        // An unknown option is seldom a file's name.
        tip => tip.filter(|tip| !tip.starts_with("to pass")).map(String::from),
    };
    let hint = suggestion.or(tip).unwrap_or_else(|| {
        format!("see `aegis-enc {}--help`", command.map(|it| format!("{it} ")).unwrap_or_default())
    });
    format!("aegis-enc: {}\nhint: {hint}\n", cause.trim_start_matches("error: "))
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
