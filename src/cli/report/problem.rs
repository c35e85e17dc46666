//! Everything that can end a command or one file of it: its words, exit code and next step.

use std::{fmt, io};

use thiserror::Error;

use super::key_hints::{SecretOptions, key_hint};
use super::name::Name;
use super::plural::count;
use super::status::Status;
use super::usage::Usage;
use crate::cli::os;
use crate::fault::{Damage, Fault, HeaderFlaw, Lookalike, os_message};
use crate::format::{Header, SlotKind};
use crate::keys::{KeyError, KeyFileError, PairKind, PassphraseError};

#[derive(Debug, Error)]
pub(crate) enum Problem {
    #[error(transparent)]
    Usage(#[from] Usage),
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("wrong passphrase or key")]
    WrongSecret(Slots),
    #[error("wrong old passphrase, so nothing was rekeyed")]
    WrongOldPassphrase,
    #[error("{0}, and no slot opens: the secret is wrong, or its slot is lost")]
    BeyondSalvage(Damage),
    #[error("failed verification: it has damage")]
    NotIntact,
    #[error("truncated or extended: no whole file has this length")]
    ImpossibleLength,

    #[error("cannot open: {}", os_message(.0))]
    Open(io::Error),
    #[error("cannot create: {}", os_message(.0))]
    Create(io::Error),
    #[error("cannot sync to disk: {}", os_message(.0))]
    Sync(io::Error),
    #[error("cannot remove: {}", os_message(.0))]
    Remove(io::Error),
    #[error("cannot give its access rights to the new file: {}", os_message(.0))]
    Access(io::Error),
    #[error("is a directory")]
    InputIsDirectory,
    #[error("is a directory")]
    OutputIsDirectory,
    #[error("already exists")]
    Exists,
    #[error("already exists, and a key is never written over anything")]
    KeyExists,
    #[error("is a block device, whose contents would be lost")]
    BlockDevice,
    #[error("is in the way: it is a link, or not the kind of file that belongs here")]
    InTheWay,
    #[error("would be the output of two inputs, one of them {0}")]
    Collision(Name),
    #[error("is taken by {0}, which this file system treats as the same name")]
    OtherSpelling(Name),
    #[error("is given twice")]
    GivenTwice,
    #[error("is an input too, and would be lost")]
    OutputIsInput,
    #[error("holds a key or passphrase that is in use, and would be lost")]
    HoldsSecret,
    #[error("holds the secret key that its output would need, and would be locked inside itself")]
    OwnKey,
    #[error("may be the protected key that its output would need, so it was left alone")]
    PerhapsOwnKey,
    #[error("is a link or special file, so it cannot be removed or replaced")]
    NotRegular,
    #[error("changed while it was being read, so it was kept")]
    Changed,
    #[error("was written by something else during this run, so it was not replaced")]
    Overtaken,
    #[error("was written by something else during this run, so this run's output is in {0}")]
    SetAside(Name),
    #[error("its output was replaced or removed by something else, so it was kept")]
    OutputGone,
    #[error("the plaintext is not text, and this is a terminal")]
    NotText,

    #[error(transparent)]
    Passphrase(#[from] PassphraseError),
    #[error("the passphrases do not match")]
    Mismatch,
    #[error("no passphrase was typed: {}", os_message(.0))]
    Prompt(io::Error),
    #[error("no environment variable has the name given")]
    Unset,
    #[error("too large for a key or passphrase file, which has at most 1 MiB")]
    SecretTooLarge,
    #[error(transparent)]
    KeyFile(#[from] KeyFileError),
    #[error("a key was given in place of a file's name")]
    KeyAsPath,
    #[error("wrong passphrase for this key file")]
    WrongKeyPassphrase,
    #[error("not a usable key file: {0}")]
    ProtectedKey(Fault),
    #[error("not a key file: it is encrypted, and not to a passphrase")]
    KeyFileNeedsKey,
    #[error("it holds only symmetric keys, which have no public half")]
    NoPublicKey,
    #[error("the self-test failed")]
    SelfTest,
}

impl Problem {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Usage(_) => Status::Usage,
            Self::WrongSecret(_)
            | Self::WrongKeyPassphrase
            | Self::WrongOldPassphrase
            | Self::Fault(Fault::WrongSecret) => Status::WrongSecret,
            Self::NotIntact
            | Self::ImpossibleLength
            | Self::BeyondSalvage(_)
            | Self::Fault(Fault::Damaged(_)) => Status::Damaged,
            Self::Fault(Fault::Unsupported(_) | Fault::OverKdfLimit { .. }) => Status::Unsupported,
            _ => Status::Failed,
        }
    }

