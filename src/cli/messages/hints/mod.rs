//! The next step that goes with a failure.

mod history;
mod library;

use std::io;
use std::path::Path;

use crate::cipher::Backend;
use crate::cli::messages::path_for_shell;
use crate::error::{Error, ForeignFormat};
use crate::failure::{
    DiskError, EditError, Failure, PlanError, ProgramError, RestoreError, SecretError, Status,
    UsageError, VerifyError,
};
use crate::history::History;
use crate::name::Name;
use history::{SHOW_SNAPSHOTS, history_hint};
use library::library_hint;

const TRY_LATER: &str = "run this again when nothing is writing to it";
const DAMAGED_SNAPSHOT: &str = "the other snapshots do not need this file; --at chooses one, and `aegis-enc prune --drop ID` removes this one";
const INVISIBLE: &str = "pasting from a web page or document can add those; type it again";

/// The names of the options for each kind of secret.
struct SecretOptions {
    key: &'static str,
    recipient: &'static str,
    recipients_file: &'static str,
    passphrase_file: &'static str,
}

const PLAIN: SecretOptions = SecretOptions {
    key: "-k",
    recipient: "-r",
    recipients_file: "-R",
    passphrase_file: "--passphrase-file",
};
const NEW: SecretOptions = SecretOptions {
    key: "--new-key",
    recipient: "--new-recipient",
    recipients_file: "--new-recipients-file",
    passphrase_file: "--new-passphrase-file",
};

/// The facts about the command that a hint needs in order to name the right options.
#[derive(Clone, Copy)]
struct HintContext {
    options: &'static SecretOptions,
    is_of_archive: bool,
}

impl HintContext {
    fn salvage(self) -> &'static str {
        if self.is_of_archive {
            "`aegis-enc unpack --salvage` restores what is intact"
        } else {
            "`aegis-enc decrypt --salvage -o PATH` saves what is intact"
        }
    }
}

pub(super) fn hint(failure: &Failure) -> Option<String> {
    hint_in(failure, HintContext { options: &PLAIN, is_of_archive: false })
}

fn hint_in(failure: &Failure, context: HintContext) -> Option<String> {
    match failure {
        Failure::About(name, inner) => {
            // Damage may have cost the first bytes, by which an archive is otherwise known.
            let is_damaged_archive =
                name.to_string().ends_with(".tar.zst.aegis") && inner.status() == Status::Damaged;
            let context = HintContext {
                is_of_archive: context.is_of_archive || is_damaged_archive,
                ..context
            };
            hint_about(name, inner).or_else(|| hint_in(inner, context))
        }
        Failure::OfNewSecret(inner) => hint_in(inner, HintContext { options: &NEW, ..context }),
        Failure::OfArchive(inner) => hint_in(inner, HintContext { is_of_archive: true, ..context }),
        Failure::OfSnapshot(inner) if inner.status() == Status::Damaged => {
            Some(DAMAGED_SNAPSHOT.into())
        }
        Failure::OfSnapshot(inner) => hint_in(inner, context),
        Failure::Message(message) => message.hint.clone(),
        Failure::History(error) => history_hint(error),
        Failure::Library(error) => library_hint(error, context),
        Failure::Usage(error) => usage_hint(error, context),
        Failure::Secret(error) => secret_hint(error, context),
        Failure::Verify(error) => verify_hint(error, context),
        Failure::Disk(error) => disk_hint(error, context),
        Failure::Plan(error) => plan_hint(error),
        Failure::Restore(error) => restore_hint(error),
        Failure::Archive(crate::archive::Error::NotAnArchive) => {
            Some("`aegis-enc decrypt` gives its contents".into())
        }
        Failure::Edit(EditError::NoMemoryDirectory) => Some(
            "set XDG_RUNTIME_DIR to a directory on a tmpfs; in Docker, --tmpfs DIR makes one"
                .into(),
        ),
        Failure::Edit(EditError::ReturnedAtOnce) => {
            Some("an editor that opens a window needs an option such as --wait".into())
        }
        Failure::SelfTest => Some("do not trust this build on this machine".into()),
        Failure::FaultyBackend(_) => Backend::fastest_correct().map(|correct| {
            format!("the CPU or its emulator is faulty; --backend {correct} avoids the fault")
        }),
        Failure::Archive(_) | Failure::Program(_) | Failure::Warned => None,
    }
}

