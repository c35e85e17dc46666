//! The events of the work on folders, in words.

use std::fmt::Display;
use std::io;
use std::path::Path;

use super::Reporter;
use crate::cli::messages::Verbosity;
use crate::disk::{CanonicalPath, Observer};
use crate::error::os_message;
use crate::failure::Failure;
use crate::folder::{
    BatchEvent, MetadataLoss, PackEvent, RestoreEvent, Sink, SkipReason, WalkEvent,
};
use crate::mirror::{MirrorEvent, MirrorSink};
use crate::mutex::lock;
use crate::name::{Name, escape, escape_bytes};

impl Observer for Reporter<'_> {
    fn on_read(&self, len: u64) {
        self.context.console.on_read(len);
    }

    fn on_terminal(&self) {
        self.context.console.on_terminal();
    }

    fn on_stalled_search(&self, name: &Name) {
        self.context.console.on_stalled_search(name);
    }

    fn on_wait(&self, path: &Path) {
        self.context.console.on_wait(path);
    }
}

impl Sink for Reporter<'_> {
    fn fail(&self, failure: &Failure) {
        self.raise_status(self.context.console.fail(failure));
        if let Some(name) = failure.subject() {
            self.print_json(name, Some(failure.cause()));
        }
        lock(&self.counts).failed += 1;
    }

    fn has_failed(&self) -> bool {
        lock(&self.counts).failed > 0
    }

    fn has_only_failed(&self) -> bool {
        let counts = lock(&self.counts);
        counts.failed > 0 && counts.done == 0
    }

    fn on_walk(&self, path: &Path, event: WalkEvent) {
        let warn = |warning: &str| self.context.console.warn(&Name::of(path), warning);
        match event {
            WalkEvent::Leftover => {
                if lock(&self.counts).leftovers.insert(CanonicalPath::of(path)) {
                    warn(
                        "an interrupted run left this, and it may hold plaintext\n\
                        hint: remove it, unless a run on another machine is still writing it",
                    );
                }
            }
            WalkEvent::IsTheBackup => {
                warn("this is the backup itself, which would be deleted with its source")
            }
            WalkEvent::StillChanging => {
                warn("new names kept appearing in it, so the latest may have been missed")
            }
        }
    }

    fn on_batch(&self, name: &Name, event: BatchEvent) {
        use BatchEvent::*;
        let console = self.context.console;
        let warn = |warning: &str| console.warn(name, warning);
        match event {
            Skipped(reason) => self.skip(name, reason),
            SkippedNonFiles { first, count: 1 } => warn(&format!("skipped {first}, which is a symbolic link or special file")),
            SkippedNonFiles { first, count } => warn(&format!("skipped {count} symbolic links or special files, such as {first}; -v lists them")),
            SkippedEncrypted { first, count: 1 } => warn(&format!("skipped {first}, which is named as an encrypted file")),
            SkippedEncrypted { first, count } => warn(&format!("skipped {count} files named *.aegis, such as {first}; -v lists them")),
            NoPlaintextFound => warn("no file to encrypt was found in it"),
            NoCiphertextFound => warn("no file named *.aegis was found in it"),
            OnlyClutterFound => warn("it holds only what systems leave behind"),
            NotRemoved => warn("not removed, because this run did not write its output"),
            NewerThanOutput => warn("skipped, though it is newer than its output"),
            RedirectedInput => console.notice(name, "skipped, because the shell has redirected this run's output into it; its old output is kept"),
            ClashesWith(folder) => warn(&format!("a restore cannot give both this file and the folder {folder}\n\
                hint: remove the one that is out of date, as --update --delete does")),
            MergedWith(other) => warn(&format!("this file system takes it for {other}, so a restore gives one folder for both")),
        }
    }

    fn on_pack(&self, path: &Path, event: PackEvent) {
        use PackEvent::*;
        let notice_if_verbose = |message: &str| self.notice_if_verbose(&Name::of(path), message);
        let warn = |warning: &str| self.context.console.warn(&Name::of(path), warning);
        let warn_once = |warning: &str| self.warn_of_first(&Name::of(path), warning);
        match event {
            EmptySource => warn("no file to pack was found in it"),
            Packed => notice_if_verbose("packed"),
            Excluded => notice_if_verbose("skipped: it is excluded"),
            IsTheArchive => notice_if_verbose("skipped: it is the archive"),
            OtherFileSystem => {
                notice_if_verbose("its contents are skipped: it is another file system")
            }
            Temporary => warn("left out: it is named as our temporary files are"),
            Special => warn("left out: it is a socket, device or FIFO"),
            Vanished => warn("left out: it was removed or renamed during the walk"),
            Displaced => warn(
                "another kind of file replaced it after it was packed, and that file was left out",
            ),
            ChangedWhileRead => {
                warn("it changed while it was read; the archive holds what was read")
            }
            OpensTheArchive => warn(&format!(
                "it opens this {}, and is packed in it; keep a copy elsewhere",
                self.container()
            )),
            UnreadableAttributes(error) => warn_once(&format!(
                "left out attributes that cannot be read: {}",
                os_message(&error)
            )),
            LeftOutAcl(name) => warn_once(&format!("left out its ACL ({})", escape(&name))),
            LeftOutAttribute(name) => {
                warn_once(&format!("left out its attribute {}", escape(&name)))
            }
            LeftOutLargeAttribute(name) => warn_once(&format!(
                "left out its attribute {}, which has over 2 MiB",
                escape(&name)
            )),
        }
    }

    fn on_restore(&self, name: &Name, event: RestoreEvent) {
        use RestoreEvent::*;
        let console = self.context.console;
        let warn = |warning: &str| console.warn(name, warning);
        let warn_once = |warning: &str| self.warn_once(name, warning);
        match event {
            Restored => self.notice_if_verbose(name, "unpacked"),
            AlreadyThere => self.notice_if_verbose(name, "skipped: it is there already"),
            SkippedUnlike => warn("skipped, though it is not as the archive has it"),
            Merged => warn("this file system takes it for another folder of the backup"),
            Special => warn("left out: it is a device, a FIFO or of an unknown type"),
            LeadingSlash => warn_once("a leading / is left out of this name, and of any others"),
            Twice => warn("two entries have this name; the later is kept"),
            Narrowed => console.notice(
                name,
                format_args!(
                    "it was there already, and is now as private as in the {}",
                    self.container()
                ),
            ),
            StaysOpen => warn(&format!(
                "it is private in the {}, but others can enter it here, and may read what is restored",
                self.container()
            )),
            Lost => console.damage(name, "lost"),
            FilledHoles => warn_once(
                "this file system makes no holes, so zeros take up space here and elsewhere",
            ),
            Lacks(loss) => self.report_loss(name, loss),
        }
    }
}

