//! `aegis-enc pubkey`.

use std::io::{self, IsTerminal};

use crate::cli::args::{PUBKEY_EXAMPLES, Pubkey};
use crate::cli::context::Context;
use crate::cli::files::{Target, print};
use crate::cli::place::Place;
use crate::cli::report::{Failure, Result, Status};
use crate::cli::secrets::{KeyFiles, Sources};

pub(crate) fn pubkey(args: &Pubkey, context: &Context<'_>) -> Result<Status> {
    if args.file.is_none() && io::stdin().is_terminal() {
        return Err(Failure::NoInput { examples: PUBKEY_EXAMPLES });
    }
    let path = args.file.clone().unwrap_or_else(|| "-".into());
    let mut sources = Sources::new(context, args.kdf_limit, false)
        .with_key_passphrase(args.key_passphrase.source(), true)?;
    let mut key_files = KeyFiles::read_for_public_halves(path.clone(), &mut sources)?;
    let stdout = Target::stdout()?;
    if stdout.is_among(&sources.files) {
        return Err(Failure::new(&stdout.name, Failure::HoldsSecret));
    }

    let keys = key_files.unlock(&sources)?;
    let lines: String = keys.public_lines().map(|line| line + "\n").collect();
    if lines.is_empty() {
        let why =
            if keys.plugins.is_empty() { Failure::NoPublicKey } else { Failure::OnlyPluginKeys };
        return Err(Failure::new(&Place::new(&path).name(), why));
    }
    print(lines).map(|()| Status::Done)
}
