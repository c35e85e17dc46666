//! Reading an archive or a snapshot, and reporting what is damaged, lost or not found.

use std::ffi::OsString;

use super::gaps::{report_absent, report_gaps, warn_of_gaps};
use super::requested::RequestedPaths;
use crate::archive::{
    self, EntryKind, Event, EventHandler, Parents, ReadMode, Selection, TarWarning,
};
use crate::cli::args::SnapshotArgs;
use crate::cli::decryption::{FileOpener, report_reading};
use crate::cli::histories::OpenHistory;
use crate::cli::messages::Console;
use crate::cli::reporter::Reporter;
use crate::disk::{FileSet, Input};
use crate::failure::{About, Failure, HistoryError, RestoreError, Result, Status, VerifyError};
use crate::file::Reader;
use crate::folder::{Excludes, Job, Sink};
use crate::history::{OpenExisting, OpenedSnapshot, Order, RestoreSettings, restore};
use crate::name::Name;

pub(crate) struct OpenArchive<'a> {
    pub(super) paths: &'a [OsString],
    pub(super) read_mode: ReadMode,
    pub(super) destination: Destination,
    pub(super) excludes: Excludes,
    pub(super) contents: Contents<'a>,
    pub name: Name,
    /// The archive's and the secrets' files, which nothing may replace.
    pub files_in_use: FileSet,
}

/// Where the entries go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Folder,
    /// Standard output or a program, which cannot give back what it has been sent.
    Stream,
    /// A comparison with the source. The comparison reports the files that a snapshot lacks, so
    /// reading need not.
    Comparison,
}

pub(crate) enum Contents<'a> {
    Archive(Box<Reader<Input<'a>>>),
    Snapshot(Box<OpenedSnapshot>, &'a OpenHistory<'a>),
}

impl<'a> Contents<'a> {
    /// Opens the snapshot that `args` choose if there is a `history`, and else the input of `job`.
    /// Returns the name of the file too.
    pub(crate) fn open<'j: 'a>(
        opener: &FileOpener<'j>,
        job: &mut Job<'j>,
        history: Option<&'a OpenHistory<'a>>,
        args: &SnapshotArgs,
    ) -> Result<(Self, Name)> {
        let Some(history) = history else {
            return Ok((
                Self::Archive(opener.open(job)?.reader().about(&job.name())?.into()),
                job.name(),
            ));
        };
        let opened = history.open_chosen(args)?;
        let name = opened.name.clone();
        Ok((Self::Snapshot(opened.into(), history), name))
    }
}

impl<'a> OpenArchive<'a> {
    /// All of `contents`, to be compared with a source.
    pub(crate) fn for_comparison(contents: Contents<'a>, name: Name) -> Self {
        Self {
            paths: &[],
            read_mode: ReadMode::Unpack,
            destination: Destination::Comparison,
            excludes: Excludes::default(),
            contents,
            name,
            files_in_use: FileSet::default(),
        }
    }

    pub(crate) fn history(&self) -> Option<&'a OpenHistory<'a>> {
        if let Contents::Snapshot(_, history) = self.contents { Some(history) } else { None }
    }

    /// Gives the archive's events to `visit`. For a snapshot, `open_existing` may find files whose
    /// contents need not be sent.
    pub(crate) fn read(
        &mut self,
        reporter: &Reporter<'_>,
        open_existing: Option<OpenExisting<'_>>,
        visit: EventHandler<'_>,
    ) -> Result<()> {
        let console = reporter.context.console;
        let name = &self.name.clone();
        let requested = RequestedPaths::new(self.paths);
        let paths = requested.spellings();
        let excludes = self.excludes.clone();
        let is_excluded = excludes.archive_filter();
        let exclusion = excludes.has_patterns().then_some(&is_excluded as _);
        let parents = if self.destination == Destination::Folder {
            Parents::Wanted
        } else {
            Parents::Unwanted
        };
        let mut selection = Selection::new(&paths, exclusion, parents);
        let mut log = DamageLog::default();

        let read = self.read_contents(&mut selection, &mut log, reporter, open_existing, visit);
        let report = match &self.contents {
            Contents::Archive(plaintext) => plaintext.report(),
            Contents::Snapshot(opened, _) => opened.report.clone(),
        };
        let fatal_damage =
            report.layer_damage.clone().filter(|_| self.read_mode != ReadMode::Salvage);
        if let Some(error) = read.err().or(fatal_damage.map(Into::into)) {
            console.report_repairs(name, report.parity);
            let was_stopped = matches!(error, archive::Error::Stopped(_));
            return if was_stopped { Ok(()) } else { Err(Failure::new(name, error)) };
        }
        log.is_damaged |= report_reading(console, name, &report) == Status::Salvaged;
        self.report_not_found(&requested.not_found(&selection), &log, reporter);
        if log.is_damaged && !log.has_saved_any {
            return Err(Failure::new(name, VerifyError::NothingSalvaged));
        }
        reporter.count_one(0, if log.is_damaged { Status::Salvaged } else { Status::Done });
        Ok(())
    }

