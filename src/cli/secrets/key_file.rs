//! Files of secret keys, plain or protected by a passphrase.

use std::path::PathBuf;

use zeroize::Zeroizing;

use super::prompt::{Answer, Prompt};
use super::sources::{Phrase, Sources};
use super::spaces::explain_refusal;
use crate::cli::report::{About, Failure, Name, OTHER_TEXT, Result};
use crate::error::{Error, ErrorKind};
use crate::file::{self, OnDamage, Serial, WHOLE};
use crate::format::{MAGIC, Strictness};
use crate::keys::{Keyring, Passphrase, SecretKey, decode_text, parse_key_file};
use crate::source::Sequential;

#[derive(Default)]
pub(crate) struct KeyFiles {
    keys: Vec<SecretKey>,
    protected: Vec<Protected>,
}

struct Protected {
    name: Name,
    ciphertext: Vec<u8>,
}

impl KeyFiles {
    pub(crate) fn read(paths: &[PathBuf], sources: &mut Sources<'_>) -> Result<Self> {
        let mut files = Self::default();
        for path in paths {
            let (name, bytes) = sources.read(path)?;
            match parse_key_file(&bytes, SecretKey::parse) {
                Ok(keys) => files.keys.extend(keys),
                Err(error) if !may_be_encrypted(&bytes) => return Err(Failure::new(&name, error)),
                Err(error) => {
                    let protected = Protected::parse(&name, &bytes, error, sources);
                    files.protected.push(protected.about(&name)?);
                }
            }
        }
        Ok(files)
    }

    pub(super) fn will_prompt(&self, sources: &Sources<'_>) -> bool {
        !self.protected.is_empty() && !matches!(sources.key_passphrase, Phrase::Known(_))
    }

    pub(crate) fn unlock(mut self, sources: &Sources<'_>) -> Result<Vec<SecretKey>> {
        for file in &self.protected {
            self.keys.extend(file.unlock(sources).about(&file.name)?);
        }
        Ok(self.keys)
    }
}

/// Opening a file leaves copies of its start in memory, so plain secrets must not be tried.
pub(super) fn may_be_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
        || decode_text(bytes)
            .is_some_and(|text| text.contains("-----BEGIN") && text.contains("AEGIS"))
}

impl Protected {
    /// `not_plain` is why the file could not be read as plain keys.
    fn parse(name: &Name, bytes: &[u8], not_plain: Error, sources: &Sources<'_>) -> Result<Self> {
        let mut locked = match file::open(Sequential(bytes), Strictness::Strict) {
            Err(Error::Foreign(_)) => return Err(not_plain.into()),
            locked => locked.map_err(Failure::ProtectedKey)?,
        };
        let params = locked.header.argon2_params().ok_or(Failure::KeyFileNeedsKey)?;
        params.cost.check(sources.kdf_limit)?;
        // Reading it through finds broken armor before the prompt.
        locked.frames.count_rest().map_err(Failure::ProtectedKey)?;
        if locked.frames.surroundings().is_some() {
            sources.context.console.notice(name, OTHER_TEXT);
        }
        Ok(Self { name: name.clone(), ciphertext: bytes.into() })
    }

    fn unlock(&self, sources: &Sources<'_>) -> Result<Vec<SecretKey>> {
        let unlock = |passphrase: &Passphrase| {
            let (passphrase, kdf_limit) = (Some(passphrase.clone()), sources.kdf_limit);
            let keyring = Keyring { keys: Vec::new(), passphrase, kdf_limit };
            file::open(Sequential(&self.ciphertext[..]), Strictness::Strict)?
                .unlock(&keyring, sources.context.backend)
        };
        let passphrase = if let Phrase::Known(passphrase) = &sources.key_passphrase {
            passphrase.clone()
        } else {
            let prompt = Prompt::open("--key-passphrase-file or --key-passphrase-env")?;
            let label = format!("Passphrase for the key file {}", self.name);
            let is_right = |typed: &Passphrase| !matches!(unlock(typed), Err(Error::WrongSecret));
            let (Answer::Accepted(typed) | Answer::Rejected(typed)) =
                prompt.ask_until(&label, is_right)?;
            typed
        };

        let mut text = Zeroizing::new(Vec::with_capacity(self.ciphertext.len()));
        match unlock(&passphrase)
            .and_then(|mut it| it.copy_to(&mut *text, WHOLE, OnDamage::Stop, Serial))
        {
            Ok(_) => Ok(parse_key_file(&text, SecretKey::parse)?),
            Err(Error::WrongSecret) => {
                Err(explain_refusal(Failure::WrongKeyPassphrase, Some(&passphrase)))
            }
            Err(error) if error.kind() == ErrorKind::Damaged => Err(Failure::ProtectedKey(error)),
            Err(error) => Err(error.into()),
        }
    }
}