impl MirrorSink for Reporter<'_> {
    fn on_mirror(&self, name: &Name, event: MirrorEvent) {
        let console = self.context.console;
        match event {
            MirrorEvent::HasOtherKeys => {
                let notice = "it does not show the keys, signer and cost that are given, so it and all like it are written again";
                console.notice(name, notice);
            }
            MirrorEvent::Removed => {
                lock(&self.counts).removed += 1;
                self.inform(name, "removed: its input is gone");
            }
            MirrorEvent::NotTidied => {
                console.warn(name, "cannot be read, so nothing in it is removed")
            }
            MirrorEvent::RemovalsCancelled => {
                console.say("--delete removes nothing, because something has failed")
            }
        }
    }
}

impl Reporter<'_> {
    /// Prints a notice about a single entry, but only with `--verbose`.
    fn notice_if_verbose(&self, name: &Name, message: impl Display) {
        if self.context.console.verbosity == Verbosity::Verbose {
            self.context.console.notice(name, message);
        }
    }

    fn warn_once(&self, name: &Name, warning: &str) {
        if lock(&self.counts).warnings.insert(warning.into()) {
            self.context.console.warn(name, warning);
        }
    }

    /// Gives a warning that may apply to many files only for the first, unless the run is verbose.
    pub(super) fn warn_of_first(&self, name: &Name, warning: &str) {
        if self.context.console.verbosity == Verbosity::Verbose {
            self.context.console.warn(name, warning);
        } else {
            self.warn_once(name, &format!("{warning}; -v lists any others"));
        }
    }

    fn skip(&self, name: &Name, reason: SkipReason) {
        let mut counts = lock(&self.counts);
        counts.skipped += 1;
        match reason {
            SkipReason::Symlink | SkipReason::Special => counts.skipped_as_special += 1,
            SkipReason::OutputExists | SkipReason::Current => counts.skipped_with_output += 1,
            _ => {}
        }
        let reason = match reason {
            SkipReason::OutputExists => "its output exists",
            SkipReason::Current => "its output is up to date",
            SkipReason::Excluded => "it is excluded",
            SkipReason::AlreadyRekeyed => "a new secret opens it already",
            SkipReason::Symlink => "it is a symbolic link",
            SkipReason::Special => "it is a special file",
            SkipReason::OutputDirectory => "it is the output directory",
            SkipReason::Secret => "it holds a secret that is in use",
            SkipReason::Temporary => "it is a temporary file of ours",
            SkipReason::HasSuffix => "its name ends in .aegis",
            SkipReason::LacksSuffix => "its name does not end in .aegis",
        };
        self.inform(name, format_args!("skipped: {reason}"));
    }

    /// A file system that cannot store some metadata for one file cannot store it for any, so most
    /// of these warnings are given only once.
    fn report_loss(&self, name: &Name, loss: MetadataLoss) {
        let warn_once = |warning: &str| self.warn_once(name, warning);
        let cannot_set = |what: &str, error: io::Error| {
            self.warn_of_first(name, &format!("cannot set its {what}: {}", os_message(&error)));
        };
        match loss {
            MetadataLoss::Owner(error) => cannot_set("owner", error),
            MetadataLoss::Mode(error) => cannot_set("mode", error),
            MetadataLoss::Time(error) => cannot_set("time", error),
            MetadataLoss::Acl(error) => cannot_set("ACL", error),
            MetadataLoss::Rights => warn_once(
                "ACLs and capabilities are left out here and elsewhere; --same-owner restores them",
            ),
            MetadataLoss::SystemAttribute(attribute) => {
                let attribute = escape_bytes(&attribute);
                self.warn_of_first(
                    name,
                    &format!(
                        "left out its attribute {attribute}, which is not a user's on this system"
                    ),
                )
            }
            MetadataLoss::Attribute(_, error) if error.kind() == io::ErrorKind::Unsupported => {
                warn_once("this file system keeps no attributes, so all are left out")
            }
            MetadataLoss::Attribute(attribute, error) => {
                let attribute = escape_bytes(&attribute);
                let cause = os_message(&error);
                self.warn_of_first(name, &format!("left out its attribute {attribute}: {cause}"));
            }
        }
    }
}
