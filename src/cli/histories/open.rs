//! A history whose secrets are at hand.

use std::cell::OnceCell;
use std::path::Path;

use jiff::Timestamp;

use super::describe::{describe_age, describe_group, local_time};
use crate::cli::args::SnapshotArgs;
use crate::cli::decryption::{DecryptionSetup, FileOpener};
use crate::cli::reporter::Reporter;
use crate::disk::FileSet;
use crate::failure::{About, Failure, HistoryError, Result, UsageError};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::snapshot::{RunId, Series, SnapshotHeader};
use crate::history::{
    Choice, History, HistoryReader, OpenedSnapshot, SnapshotIndex, Trust, When, choose,
    choose_by_name,
};
use crate::name::Name;
use crate::os;

/// A refusal names at most this many series.
const MAX_SERIES_SHOWN: usize = 10;

/// The history that `path` names, if it names one. A snapshot can be chosen only from a directory.
pub(crate) fn find_history(path: &Path, args: &SnapshotArgs) -> Result<Option<History>> {
    // A path that leads nowhere is left to fail as any missing input does.
    if let Some(option) = args.choosing_option()
        && (path == "-" || os::stat(path).is_ok() && !os::is_directory(path))
    {
        return Err(Failure::new(
            &Name::of(path),
            UsageError::Needs(option, "a history's directory"),
        ));
    }
    History::find(path)
}

/// Prompts for the secrets that the snapshots `ids` need. Those that cannot be read fail later.
pub(crate) fn ask_for_snapshots<'a>(
    setup: DecryptionSetup<'a>,
    history: &History,
    ids: &[RunId],
) -> Result<FileOpener<'a>> {
    let header_of = |id: &RunId| Some(History::read_info(&history.snapshot_path(id)).ok()?.header);
    setup.ask_for(ids.iter().rev().filter_map(header_of))
}

/// The history's files, and `others`. Nothing may be written over any of them.
pub(crate) fn files_of_history(history: &History, mut others: FileSet) -> FileSet {
    for path in history.files() {
        others.insert_path(&path);
    }
    others
}

pub(crate) struct OpenHistory<'a> {
    pub reader: HistoryReader<'a>,
    pub opener: &'a FileOpener<'a>,
    pub reporter: &'a Reporter<'a>,
    trust: Trust,
    index: OnceCell<SnapshotIndex>,
}

impl<'a> OpenHistory<'a> {
    pub(crate) fn new(
        history: &'a History,
        opener: &'a FileOpener<'a>,
        reporter: &'a Reporter<'a>,
        threads: usize,
        trusts_all: bool,
    ) -> Self {
        for failure in history.renamed_failures() {
            reporter.context.console.warn_of(&failure);
        }
        // A snapshot cannot be checked past its damage, though salvage can do without some.
        let strictness = if opener.strictness == Strictness::Salvage {
            Strictness::Salvage
        } else {
            Strictness::Strict
        };
        let decryptor = &opener.keys.decryptor;
        let signers = decryptor.keyring.signers.keys.clone();
        Self {
            reader: HistoryReader { history, decryptor, sink: reporter, strictness, threads },
            opener,
            reporter,
            trust: Trust::of_reader(history, signers, trusts_all),
            index: OnceCell::new(),
        }
    }