    fn read_contents(
        &mut self,
        selection: &mut Selection<'_>,
        log: &mut DamageLog,
        reporter: &Reporter<'_>,
        open_existing: Option<OpenExisting<'_>>,
        visit: EventHandler<'_>,
    ) -> Result<(), archive::Error> {
        let Self { read_mode, destination, .. } = *self;
        let console = reporter.context.console;
        let is_snapshot = self.history().is_some();
        let watch: EventHandler<'_> = &mut |event| {
            log.note(&event, is_snapshot, &self.name, console);
            // Each piece has been checked by itself, and a stream keeps it even if the rest is lost.
            log.has_saved_any |= is_snapshot
                && destination == Destination::Stream
                && matches!(event, Event::Data(..));
            visit(event)
        };
        let (snapshot, history) = match &mut self.contents {
            Contents::Archive(plaintext) => {
                return archive::read(&mut **plaintext, selection, read_mode, watch);
            }
            Contents::Snapshot(opened, history) => (&opened.snapshot, *history),
        };
        let order =
            if destination == Destination::Stream { Order::OfSnapshot } else { Order::OfParts };
        let problems = restore(
            snapshot,
            &history.reader,
            selection,
            RestoreSettings { read_mode, order, open_existing },
            watch,
        )?;
        if read_mode == ReadMode::List && self.paths.is_empty() {
            warn_of_gaps(&problems.unreadable, console);
        } else if destination != Destination::Comparison {
            report_gaps(&problems.unreadable, snapshot, history);
        }
        if problems.has_damage && read_mode == ReadMode::Salvage {
            log.is_damaged = true;
        } else if problems.has_damage {
            let error = if log.lost_files > 0 {
                HistoryError::LacksFiles(log.lost_files)
            } else {
                HistoryError::HarmlessDamage
            };
            reporter.fail(&Failure::new(&self.name, error));
        }
        Ok(())
    }

    fn report_not_found(&self, paths: &[&[u8]], log: &DamageLog, reporter: &Reporter<'_>) {
        if let Contents::Snapshot(opened, history) = &self.contents {
            return report_absent(paths, &opened.snapshot, history);
        }
        for stored in paths.iter().map(|path| Name::stored(path)) {
            if log.has_lost_names {
                reporter.context.console.damage(&stored, "not found in what is left");
            } else {
                reporter.fail(&Failure::new(&stored, RestoreError::NotInArchive));
            }
        }
    }
}

/// Prints the damage that reading meets, and remembers how much has been lost and saved.
#[derive(Default)]
struct DamageLog {
    is_damaged: bool,
    has_lost_names: bool,
    lost_files: usize,
    has_saved_any: bool,
    /// Whether finishing the current entry counts as saving something.
    is_entry_worth_saving: bool,
}

impl DamageLog {
    fn note(&mut self, event: &Event<'_>, is_snapshot: bool, archive: &Name, console: &Console) {
        match event {
            // A snapshot has all its folders even when every part is lost.
            Event::Start(entry) => {
                self.is_entry_worth_saving = !is_snapshot || entry.kind != EntryKind::Directory
            }
            Event::End => self.has_saved_any |= self.is_entry_worth_saving,
            Event::Damage(damage) => {
                self.is_damaged = true;
                console.damage(archive, damage);
            }
            Event::Lost(entry) if entry.kind == EntryKind::Directory => {}
            Event::Lost(entry) => {
                self.lost_files += 1;
                console.damage(&Name::stored(&entry.path), "lost");
            }
            Event::UnknownEntriesLost => {
                self.has_lost_names = true;
                console
                    .damage(archive, "any other entries there are lost, and their names with them");
            }
            Event::TarWarning(warning) => console.warn(archive, describe(warning)),
            Event::Unchanged(..) => self.has_saved_any = true,
            Event::Data(..) | Event::Parent(_) | Event::OwnFrame(_) => {}
        }
    }
}

fn describe(warning: &TarWarning) -> String {
    match warning {
        TarWarning::TrailingData => "passed over what follows the end of its tar".into(),
        TarWarning::MissingEndBlocks => {
            "its tar has no end mark, so the program that wrote it may have been cut short".into()
        }
        TarWarning::NoEntries => "it holds only zeros, which is a tar with nothing in it".into(),
        TarWarning::DamagedParent(path) => {
            let folder = Name::stored(path);
            format!(
                "it is damaged where the folder {folder} is stored, so that folder's attributes are not restored"
            )
        }
    }
}
