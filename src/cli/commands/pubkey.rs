//! `aegis-enc pubkey`.

use std::io::{self, IsTerminal};

use crate::cli::args::{PUBKEY_EXAMPLES, Pubkey};
use crate::cli::context::Context;
use crate::cli::report::Status;
use crate::cli::secrets::{KeyFiles, Sources, default_key_file};
use crate::disk::{Input, Place, Target, Unobserved, print};
use crate::failure::{Failure, PlanFault, Result, SecretFault, UsageFault};
use crate::os::{self, Kind};

pub(crate) fn pubkey(args: &Pubkey, context: &Context<'_>) -> Result<Status> {
    let mut sources = Sources::new(context, args.kdf_limit, false)
        .with_key_passphrase(args.key_passphrase.source(), true)?;
    let path = match &args.file {
        Some(path) => path.clone(),
        // A key that is piped in, as from `keygen`, must not be answered with the default's half.
        None if has_piped_input() => "-".into(),
        None => match default_key_file()? {
            Some(path) => path,
            None if io::stdin().is_terminal() => {
                return Err(UsageFault::NoInput { examples: PUBKEY_EXAMPLES }.into());
            }
            None => "-".into(),
        },
    };
    let mut key_files = KeyFiles::read_for_public_halves(path.clone(), &mut sources)?;
    let stdout = Target::stdout()?;
    if stdout.is_among(&sources.files) {
        return Err(Failure::new(&stdout.name, PlanFault::HoldsSecret));
    }

    let keys = key_files.unlock(&sources)?;
    let lines: String = keys.public_lines().map(|line| line + "\n").collect();
    if lines.is_empty() {
        let why = if keys.plugins.is_empty() {
            Failure::Secret(SecretFault::NoPublicKey)
        } else {
            Failure::Secret(SecretFault::OnlyPluginKeys)
        };
        return Err(Failure::new(&Place::new(&path).name(), why));
    }
    print(lines).map(|()| Status::Done)
}

/// Waits until standard input has something to read, or has ended.
fn has_piped_input() -> bool {
    let Ok(input) = Input::open(&Place::Stdin, &Unobserved) else { return false };
    match input.stat.kind {
        Kind::Fifo => os::wait_for_bytes(&input.file),
        kind => kind == Kind::Regular && input.stat.len > 0,
    }
}
