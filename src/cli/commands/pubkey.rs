//! `aegis-enc pubkey`.

use std::io::{self, IsTerminal};
use std::slice;

use crate::cli::args::{PUBKEY_EXAMPLES, Pubkey};
use crate::cli::context::Context;
use crate::cli::files::{Target, print};
use crate::cli::place::Place;
use crate::cli::report::{Failure, Result, Status};
use crate::cli::secrets::{KeyFiles, Sources};
use crate::keys::SecretKey;

pub(crate) fn pubkey(args: &Pubkey, context: &Context<'_>) -> Result<Status> {
    if args.file.is_none() && io::stdin().is_terminal() {
        return Err(Failure::NoInput { examples: PUBKEY_EXAMPLES });
    }
    let path = args.file.clone().unwrap_or_else(|| "-".into());
    let mut sources = Sources::new(context, args.kdf_limit, false)
        .with_key_passphrase(args.key_passphrase.source(), true)?;
    let key_files = KeyFiles::read(slice::from_ref(&path), &mut sources)?;
    let stdout = Target::stdout()?;
    if stdout.is_among(&sources.files) {
        return Err(Failure::new(&stdout.name, Failure::HoldsSecret));
    }

    let keys = key_files.unlock(&sources)?;
    let lines: String =
        keys.iter().filter_map(SecretKey::public_key).map(|key| format!("{key}\n")).collect();
    if lines.is_empty() {
        return Err(Failure::new(&Place::new(&path).name(), Failure::NoPublicKey));
    }
    print(lines).map(|()| Status::Done)
}
