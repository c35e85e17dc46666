//! The key files that the environment names, for a command that is given no key.

use std::env;
use std::path::PathBuf;

use super::secret_reader::is_key_text;
use crate::cli::args::{Command, EncryptionArgs, SecretArgs};
use crate::failure::{DiskError, Failure, Result};
use crate::name::Name;
use crate::os;

const KEY_FILE: &str = "AEGIS_ENC_KEY_FILE";
const RECIPIENTS_FILE: &str = "AEGIS_ENC_RECIPIENTS_FILE";

/// A default that a command encrypts to.
pub(crate) struct DefaultKeys {
    pub variable: &'static str,
    pub path: PathBuf,
}

/// Fills in the default key files as if options had named them. Returns the default that the
/// command encrypts to, if any.
pub(crate) fn apply_defaults(command: &mut Command) -> Result<Option<DefaultKeys>> {
    match command {
        Command::Decrypt(args) => for_reading(&mut args.secrets)?,
        Command::Verify(args) => for_reading(&mut args.secrets)?,
        Command::Rekey(args) => for_reading(&mut args.secrets)?,
        Command::Prune(args) => for_reading(&mut args.secrets)?,
        Command::List(args) => for_reading(&mut args.input.secrets)?,
        Command::Restore(args) | Command::Unpack(args) => for_reading(&mut args.input.secrets)?,
        Command::Encrypt(args) => return for_writing(&mut args.encryption),
        Command::Pack(args) => return for_writing(&mut args.packing.encryption),
        Command::Backup(args) => {
            let default = for_writing(&mut args.packing.encryption)?;
            if args.state.is_none()
                && default.as_ref().is_some_and(|keys| keys.variable == RECIPIENTS_FILE)
            {
                args.reading_key = default_key_file()?;
            }
            return Ok(default);
        }
        Command::Edit(args) => {
            let default = for_writing(&mut args.encryption)?;
            // Public keys cannot decrypt the file, so the default key applies even if they are
            // given.
            for_reading(&mut args.encryption.secrets)?;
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

fn for_reading(secrets: &mut SecretArgs) -> Result<()> {
    if !secrets.are_given()
        && let Some(path) = default_key_file()?
    {
        secrets.key.push(path);
        secrets.is_default = true;
    }
    Ok(())
}

fn for_writing(encryption: &mut EncryptionArgs) -> Result<Option<DefaultKeys>> {
    if encryption.secrets.are_given() || encryption.has_public_keys() {
        return Ok(None);
    }
    if let Some(path) = file_named_by(RECIPIENTS_FILE)? {
        encryption.recipients_file.push(path.clone());
        encryption.has_default_recipients = true;
        return Ok(Some(DefaultKeys { variable: RECIPIENTS_FILE, path }));
    }
    for_reading(&mut encryption.secrets)?;
    Ok(encryption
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
        Err(_) if path.to_str().is_some_and(is_key_text) => {
            Failure::general("it holds a key itself, and must name a key's file")
                .with_hint("put the key in a file, and the name of that file in the variable")
        }
        Err(error) => Failure::new(&Name::of(&path), DiskError::Open(error)),
    };
    Err(Failure::new(&Name::Description(variable), failure))
}
