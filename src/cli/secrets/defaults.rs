//! The key files that the environment names, for a command that is given no key.

use std::env;
use std::path::PathBuf;

use super::sources::is_key_text;
use crate::cli::args::{Command, Sealing, Secrets};
use crate::failure::{DiskFault, Failure, Result, SecretFault};
use crate::name::Name;
use crate::os;

const KEY_FILE: &str = "AEGIS_ENC_KEY_FILE";
const RECIPIENTS_FILE: &str = "AEGIS_ENC_RECIPIENTS_FILE";

/// A default that a command encrypts to.
pub(crate) struct DefaultKeys {
    pub variable: &'static str,
    pub path: PathBuf,
}

/// Puts the defaults where the options would have. Returns the one that is encrypted to, if any.
pub(crate) fn apply_defaults(command: &mut Command) -> Result<Option<DefaultKeys>> {
    match command {
        Command::Decrypt(args) => for_reading(&mut args.secrets)?,
        Command::Verify(args) => for_reading(&mut args.secrets)?,
        Command::Rekey(args) => for_reading(&mut args.secrets)?,
        Command::Prune(args) => for_reading(&mut args.secrets)?,
        Command::List(args) => for_reading(&mut args.input.secrets)?,
        Command::Unpack(args) => for_reading(&mut args.input.secrets)?,
        Command::Encrypt(args) => return for_writing(&mut args.sealing),
        Command::Pack(args) => return for_writing(&mut args.packing.sealing),
        Command::Backup(args) => {
            let default = for_writing(&mut args.packing.sealing)?;
            if args.state.is_none()
                && default.as_ref().is_some_and(|keys| keys.variable == RECIPIENTS_FILE)
            {
                args.reading_key = default_key_file()?;
            }
            return Ok(default);
        }
        Command::Edit(args) => {
            let default = for_writing(&mut args.sealing)?;
            // Public keys cannot open the file, so they do not stand in the default key's way.
            for_reading(&mut args.sealing.secrets)?;
            // A file that exists keeps its own keys, which need not include the default one.
            return Ok(default.filter(|_| !args.file.exists()));
        }
        _ => {}
    }
    Ok(None)
}

pub(crate) fn default_key_file() -> Result<Option<PathBuf>> {
    file_named_by(KEY_FILE)
}

fn for_reading(secrets: &mut Secrets) -> Result<()> {
    if !secrets.are_given()
        && let Some(path) = default_key_file()?
    {
        secrets.key.push(path);
        secrets.is_default = true;
    }
    Ok(())
}

fn for_writing(sealing: &mut Sealing) -> Result<Option<DefaultKeys>> {
    if sealing.secrets.are_given() || sealing.has_public_keys() {
        return Ok(None);
    }
    if let Some(path) = file_named_by(RECIPIENTS_FILE)? {
        sealing.recipients_file.push(path.clone());
        sealing.has_default_recipients = true;
        return Ok(Some(DefaultKeys { variable: RECIPIENTS_FILE, path }));
    }
    for_reading(&mut sealing.secrets)?;
    Ok(sealing
        .secrets
        .key
        .first()
        .map(|path| DefaultKeys { variable: KEY_FILE, path: path.clone() }))
}

fn file_named_by(variable: &'static str) -> Result<Option<PathBuf>> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let path = PathBuf::from(value);
    let failure = match os::stat(&path) {
        Ok(_) => return Ok(Some(path)),
        Err(_) if path.to_str().is_some_and(is_key_text) => SecretFault::KeyInVariable.into(),
        Err(error) => Failure::new(&Name::of(&path), DiskFault::Open(error)),
    };
    Err(Failure::new(&Name::Words(variable), failure))
}