    pub(crate) fn history(&self) -> &'a History {
        self.reader.history
    }

    /// The first line of every snapshot, which is read only once it is needed.
    pub(crate) fn index(&self) -> &SnapshotIndex {
        self.index.get_or_init(|| SnapshotIndex::read(&self.reader, &self.trust))
    }

    /// Gives the failure of reading a snapshot its details and its hint.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        Failure::OfSnapshot(self.opener.keys.explain(failure).into())
    }

    pub(crate) fn header(&self, id: &RunId) -> Result<&SnapshotHeader> {
        self.index().get(id).map(|info| &info.header).ok_or_else(|| self.failure_of(id))
    }

    /// Reports each snapshot that the index lacks.
    pub(crate) fn report_unopened(&self) {
        for (id, _) in &self.index().unopened {
            self.reporter.fail(&self.failure_of(id));
        }
    }

    /// Opens a snapshot that the index lacks once more, to learn why.
    fn failure_of(&self, id: &RunId) -> Failure {
        let name = Name::of(&self.history().snapshot_path(id));
        self.open(id)
            .err()
            .unwrap_or(Failure::new(&name, Failure::general("could not be read a moment ago")))
    }

    pub(crate) fn open(&self, id: &RunId) -> Result<OpenedSnapshot> {
        self.announce(self.reader.read_snapshot(id, &Series::random()?, None))
    }

    /// Reads the snapshots `ids` one at a time, last first. Those that fail are reported, and left out.
    pub(crate) fn open_all(&self, ids: &[RunId]) -> Result<impl Iterator<Item = OpenedSnapshot>> {
        let snapshots = self.reader.read_backwards(ids)?;
        Ok(snapshots.filter_map(|read| {
            self.announce(read).inspect_err(|failure| self.reporter.fail(failure)).ok()
        }))
    }

    fn announce(&self, read: Result<OpenedSnapshot>) -> Result<OpenedSnapshot> {
        let opened = read.map_err(|failure| self.explain(failure))?;
        self.opener.keys.report_sender(&opened.name, &opened.report);
        if let Some(damage) = &opened.report.header_damage {
            self.reporter.context.console.damage(&opened.name, damage);
        }
        Ok(opened)
    }

    /// Opens the snapshot that `args` choose, and says which it is.
    pub(crate) fn open_chosen(&self, args: &SnapshotArgs) -> Result<OpenedSnapshot> {
        let is_by_id = matches!(args.at, Some(When::IdStart(_)));
        let opened = if is_by_id || !self.reader.has_plugin() {
            self.open(&self.choose(args.at.as_ref(), args.host.as_deref())?)?
        } else {
            self.open_by_name(args)?
        };
        let header = &opened.snapshot.header;
        let age = describe_age(&header.id);
        if args.at.is_none()
            && header.id.time > Timestamp::now()
            && self.history().snapshots.last() != Some(&header.id)
        {
            let warning = "it counts as the newest, but is dated in the future, and another copy of the history has gone on without it\nhint: --at today takes the latest by date";
            self.reporter.context.console.warn(&opened.name, warning);
        }
        if !is_by_id && self.index.get().is_some_and(SnapshotIndex::has_several_groups) {
            let notice = format!(
                "{age}; it has {}, and the history has other groups too",
                describe_group(header)
            );
            self.reporter.context.console.notice(&opened.name, notice);
        } else {
            self.reporter.inform(&opened.name, age);
        }
        Ok(opened)
    }

    pub(crate) fn choose(&self, when: Option<&When>, host: Option<&str>) -> Result<RunId> {
        let history = self.history();
        let until = match when {
            Some(When::IdStart(_)) => {
                return choose_by_name(&history.snapshots, when).about(&history.name());
            }
            Some(When::By(until)) => Some(*until),
            None => None,
        };
        match choose(self.index(), until, host.map(str::as_bytes), Timestamp::now()) {
            Choice::Snapshot(id) => Ok(id),
            Choice::Unopened(id) => Err(self.failure_of(&id)),
            Choice::Untrusted(id) => {
                let newest = self.index().newest_of_each_series();
                Err(self.untrusted(&id, newest.into_iter().map(|info| &info.header)))
            }
            Choice::Nothing => Err(Failure::new(&history.name(), HistoryError::NoneAt)),
        }
    }

    /// A plugin may need a touch for each file, so only the snapshot that its name suggests is opened.
    fn open_by_name(&self, args: &SnapshotArgs) -> Result<OpenedSnapshot> {
        let history = self.history();
        let opened = self
            .open(&choose_by_name(&history.snapshots, args.at.as_ref()).about(&history.name())?)?;
        let header = &opened.snapshot.header;
        if args.host.as_ref().is_some_and(|host| header.host() != Some(host.as_bytes())) {
            let failure = Failure::usage(
                "it is another host's, and with a plugin no other snapshot is opened",
            )
            .with_hint("`aegis-enc list --snapshots` shows the IDs that --at takes");
            return Err(Failure::new(&opened.name, failure));
        }
        let lacks_signature = opened.authorship.signer.is_none()
            && history.snapshots.iter().any(|id| history.is_signed(id));
        if lacks_signature && !self.trust.covers(header, &opened.authorship) {
            return Err(self.untrusted(&header.id, [header].into_iter()));
        }
        Ok(opened)
    }

    fn untrusted<'h>(
        &self,
        id: &RunId,
        newest_of_each: impl Iterator<Item = &'h SnapshotHeader>,
    ) -> Failure {
        let mut hint = String::from(
            "give --signer FILE, or choose a snapshot yourself; the newest of each series is",
        );
        for header in newest_of_each.take(MAX_SERIES_SHOWN) {
            hint += &format!(
                "\n  --at {}  ({}, {})",
                header.id,
                local_time(header.id.time),
                describe_group(header)
            );
        }
        let message = "anyone with the public key could have written it, and it is not known to belong with the other snapshots";
        Failure::new(
            &Name::of(&self.history().snapshot_path(id)),
            Failure::usage(message).with_hint(hint),
        )
    }
}
