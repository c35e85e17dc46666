//! The secrets that new files are written for.

use std::path::{Path, PathBuf};

use super::key_file::KeyFiles;
use super::prompt::Prompt;
use super::sources::{Phrase, Sources};
use super::spaces::invisible_in;
use crate::cipher::Backend;
use crate::cli::args::{KdfCost, PassphraseSource};
use crate::cli::report::{About, Failure, Name, Result};
use crate::error::Error;
use crate::file;
use crate::format::Header;
use crate::kdf::{Cost, Params};
use crate::keys::{Keyring, PublicKey, Recipients, parse_key_file, parse_pasted};

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Encrypt,
    Rekey,
    ProtectKey,
}

impl Purpose {
    /// The prompt, and the options that replace it.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Encrypt => {
                ("Passphrase", "--passphrase-file, --passphrase-env, --key or --recipient")
            }
            Self::Rekey => (
                "New passphrase",
                "--new-passphrase-file, --new-passphrase-env, --new-key or --new-recipient",
            ),
            Self::ProtectKey => {
                ("Passphrase for the new key", "--passphrase-file or --passphrase-env")
            }
        }
    }
}

/// The options that name new secrets. With none of them, a passphrase is asked for.
pub(crate) struct Request<'a> {
    pub purpose: Purpose,
    pub passphrase: Option<PassphraseSource<'a>>,
    pub key_files: &'a [PathBuf],
    pub recipients: &'a [String],
    pub recipient_files: &'a [PathBuf],
    pub cost: &'a KdfCost,
}

/// The secrets as the options give them, before any prompt.
pub(crate) struct NewSecrets {
    purpose: Purpose,
    recipients: Recipients,
    key_files: KeyFiles,
    passphrase: Phrase,
    cost: Cost,
}

impl NewSecrets {
    pub(crate) fn read(request: &Request<'_>, sources: &mut Sources<'_>) -> Result<Self> {
        let has_keys = !(request.key_files.is_empty()
            && request.recipients.is_empty()
            && request.recipient_files.is_empty());
        let source = request.passphrase.or((!has_keys).then_some(PassphraseSource::Prompt));
        let cost = request.cost.chosen(source.is_some())?;
        if source.is_some() {
            cost.check(sources.kdf_limit)?;
        }

        let mut public_keys = Vec::new();
        for text in request.recipients {
            public_keys.push(parse_recipient(text).about(&Name::fixed("recipient"))?);
        }
        for path in request.recipient_files {
            let (name, bytes) = sources.read(path)?;
            public_keys.extend(parse_key_file(&bytes, PublicKey::parse).about(&name)?);
        }
        let mut recipients = Recipients::default();
        for key in public_keys {
            recipients.add(key.recipient).map_err(Failure::Argument)?;
        }

        let key_files = KeyFiles::read(request.key_files, sources)?;
        let passphrase = sources.passphrase(source)?;
        if let Phrase::Known(passphrase) = &passphrase {
            passphrase.check_stable()?;
        }
        Ok(Self { purpose: request.purpose, recipients, key_files, passphrase, cost })
    }

    pub(crate) fn will_prompt(&self, sources: &Sources<'_>) -> bool {
        matches!(self.passphrase, Phrase::ToAsk) || self.key_files.will_prompt(sources)
    }

    /// Prompts for whatever is still missing.
    pub(crate) fn ask(self, sources: &Sources<'_>) -> Result<Chosen> {
        let Self { purpose, mut recipients, key_files, passphrase, cost } = self;
        let keys = key_files.unlock(sources)?;
        for key in &keys {
            recipients.add(key.0.recipient()).map_err(Failure::Argument)?;
        }
        let passphrase = match passphrase {
            Phrase::Absent => None,
            Phrase::Known(passphrase) => Some(passphrase),
            Phrase::ToAsk => {
                recipients.check_room().map_err(Failure::Argument)?;
                let (label, options) = purpose.words();
                Some(Prompt::open(options)?.ask_new(label)?)
            }
        };
        if let Some(invisible) = passphrase.as_ref().and_then(invisible_in) {
            let warning = format_args!("it holds {invisible}, which counts and is hard to type");
            sources.context.console.warn(&Name::fixed("the new passphrase"), warning);
        }
        Ok(Chosen {
            recipients,
            keyring: Keyring { keys, passphrase, kdf_limit: sources.kdf_limit },
            cost,
        })
    }
}

/// The new secrets, once every prompt has been answered.
pub(crate) struct Chosen {
    /// All but the passphrase, on which Argon2 has not run yet.
    recipients: Recipients,
    /// Those of the secrets that can also open a file.
    pub keyring: Keyring,
    cost: Cost,
}

impl Chosen {
    /// Runs Argon2, if there is a passphrase.
    pub(crate) fn recipients(&self) -> Result<Recipients> {
        let mut recipients = self.recipients.clone();
        if let Some(passphrase) = &self.keyring.passphrase {
            let params = Params::with_fresh_salt(self.cost)?;
            recipients
                .add(passphrase.recipient(params, self.keyring.kdf_limit)?)
                .map_err(Failure::Argument)?;
        }
        Ok(recipients)
    }

    /// Which kind of secret does not open the file with this header, though one was given.
    pub(crate) fn misfit(&self, header: &Header, backend: Backend) -> Option<&'static str> {
        let fails =
            |keyring| file::try_keyring(header, &keyring, backend) == Err(Error::WrongSecret);
        let Keyring { keys, passphrase, .. } = &self.keyring;
        if !keys.is_empty() && fails(Keyring { passphrase: None, ..self.keyring.clone() }) {
            Some("key")
        } else if passphrase.is_some()
            && fails(Keyring { keys: Vec::new(), ..self.keyring.clone() })
        {
            Some("passphrase")
        } else {
            None
        }
    }
}

fn parse_recipient(text: &str) -> Result<PublicKey> {
    parse_pasted(text, PublicKey::parse).map_err(|error| match error {
        Error::NotPublicKey if Path::new(text).is_dir() => Failure::RecipientIsDirectory,
        Error::NotPublicKey if Path::new(text).exists() => Failure::RecipientIsFile,
        error => Failure::Argument(error),
    })
}
