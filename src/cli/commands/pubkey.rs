//! `aegis-enc pubkey`.

use std::io::{self, IsTerminal};

use crate::cli::args::{PUBKEY_EXAMPLES, Pubkey};
use crate::cli::context::Context;
use crate::cli::report::Status;
use crate::cli::secrets::{KeyFiles, Sources};
use crate::disk::{Place, Target, print};
use crate::failure::{Failure, PlanFault, Result, SecretFault, UsageFault};

pub(crate) fn pubkey(args: &Pubkey, context: &Context<'_>) -> Result<Status> {
    if args.file.is_none() && io::stdin().is_terminal() {
        return Err(UsageFault::NoInput { examples: PUBKEY_EXAMPLES }.into());
    }
    let path = args.file.clone().unwrap_or_else(|| "-".into());
    let mut sources = Sources::new(context, args.kdf_limit, false)
        .with_key_passphrase(args.key_passphrase.source(), true)?;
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
