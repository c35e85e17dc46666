//! `aegis-enc pubkey`.

use std::io::{self, IsTerminal};

use crate::cli::args::{PUBKEY_EXAMPLES, Pubkey};
use crate::cli::context::Context;
use crate::cli::secrets::{KeyFiles, SecretReader, default_key_file};
use crate::disk::{Input, InputSource, NoObserver, Target, print};
use crate::failure::{Failure, PlanError, Result, Status, UsageError};
use crate::os::{self, FileKind};

pub(crate) fn pubkey(args: &Pubkey, context: &Context<'_>) -> Result<Status> {
    let mut secret_reader = SecretReader::new(context, args.kdf_limit, false)
        .with_key_passphrase(args.key_passphrase.source(), true)?;
    let path = match &args.file {
        Some(path) => path.clone(),
        // A key that is piped in, as from `keygen`, takes precedence over the default key.
        None if has_piped_input() => "-".into(),
        None => match default_key_file()? {
            Some(path) => path,
            None if io::stdin().is_terminal() => {
                return Err(UsageError::NoInput { examples: PUBKEY_EXAMPLES }.into());
            }
            None => "-".into(),
        },
    };
    let mut key_files = KeyFiles::read_for_public_halves(path.clone(), &mut secret_reader)?;
    let stdout = Target::stdout()?;
    if stdout.is_in_set(&secret_reader.files) {
        return Err(Failure::new(&stdout.name, PlanError::HoldsSecret));
    }

    let keys = key_files.unlock(&secret_reader)?;
    let lines: String = keys.public_lines().map(|line| line + "\n").collect();
    if lines.is_empty() {
        let why = if keys.plugins.is_empty() {
            Failure::general("it holds only symmetric keys, which have no public half")
                .with_hint("`aegis-enc keygen --type pq` makes a key pair")
        } else {
            Failure::general("it holds only a plugin's identities, whose public halves only the plugin can tell").with_hint("see the file's comments or the plugin's manual; `encrypt -k FILE` needs no public key")
        };
        return Err(Failure::new(&InputSource::new(&path).name(), why));
    }
    print(lines).map(|()| Status::Done)
}

/// Waits until standard input has something to read, or has ended.
fn has_piped_input() -> bool {
    let Ok(input) = Input::open(&InputSource::Stdin, &NoObserver) else { return false };
    match input.stat.kind {
        FileKind::Fifo => os::wait_for_bytes(&input.file),
        kind => kind == FileKind::Regular && input.stat.len > 0,
    }
}
