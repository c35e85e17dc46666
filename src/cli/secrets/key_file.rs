//! Files of secret keys, plain or protected by a passphrase.

use std::path::PathBuf;

use zeroize::Zeroizing;

use super::prompt::{Answer, Prompt};
use super::sources::{Phrase, Sources};
use crate::cli::report::{About, Failure, Name, Problem};
use crate::fault::{Damage, Fault};
use crate::format::{Header, Keyring, Strictness};
use crate::keys::{KeyFileError, Passphrase, SecretKey, parse_key_file};
use crate::stream::{self, Incoming, Plan};

#[derive(Default)]
pub(crate) struct KeyFiles {
    keys: Vec<SecretKey>,
    protected: Vec<Protected>,
}

struct Protected {
    name: Name,
    header: Header,
    frames: Vec<u8>,
}

impl KeyFiles {
    pub(crate) fn read(paths: &[PathBuf], sources: &mut Sources<'_>) -> Result<Self, Failure> {
        let mut files = Self::default();
        for path in paths {
            let (name, bytes) = sources.read(path)?;
            match parse_key_file(&bytes, SecretKey::parse) {
                Ok(keys) => files.keys.extend(keys),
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

    pub(crate) fn unlock(mut self, sources: &Sources<'_>) -> Result<Vec<SecretKey>, Failure> {
        for file in &self.protected {
            self.keys.extend(file.unlock(sources).about(&file.name)?);
        }
        Ok(self.keys)
    }
}

impl Protected {
    /// `not_plain` is why the file could not be read as plain keys.
    fn parse(
        name: &Name,
        bytes: &[u8],
        not_plain: KeyFileError,
        sources: &Sources<'_>,
    ) -> Result<Self, Problem> {
        let (header, mut incoming) = match Incoming::open(bytes, Strictness::Strict) {
            Err(Fault::Damaged(Damage::Foreign(_))) => return Err(not_plain.into()),
            Err(_) if not_plain == KeyFileError::Empty => return Err(not_plain.into()),
            opened => opened.map_err(Problem::ProtectedKey)?,
        };
        header.stretch().ok_or(Problem::KeyFileNeedsKey)?.cost.check(sources.kdf_limit)?;
        let mut frames = Vec::new();
        std::io::copy(&mut incoming, &mut frames)
            .map_err(|error| Problem::ProtectedKey(Fault::from_read(error)))?;
        Ok(Self { name: name.clone(), header, frames })
    }

    fn unlock(&self, sources: &Sources<'_>) -> Result<Vec<SecretKey>, Problem> {
        let unlock = |passphrase: &Passphrase| {
            let (passphrase, kdf_limit) = (Some(passphrase.clone()), sources.kdf_limit);
            let keyring = Keyring { keys: Vec::new(), passphrase, kdf_limit };
            self.header.unlock(&keyring, sources.context.backend)
        };
        let passphrase = if let Phrase::Known(passphrase) = &sources.key_passphrase {
            passphrase.clone()
        } else {
            let prompt = Prompt::open("--key-passphrase-file or --key-passphrase-env")?;
            let label = format!("Passphrase for the key file {}", self.name);
            let is_right = |typed: &Passphrase| !matches!(unlock(typed), Err(Fault::WrongSecret));
            let (Answer::Accepted(typed) | Answer::Rejected(typed)) =
                prompt.ask_until(&label, is_right)?;
            typed
        };

        let mut text = Zeroizing::new(Vec::with_capacity(self.frames.len()));
        let decrypted = unlock(&passphrase).and_then(|unlocked| {
            let plan = Plan::decrypt_all(&unlocked.payload);
            stream::run_serial(&plan, &mut &self.frames[..], &mut *text)
        });
        match decrypted {
            Ok(_) => Ok(parse_key_file(&text, SecretKey::parse)?),
            Err(Fault::WrongSecret) => Err(Problem::WrongKeyPassphrase),
            Err(fault @ Fault::Damaged(_)) => Err(Problem::ProtectedKey(fault)),
            Err(fault) => Err(fault.into()),
        }
    }
}
