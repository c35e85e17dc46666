//! The failures that concern arguments, secrets, programs and verdicts.

use std::io;

use crate::cipher::BackendKind;
use crate::error::{Error, holding, os_message};
use crate::failure::{ParityFindings, SlotSummary};
use crate::file::ParityHealth;

/// The command line asks for something that cannot be done.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UsageError {
    /// The library has refused something that was typed on the command line.
    #[error("{0}")]
    Argument(Error),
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
    #[error("it has no passphrase, and no key was given")]
    NoKey,
    #[error("that is a file, and a public key is needed")]
    RecipientIsFile,
    #[error("that is a directory, and a public key is needed")]
    RecipientIsDirectory,
    #[error("--exclude: {0}")]
    Pattern(Box<ignore::Error>),
    #[error("AEGIS_ENC_BACKEND is not the name of a back end")]
    UnknownBackend,
    #[error("this CPU lacks the back end {}", .0.name())]
    MissingBackend(BackendKind),
    #[error("cannot derive a name for the archive from this path")]
    NoArchiveName,
    #[error("cannot name the output, because this name is not of the form NAME.aegis")]
    NoSuffix,
    #[error("cannot name the output of a device, pipe or descriptor")]
    NoOutputName,
    #[error("ciphertext is binary, and this is a terminal")]
    BinaryToTerminal,
    #[error("is a source or holds one, so --delete could remove files that are not backup copies")]
    MirrorHoldsSource,
    #[error("the IDs of several snapshots start with {0}")]
    SeveralIds(String),
    #[error("no snapshot's ID starts with {0}")]
    NoSuchId(String),
}

/// A secret cannot be read, does not fit, or would be lost.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SecretError {
    /// The message may name an invisible character that the passphrase holds.
    #[error("wrong passphrase or key{}", holding(.1))]
    Wrong(SlotSummary, Option<&'static str>),
    /// A plugin identity was given, but the file has slots for plain age keys, which no plugin
    /// opens.
    #[error("wrong passphrase or key")]
    NoSlotForPlugin(SlotSummary),
    /// Only keys were given, and the file's one slot is for a passphrase.
    #[error("this file needs a passphrase")]
    NeedsPassphrase,
    #[error("a key was given in place of a file's name")]
    KeyAsPath,
    #[error("line {0}: the key is mistyped or incomplete: {1}")]
    Mistyped(usize, TypingError),
    #[error("not a usable key file: {0}")]
    ProtectedKey(Error),
    #[error("-p takes no passphrase; it asks for one")]
    PassphraseAsArgument,
    #[error("it is encrypted by age, which aegis-enc cannot read")]
    AgeProtected,
    #[error("already exists, and a key is never written over anything")]
    KeyExists,
    #[error("may be the protected key that its output would need, so it was left alone")]
    PerhapsOwnKey,
}

/// The mistake in a key that was typed by hand. No message shows any part of the key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TypingError {
    #[error("it has {found} characters after its prefix, where {wanted} belong")]
    Length { found: usize, wanted: usize },
    #[error(
        "character {place} after its prefix is wrong, on line {line}; spaces and dashes do not count"
    )]
    Character { place: usize, line: usize },
    #[error("more than one character is wrong")]
    Several,
}

/// The editor, or the program of `--exec`, could not be run or has failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramError {
    #[error("cannot run: {}", os_message(.0))]
    Start(io::Error),
    #[error("failed, with {0}")]
    Failed(std::process::ExitStatus),
    #[error("interrupted by a signal")]
    Interrupted,
}

/// `edit` cannot go on without a risk of losing or exposing the text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EditError {
    #[error("no directory in memory was found, and the plaintext must not reach a disk")]
    NoMemoryDirectory,
    #[error("the editor returned at once, and had changed nothing")]
    ReturnedAtOnce,
}

/// A problem that was found by reading a file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum VerifyError {
    #[error("failed verification: it has damage")]
    NotIntact(Vec<std::ops::Range<u64>>),
    #[error("{0}; parity can repair all of it, exactly")]
    Repairable(ParityFindings),
    #[error("beyond repair: {0}")]
    BeyondRepair(ParityFindings),
    #[error("{0}, which `repair` does not remove; all of its own data can still be had")]
    Appended(ParityFindings),
    #[error("truncated or extended: no whole file has this length")]
    ImpossibleLength,
    #[error("nothing could be salvaged")]
    NothingSalvaged,
    #[error("the backup does not match: {}", crate::plural::count(*.0, "difference"))]
    Differs(usize),
}

impl VerifyError {
    /// The error for a file in which the parity check has found damage or appended bytes.
    pub(crate) fn on_parity(health: ParityHealth) -> Self {
        if health.is_over_limit() {
            Self::BeyondRepair(ParityFindings(health))
        } else if health.has_appended_bytes {
            Self::Appended(ParityFindings(health))
        } else {
            Self::Repairable(ParityFindings(health))
        }
    }
}