    /// Whether the job may succeed if less runs beside it. Nothing has been changed yet.
    pub(crate) fn is_shortage(&self) -> bool {
        use io::ErrorKind::{OutOfMemory, QuotaExceeded, StorageFull};
        match self {
            Self::Open(error) | Self::Create(error) | Self::Fault(Fault::Write(error)) => {
                matches!(error.kind(), OutOfMemory | QuotaExceeded | StorageFull)
                    || os::is_out_of_descriptors(error)
            }
            _ => matches!(self, Self::Fault(Fault::Memory { .. })),
        }
    }

    pub(super) fn hint(&self, options: &SecretOptions) -> Option<String> {
        let SecretOptions { key, recipient, .. } = options;
        let hint = match self {
            Self::Usage(usage) => return usage.hint(options),
            Self::WrongSecret(slots) => return Some(format!("it has slots for {slots}")),
            Self::Fault(fault) => fault_hint(fault)?,
            Self::NotIntact | Self::ImpossibleLength => SALVAGE,
            Self::InputIsDirectory => {
                "--recursive takes each file in it; tar makes one of them all"
            }
            Self::OutputIsDirectory => "name a file with -o, or a directory with --output-dir",
            Self::Exists => "--force replaces it, and -o PATH writes elsewhere",
            Self::KeyExists => "choose another name",
            Self::BlockDevice => "--force writes over it",
            Self::InTheWay => "move it away; only a path given with -o is followed",
            Self::Collision(_) => "give them in separate runs, with different outputs",
            Self::OutputIsInput => "write to another file",
            Self::OwnKey => "keep the key apart from the files that it opens",
            Self::PerhapsOwnKey => "if it is no such key, encrypt it without --rm and remove it",
            Self::OtherSpelling(_) => "rename the input, or the old output if it is this input's",
            Self::SetAside(_) => "both are whole; keep the one that you want",
            Self::Changed | Self::Overtaken | Self::OutputGone => {
                "run this again when nothing is writing to it"
            }
            Self::NotText => "give -o PATH, redirect it, or add --force",
            Self::Passphrase(PassphraseError::SeveralLines) => {
                "to use only the first, pass it through `head -n1`"
            }
            Self::Passphrase(PassphraseError::Key) => &format!("a key goes in a file, with {key}"),
            Self::Passphrase(PassphraseError::Encoding) => "save or type it as UTF-8",
            Self::Unset => "the option takes the name of an exported variable, not its value",
            Self::KeyFile(KeyFileError::NotText) => &key_hint(KeyError::NotSecretKey, options)?,
            Self::KeyFile(KeyFileError::Line(_, error)) => &key_hint(*error, options)?,
            Self::KeyAsPath => {
                &format!("a secret key goes in a file, and a public key with {recipient}")
            }
            Self::NoPublicKey => "`aegis-enc keygen --type pq` makes a key pair",
            Self::SelfTest => "do not trust this build on this machine",
            _ => return None,
        };
        Some(hint.into())
    }
}

const SALVAGE: &str = "`aegis-enc decrypt --salvage -o PATH` saves what is intact";

fn fault_hint(fault: &Fault) -> Option<&'static str> {
    Some(match fault {
        Fault::OverKdfLimit { .. } => "if that cost is intended, give a higher --kdf-limit",
        Fault::TooLong => "use a larger --chunk-size",
        Fault::Shrank => "run this again when nothing is writing to it",
        Fault::Damaged(Damage::Foreign(lookalike)) => match lookalike {
            Lookalike::Age => "try `age --decrypt`",
            Lookalike::OpenPgp => "try `gpg --decrypt`",
            Lookalike::OpenSsl => "try `openssl enc -d`",
            Lookalike::ReEncoded => "encrypt the original again, with -o PATH or --armor",
            Lookalike::TextMode => "copy it again, in binary mode",
            Lookalike::Empty | Lookalike::Unknown => return None,
        },
        Fault::Damaged(
            Damage::Frames { .. }
            | Damage::LastFrame { .. }
            | Damage::Truncated { .. }
            | Damage::Header(HeaderFlaw::Checksum | HeaderFlaw::Mac | HeaderFlaw::Version),
        ) => SALVAGE,
        _ => return None,
    })
}

/// A header's slots, in words.
#[derive(Debug)]
pub(crate) struct Slots(Vec<SlotKind>);

impl Slots {
    pub(crate) fn of(header: &Header) -> Self {
        Self(header.slot_kinds().collect())
    }

    pub(crate) fn total(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = |kind: &SlotKind| match kind {
            SlotKind::Passphrase => "passphrase",
            SlotKind::Symmetric => "symmetric key",
            SlotKind::Pair(PairKind::X25519) => "X25519 key",
            SlotKind::Pair(PairKind::PostQuantum) => "post-quantum key",
            SlotKind::Unknown(_) => "unknown secret",
        };
        let mut nouns: Vec<&str> = self.0.iter().map(noun).collect();
        nouns.sort_unstable();
        let counted = nouns.chunk_by(PartialEq::eq).map(|same| count(same.len(), same[0]));
        f.write_str(&counted.collect::<Vec<_>>().join(", "))
    }
}
