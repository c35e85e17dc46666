//! Suggesting a command to someone who gave none, but named a file or used the flags of age or gpg.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use clap::Parser;

use super::commands::{Cli, Command};
use super::passphrase_words::shown;
use crate::cli::messages::shell_quoted;
use crate::error::ForeignFormat;
use crate::format::MAGIC;

/// The suggestion keeps all the other arguments, because without the keys or the output it would do
/// a different job.
pub(super) fn suggest_command(args: &[OsString]) -> Option<String> {
    let is_any = |arg: &OsString, flags: &[&str]| flags.iter().any(|flag| arg == flag);
    let decrypt = ["-d", "--decrypt"];
    let encrypt = ["-e", "--encrypt"];
    let kept: Vec<&OsString> =
        args.iter().filter(|arg| !is_any(arg, &decrypt) && !is_any(arg, &encrypt)).collect();
    let parse = |command: &str| {
        let start = ["aegis-enc", command].map(OsString::from);
        match Cli::try_parse_from(start.iter().chain(kept.iter().copied())).ok()?.command {
            Command::Encrypt(args) => Some(args.inputs),
            Command::Decrypt(args) => Some(args.inputs),
            _ => None,
        }
    };
    let inputs = parse("encrypt").or_else(|| parse("decrypt"));
    let mut files = inputs.iter().flat_map(|inputs| &inputs.files);
    let file = files.find(|file| file.exists() || looks_encrypted(file));
    // A first word that is no file is a command that we lack, such as `diff`.
    let first = inputs.as_ref().and_then(|inputs| inputs.files.first());
    if first.is_some_and(|first| Some(first) != file && first == &args[0]) {
        return None;
    }
    let command = match file {
        _ if args.iter().any(|arg| is_any(arg, &decrypt)) => "decrypt",
        _ if args.iter().any(|arg| is_any(arg, &encrypt)) => "encrypt",
        file if looks_encrypted(file?) => "decrypt",
        _ => "encrypt",
    };
    let Some(inputs) = parse(command) else {
        return Some(format!(
            "the command comes first, and `aegis-enc {command} --help` lists its options"
        ));
    };
    let needs_walk = !inputs.recursive && file.is_some_and(|file| file.is_dir());
    let walk = if needs_walk { " --recursive" } else { "" };
    let words = kept.iter().filter(|arg| shown(arg) != "[hidden]");
    let words: String = words.map(|word| format!(" {}", shell_quoted(word))).collect();
    Some(format!("did you mean `aegis-enc {command}{walk}{words}`?"))
}

fn looks_encrypted(path: &Path) -> bool {
    let mut start = [0; 20];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("aegis"))
        || path.is_file()
            && read().is_ok()
            && (start.starts_with(&MAGIC) || ForeignFormat::detect_age(&start).is_some())
}