/// The hints that need the name of the file or program.
fn hint_about(name: &Name, failure: &Failure) -> Option<String> {
    match failure {
        Failure::Program(ProgramError::Start(_)) if name.to_string().contains(' ') => Some(
            "--exec uses no shell, so give the program and its arguments as separate words".into(),
        ),
        Failure::Plan(PlanError::InputIsDirectory) if name.path().is_some_and(is_history) => {
            Some("it is a history, whose files `aegis-enc restore` gives back".into())
        }
        Failure::Verify(VerifyError::Repairable(_)) => Some(repair_hint(name)),
        Failure::Library(Error::Foreign(ForeignFormat::Age)) => {
            Some(age_hint(name, "-R me.pub", " -i key.txt"))
        }
        Failure::Library(Error::Foreign(ForeignFormat::AgePassphrase)) => {
            Some(age_hint(name, "-p", ""))
        }
        Failure::Secret(SecretError::AgeProtected) => Some(age_hint(name, "-p -a", "")),
        _ => None,
    }
}

fn is_history(path: &Path) -> bool {
    History::at_directory(path).is_some()
}

/// We do not read age's files, but age can hand one over with no plaintext on disk.
fn age_hint(name: &Name, secret: &str, identity: &str) -> String {
    let old = name.path().unwrap_or(Path::new("old.age"));
    let new = if old.extension() == Some("age".as_ref()) {
        old.with_extension("aegis")
    } else {
        old.with_added_extension("aegis")
    };
    let [old, new] = [old, &new].map(path_for_shell);
    format!("convert it with `aegis-enc encrypt {secret} -o {new} --exec age -d{identity} {old}`")
}

pub(super) fn repair_hint(name: &Name) -> String {
    let file = name.path().map_or("FILE".into(), path_for_shell);
    format!("`aegis-enc repair {file}` mends the file itself, and needs no secret")
}

fn usage_hint(error: &UsageError, context: HintContext) -> Option<String> {
    use UsageError::*;
    let SecretOptions { key, recipients_file, .. } = context.options;
    let hint = match error {
        Argument(error) => return library_hint(error, context),
        NoInput { examples } => &format!("for example\n{examples}"),
        StdinTwice => "name a file, or pass the secret as /dev/fd/3 with `3<`",
        OneInputOnly(_) => "run it once for each, or see --output-dir",
        NoSuffix | NoOutputName | NoArchiveName => "give -o PATH, or -c for standard output",
        BinaryToTerminal => "give -o PATH, redirect it, or for `encrypt` add --armor",
        NoKey => "give its key file with -k FILE",
        RecipientIsFile => &format!(
            "{recipients_file} takes a file of public keys, and {key} a file of secret keys"
        ),
        RecipientIsDirectory => "to walk a directory, spell out --recursive",
        UnknownBackend | MissingBackend(_) => {
            let names: Vec<_> = Backend::available().map(|one| one.kind().name()).collect();
            &format!("this CPU has {}", names.join(", "))
        }
        SeveralIds(_) | NoSuchId(_) => SHOW_SNAPSHOTS,
        MirrorHoldsSource => "give an --output-dir that is apart from the source",
        _ => return None,
    };
    Some(hint.into())
}

