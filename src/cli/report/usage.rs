//! Mistakes in the arguments that the parser cannot see. All of them exit 2.

use thiserror::Error;

use super::key_hints::{SecretOptions, key_hint};
use crate::cipher::{Backend, BackendKind};
use crate::keys::{KeyError, RecipientsError};

#[derive(Debug, Error)]
pub(crate) enum Usage {
    #[error("{0} cannot be used with {1}")]
    Conflict(&'static str, &'static str),
    #[error("{0} needs {1}")]
    Needs(&'static str, &'static str),
    #[error("no file given, and standard input is a terminal")]
    NoInput { examples: &'static str },
    #[error("standard input can be used for only one thing")]
    StdinTwice,
    #[error("{0} takes one input, and there are several")]
    OneInputOnly(&'static str),
    #[error("cannot name the output, because this name is not of the form NAME.aegis")]
    NoSuffix,
    #[error("cannot name the output of a device, pipe or descriptor")]
    NoOutputName,
    #[error("ciphertext is binary, and this is a terminal")]
    BinaryToTerminal,
    #[error("a passphrase is needed, and there is no terminal to ask on")]
    NoTerminal { options: &'static str },
    #[error("it has no passphrase, and no key was given")]
    NoKey,
    #[error("{0}")]
    Recipient(KeyError),
    #[error("that is a file, and a public key is needed")]
    RecipientIsFile,
    #[error("that is a directory, and a public key is needed")]
    RecipientIsDirectory,
    #[error(transparent)]
    Recipients(#[from] RecipientsError),
    #[error("--kdf-memory must be at least 32 KiB, and under 4 TiB")]
    KdfMemory,
    #[error("AEGIS_ENC_BACKEND is not the name of a back end")]
    UnknownBackend,
    #[error("this CPU lacks the back end {}", .0.name())]
    MissingBackend(BackendKind),
}

impl Usage {
    pub(super) fn hint(&self, options: &SecretOptions) -> Option<String> {
        let SecretOptions { key, recipients_file, .. } = options;
        Some(match self {
            Self::NoInput { examples } => format!("for example\n{examples}"),
            Self::StdinTwice => "name a file, or pass the secret as /dev/fd/3 with `3<`".into(),
            Self::OneInputOnly(_) => "run it once for each, or see --output-dir".into(),
            Self::NoSuffix | Self::NoOutputName => "give -o PATH, or -c for standard output".into(),
            Self::BinaryToTerminal => "give -o PATH, redirect it, or add --armor for text".into(),
            Self::NoTerminal { options: instead } => format!("give {instead}"),
            Self::NoKey => "give its key file with -k FILE".into(),
            Self::Recipient(error) => key_hint(*error, options)?,
            Self::RecipientIsFile => {
                format!(
                    "{recipients_file} takes a file of public keys, and {key} a file of secret keys"
                )
            }
            Self::RecipientIsDirectory => "to walk a directory, spell out --recursive".into(),
            Self::UnknownBackend | Self::MissingBackend(_) => {
                let names: Vec<_> = Backend::available().map(|one| one.kind().name()).collect();
                format!("this CPU has {}", names.join(", "))
            }
            Self::Conflict(..) | Self::Needs(..) | Self::Recipients(_) | Self::KdfMemory => {
                return None;
            }
        })
    }
}
