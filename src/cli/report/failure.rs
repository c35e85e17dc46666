//! Everything that can end a command or one file of it, with its words and its exit code.

use std::io;

use super::name::Name;
use super::parity::Findings;
use super::slots::Slots;
use super::status::Status;
use crate::archive;
use crate::cipher::BackendKind;
use crate::cli::os;
use crate::error::{Damage, Error, ErrorKind, os_message};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Library(#[from] Error),
    #[error(transparent)]
    Archive(archive::Error),
    /// Says which file another failure concerns.
    #[error("{0}: {1}")]
    About(Name, Box<Failure>),
    /// Makes another failure's hint name `rekey`'s `--new-*` options.
    #[error("{0}")]
    OfNewSecret(Box<Failure>),

    /// Makes another failure's hint fit `list` and `unpack`.
    #[error("{0}")]
    OfArchive(Box<Failure>),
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
    #[error("that is a file, and a public key is needed")]
    RecipientIsFile,
    #[error("that is a directory, and a public key is needed")]
    RecipientIsDirectory,
    #[error("--exclude: {0}")]
    Pattern(Box<ignore::Error>),
    #[error("too large for a file of patterns, which has at most 1 MiB")]
    PatternsTooLarge,
    #[error("a file of patterns must be UTF-8, or UTF-16 with a byte order mark")]
    PatternsNotText,
    #[error("is a source or holds one, so --delete could remove files that are no copies")]
    MirrorHoldsSource,
    #[error("--kdf-memory must be at least 32 KiB, and under 4 TiB")]
    KdfMemory,
    #[error("AEGIS_ENC_BACKEND is not the name of a back end")]
    UnknownBackend,
    #[error("this CPU lacks the back end {}", .0.name())]
    MissingBackend(BackendKind),

    #[error("wrong passphrase or key")]
    WrongSecret(Slots),
    /// A plugin was given, and the file has slots of age's plain keys.
    #[error("wrong passphrase or key")]
    NoSlotForPlugin(Slots),
    /// Names the invisible character that a wrong passphrase holds.
    #[error("{0}; the passphrase holds {1}")]
    WithInvisible(Box<Failure>, &'static str),
    #[error("wrong old passphrase, so nothing was rekeyed")]
    WrongOldPassphrase,
    #[error("{0}, and no slot opens: the secret is wrong, or its slot is lost")]
    BeyondSalvage(Error),
    #[error("failed verification: it has damage")]
    NotIntact(Vec<Damage>),
    #[error("{0}; parity can repair all of it, exactly")]
    Repairable(Findings),
    #[error("beyond repair: {0}")]
    BeyondRepair(Findings),
    #[error("it has no parity")]
    NoParity,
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
    #[error(
        "already exists: it appeared during this run, or this file system takes another output's name for the same"
    )]
    Appeared,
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

    #[error("the passphrases do not match")]
    Mismatch,
    #[error("no passphrase was typed: {}", os_message(.0))]
    Prompt(io::Error),
    #[error("no environment variable has the name given")]
    Unset,
    #[error("too large for a key or passphrase file, which has at most 1 MiB")]
    SecretTooLarge,
    #[error("a key was given in place of a file's name")]
    KeyAsPath,
    #[error("wrong passphrase for this key file")]
    WrongKeyPassphrase,
    #[error("not a usable key file: {0}")]
    ProtectedKey(Error),
    #[error("not a key file: it is encrypted, and not to a passphrase")]
    KeyFileNeedsKey,
    #[error("it holds only symmetric keys, which have no public half")]
    NoPublicKey,
    #[error("the word after the passphrase option is not a file, and is not shown")]
    PassphraseAsArgument,
    #[error("it is encrypted by age, which aegis-enc cannot read")]
    AgeProtected,
    #[error("it holds only a plugin's identities, whose public halves only the plugin can tell")]
    OnlyPluginKeys,
    #[error("{0}")]
    Plugin(PluginFault),
    #[error("cannot use ssh-agent: {}", os_message(.0))]
    Agent(io::Error),
    #[error("that is a public key, and ssh-agent does not hold its private half")]
    NotInAgent,
    #[error("ssh-agent refused to sign")]
    AgentRefused,
    #[error("it is signed, and a signature covers the slots that rekeying replaces")]
    WouldLoseSignature,
    #[error("cannot run: {}", os_message(.0))]
    Start(io::Error),
    #[error("failed, with {0}")]
    Program(std::process::ExitStatus),
    #[error("exited without reading all of its input")]
    InputUnread,
    #[error("the {0} given does not open this existing output, so nothing was changed")]
    SplitMirror(&'static str),
    #[error("cannot name the archive of this")]
    NoArchiveName,
    #[error("would have the same name in the archive as {0}, or as something in it")]
    Overlap(Name),
    #[error("{0}; the rest of it is zeros in the archive")]
    Unfinished(Error),
    #[error("its name is over 32 KiB or 1,024 levels, or its attributes are over 8 MiB")]
    TooLargeToPack,
    #[error("was kept, because there is nothing to pack in its place")]
    EmptySource,
    #[error("was removed or emptied while it was being packed")]
    SourceGone,
    #[error("is in a folder that is being packed, and is not an encrypted file")]
    PlainInSource,
    #[error("already exists, and is not an encrypted file")]
    PlainOutput,
    #[error("--delete removes nothing: it would remove {0}, and --max-delete is {1}")]
    TooManyRemovals(usize, usize),
    #[error("was not decrypted, because the folder {0} needs the same name")]
    FolderHasName(Name),
    #[error("is a symbolic link to a folder, where the archive has a folder of its own")]
    LinkedFolder,
    #[error("is not in the archive")]
    NotInArchive,
    #[error("was not unpacked: its name could lead out of the directory, or is no name here")]
    UnsafeName,
    #[error("was not unpacked: {0} is a link or a file, where a directory is needed")]
    NoWayThrough(Name),
    #[error("is a hard link to {0}, which this run has not unpacked")]
    LinkToOther(Name),
    #[error("is a hard link to {0}, which was skipped and has other contents")]
    LinkToSkipped(Name),
    #[error("cannot set its mode or time: {}", os_message(.0))]
    Preserve(io::Error),
    #[error("cannot rename: {}", os_message(.0))]
    Rename(io::Error),
    #[error("nothing could be salvaged")]
    NothingSalvaged,
    #[error("there were warnings, and --strict was given")]
    Warned,
    #[error("the self-test failed")]
    SelfTest,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginFault {
    #[error("this plugin is needed, and is in no absolute directory of PATH")]
    Missing,
    #[error("the plugin ended before it was done{0}")]
    Ended(String),
    #[error("the plugin broke the protocol: it sent {0}")]
    Babbled(&'static str),
    #[error("the plugin failed: {0}")]
    Reported(String),
    #[error("the file has over {0} stanzas for plugins, so none was sent to this one")]
    TooManyStanzas(usize),
    #[error("the plugin has a question, and there is no terminal to ask on")]
    NoTerminal,
}

impl From<archive::Error> for Failure {
    fn from(error: archive::Error) -> Self {
        if let archive::Error::Plaintext(error) = error {
            error.into()
        } else {
            Self::Archive(error)
        }
    }
}

impl Failure {
    /// Carries a failure of ours through the library. [`Self::cause`] finds it again.
    pub(crate) fn into_error(self) -> Error {
        Error::Delegate(io::Error::other(self).into())
    }

    pub(super) fn carried_by(error: &Error) -> Option<&Self> {
        let Error::Delegate(carrier) = error else { return None };
        carrier.get_ref()?.downcast_ref()
    }

    pub(crate) fn new(subject: &Name, failure: impl Into<Self>) -> Self {
        Self::About(subject.clone(), Box::new(failure.into()))
    }

    pub(crate) fn of_new_secret(self) -> Self {
        Self::OfNewSecret(Box::new(self))
    }

    /// The failure itself, without what it concerns.
    pub(crate) fn cause(&self) -> &Self {
        match self {
            Self::About(_, inner)
            | Self::OfNewSecret(inner)
            | Self::OfArchive(inner)
            | Self::WithInvisible(inner, _) => inner.cause(),
            Self::Library(error) => Self::carried_by(error).map_or(self, Self::cause),
            _ => self,
        }
    }

    #[rustfmt::skip]
    pub(crate) fn status(&self) -> Status {
        use Failure::*;
        match self.cause() {
            Argument(_) | Conflict(..) | Needs(..) | NoInput { .. } | StdinTwice | OneInputOnly(_)
            | NoSuffix | NoOutputName | BinaryToTerminal | NoTerminal { .. } | NoKey
            | RecipientIsFile | RecipientIsDirectory | KdfMemory | UnknownBackend
            | MissingBackend(_) | Pattern(_) | PatternsTooLarge | PatternsNotText
            | MirrorHoldsSource | NoArchiveName | Overlap(_)
            | WouldLoseSignature
            | Plugin(PluginFault::NoTerminal) => Status::Usage,
            WrongSecret(_) | NoSlotForPlugin(_) | SplitMirror(_) | WrongKeyPassphrase | WrongOldPassphrase => Status::WrongSecret,
            NotIntact(_) | ImpossibleLength | BeyondSalvage(_) | NothingSalvaged
            | BeyondRepair(_) | Archive(_) => Status::Damaged,
            Repairable(_) => Status::Repairable,
            Library(error) => match error.kind() {
                ErrorKind::WrongSecret => Status::WrongSecret,
                ErrorKind::WrongSigner => Status::WrongSigner,
                ErrorKind::Damaged => Status::Damaged,
                ErrorKind::Unsupported | ErrorKind::KdfLimit => Status::Unsupported,
                ErrorKind::Io | ErrorKind::InvalidInput => Status::Failed,
            },
            _ => Status::Failed,
        }
    }

    /// Whether the job may succeed if less runs beside it. Nothing has been changed yet.
    pub(crate) fn is_shortage(&self) -> bool {
        use io::ErrorKind::{OutOfMemory, QuotaExceeded, StorageFull};
        let error: &io::Error = match self.cause() {
            Self::Open(error) | Self::Create(error) => error,
            Self::Library(Error::Write(error)) => error,
            cause => return matches!(cause, Self::Library(Error::Memory { .. })),
        };
        matches!(error.kind(), OutOfMemory | QuotaExceeded | StorageFull)
            || os::is_out_of_descriptors(error)
    }
}

pub(crate) trait About<T> {
    /// Says which file an error concerns.
    fn about(self, subject: &Name) -> Result<T>;
}

impl<T, F: Into<Failure>> About<T> for Result<T, F> {
    fn about(self, subject: &Name) -> Result<T> {
        self.map_err(|failure| Failure::new(subject, failure))
    }
}