fn secret_hint(error: &SecretError, context: HintContext) -> Option<String> {
    use SecretError::*;
    let recipient = context.options.recipient;
    let hint = match error {
        Wrong(_, Some(_)) => INVISIBLE,
        Wrong(slots, None) => &format!("it is encrypted to {slots}"),
        NoSlotForPlugin(slots) => &format!(
            "it is encrypted to {slots}. A plugin cannot open what was encrypted to a plain age1 or age1pq1 key, \
            even if it holds that key: open it with another secret, and encrypt with -k and the plugin's identity"
        ),
        PassphraseAsArgument => {
            "the option takes no value, so the word after it was read as a file name; a script gives --passphrase-file or --passphrase-env"
        }
        NeedsPassphrase => "leave out -k, or add -p",
        KeyExists => "choose another name",
        PerhapsOwnKey => "if it is no such key, encrypt it without --rm and remove it",
        KeyAsPath => &format!("a secret key goes in a file, and a public key with {recipient}"),
        Mistyped(..) => "compare it with the original; a key is never corrected by guessing",
        _ => return None,
    };
    Some(hint.into())
}

fn verify_hint(error: &VerifyError, context: HintContext) -> Option<String> {
    use VerifyError::*;
    let hint = match error {
        NotIntact(_) | ImpossibleLength | BeyondRepair(_) | Appended(_) => context.salvage(),
        _ => return None,
    };
    Some(hint.into())
}

fn disk_hint(error: &DiskError, context: HintContext) -> Option<String> {
    use DiskError::*;
    let hint = match error {
        Exists if context.is_of_archive => {
            "--force replaces it, --skip-existing keeps it, and -C DIR unpacks elsewhere"
        }
        InTheWay if context.is_of_archive => "move it away, or choose another place with -C DIR",
        Create(error) if error.kind() == io::ErrorKind::InvalidFilename => {
            "most file systems take 255 bytes in a name, and .aegis adds 6; shorten it, name the output with -o, or use `aegis-enc pack`"
        }
        OutputIsDirectory => "name a file with -o, or a directory with --output-dir",
        Exists => "--force replaces it, and -o PATH writes elsewhere",
        Appeared => {
            "look at what is there; inputs whose names differ only in case need different outputs"
        }
        BlockDevice => "--force writes over it",
        InTheWay => "move it away; only a path given with -o is followed",
        OnlyCopy { .. } => "rename that file by hand; nothing else has its contents",
        Changed | ModifiedConcurrently | OutputGone | Torn | KeepsChanging | OpenForWriting => {
            TRY_LATER
        }
        AppendsToEncrypted => "write to a new file; `aegis-enc decrypt -c` joins several",
        MountPoint => {
            "a file that is mounted, as in a container, can only be written in place: use -c with `>`, or mount its directory"
        }
        NotText => "give -o PATH, redirect it, or add --force",
        _ => return None,
    };
    Some(hint.into())
}

fn plan_hint(error: &PlanError) -> Option<String> {
    use PlanError::*;
    let hint = match error {
        PlainOutput => "move it away; --force replaces it, and writes every other output again too",
        TooManyRemovals(..) => "without --max-delete, -n lists them",
        FolderHasName(_) => {
            "one of the two is out of date; decrypt this one by itself with -o PATH, and give --delete to the mirror's next run"
        }
        InputIsDirectory => {
            "--recursive takes each file in it; `aegis-enc backup` and `aegis-enc pack` take it as a whole"
        }
        OutputIsInput => "write to another file",
        InputIsRedirected => {
            "`>` empties a file before the command starts, so get it back from its encrypted copy or a backup"
        }
        PerhapsOutputName(_) => "every name is taken as an input; -o PATH names the output",
        _ => return None,
    };
    Some(hint.into())
}

fn restore_hint(error: &RestoreError) -> Option<String> {
    use RestoreError::*;
    let hint = match error {
        LinkedFolder => "remove the link to get a real folder, or choose another place with -C DIR",
        NotInArchive => "`aegis-enc list` shows the names",
        LinkToOther(_) => "unpack that file along with it",
        _ => return None,
    };
    Some(hint.into())
}
