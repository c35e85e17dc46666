//! What `list` and `unpack` do before and after they read an archive or a snapshot.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::mem;
use std::path::{Path, PathBuf};

use crate::archive::{self, Event, Parents, Purpose, Selection, Stopped, TarWarning, Visit};
use crate::cli::args::{ArchiveInput, InputArgs};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, check_stdout, report_reading};
use crate::cli::histories::{describe_age, find_history, open_snapshot, snapshot_files};
use crate::cli::messages::Status;
use crate::cli::reporter::Reporter;
use crate::disk::{CanonicalPath, FileSet, Input, Target, print};
use crate::failure::{About, Failure, HistoryError, RestoreError, Result, VerifyError};
use crate::file::{self, Reader};
use crate::folder::{Excludes, InputKind, Job, Plan, Sink};
use crate::format::Strictness;
use crate::history::snapshot::Snapshot;
use crate::history::{History, Order, PartReader, restore};
use crate::name::{Name, unescape};
use crate::os;

const PRINT_LEN: usize = 32 << 10;

pub(crate) struct OpenArchive<'a> {
    paths: &'a [OsString],
    purpose: Purpose,
    used_for: Use,
    excludes: Excludes,
    contents: Contents<'a>,

    pub name: Name,
    /// The archive's and the secrets' files, which nothing may replace.
    pub files_in_use: FileSet,
}

/// What the entries are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Folder,
    Stdout,
    /// A comparison finds by itself what a snapshot could not read.
    Comparison,
}

pub(crate) enum Contents<'a> {
    Archive(Box<Reader<Input<'a>>>),
    Snapshot(Box<(Snapshot, file::ReadReport)>, PartReader<'a>),
}

impl<'a> OpenArchive<'a> {
    /// Runs `work` on the unlocked archive. `stdout` is given if it will be written to.
    pub(crate) fn with(
        args: &ArchiveInput,
        purpose: Purpose,
        stdout: Option<&Target>,
        context: &Context<'_>,
        work: impl FnOnce(OpenArchive<'_>, &Reporter<'_>) -> Result<()>,
    ) -> Result<Status> {
        let (history, excludes) =
            (find_history(&args.archive, args.at.as_ref())?, args.excludes(context.console)?);
        let inputs = &input_of(&args.archive, history.as_ref());
        let strictness =
            if purpose == Purpose::Salvage { Strictness::Salvage } else { Strictness::Strict };
        let setup = DecryptionSetup::new(inputs, &args.secrets, &args.trust, strictness, context)?;
        let reporter = Reporter::new(false, context);
        let mut plan = Plan::read_only(&setup.given(inputs)?, &reporter);
        if let Some(stdout) = stdout {
            check_stdout(stdout, &plan, &setup.secret_reader)?;
            if stdout.is_terminal() {
                context.console.progress.mute();
            } else if stdout.is_pipe() {
                context.console.progress.hide_unless_asked_for();
            }
        }
        let Some(opener) = setup.ask(&mut plan)? else { return Ok(reporter.finish("read")) };

        let (total_len, job) = (plan.total_len(u64::MAX), &mut plan.jobs[0]);
        let (name, mut files_in_use) =
            (job.input.source.name(), opener.secret_reader.files.clone());
        files_in_use.insert(job.input.source.location(), &job.input.stat);
        for path in history.iter().flat_map(History::files) {
            if let Ok(stat) = os::stat(&path) {
                files_in_use.insert(CanonicalPath::of(&path), &stat);
            }
        }
        let done = Contents::open(&opener, job, history.as_ref(), &reporter).and_then(|contents| {
            reporter.expect_work(total_len.filter(|_| history.is_none()));
            let paths = &args.paths;
            let used_for = if stdout.is_some() { Use::Stdout } else { Use::Folder };
            work(
                OpenArchive { paths, purpose, used_for, excludes, contents, name, files_in_use },
                &reporter,
            )
        });
        reporter.report_if_failed(done.map_err(|failure| Failure::OfArchive(failure.into())));
        Ok(reporter.finish("read"))
    }

    /// All of `contents`, to be compared with a source.
    pub(crate) fn whole(contents: Contents<'a>, name: Name) -> Self {
        Self {
            paths: &[],
            purpose: Purpose::Unpack,
            used_for: Use::Comparison,
            excludes: Excludes::default(),
            contents,
            name,
            files_in_use: FileSet::default(),
        }
    }

    /// Prints what `line` makes of each entry, which it is given along with the files in use.
    pub(crate) fn print_lines(
        args: &ArchiveInput,
        context: &Context<'_>,
        mut line: impl FnMut(&archive::Entry, &FileSet) -> Result<String>,
    ) -> Result<Status> {
        Self::with(args, Purpose::List, Some(&Target::stdout()?), context, |archive, reporter| {
            let (mut text, files_in_use) = (String::new(), archive.files_in_use.clone());
            let read = archive.read(reporter, Parents::Unwanted, &mut |event| {
                if let Event::Start(entry) = event {
                    let added = line(&entry, &files_in_use).map(|line| text += &line);
                    reporter.report_if_failed(
                        added.map_err(|failure| Failure::OfArchive(failure.into())),
                    );
                }
                let may_go_on = text.len() < PRINT_LEN
                    || reporter.report_if_failed(print(mem::take(&mut text)));
                if may_go_on { Ok(()) } else { Err(Stopped) }
            });
            print(text).and(read)
        })
    }

    /// Reads the archive, and reports what salvage has lost and what was asked for in vain.
    pub(crate) fn read(
        mut self,
        reporter: &Reporter<'_>,
        parents: Parents,
        visit: &mut dyn FnMut(Event<'_>) -> Result<(), Stopped>,
    ) -> Result<()> {
        let (console, name) = (reporter.context.console, &self.name);
        let requested = RequestedPaths::new(self.paths);
        let paths = requested.spellings();
        let last_admitted = RefCell::new(PathBuf::new());
        let excludes = |path: &[u8], is_directory| {
            let names = archive::components(path)
                .map(|name| os::file_name(name).unwrap_or(OsStr::new("?")));
            let (path, mut admitted): (PathBuf, _) = (names.collect(), last_admitted.borrow_mut());
            let is_excluded = self.excludes.matches_on_the_way(
                &path,
                is_directory,
                InputKind::Plaintext,
                &admitted,
            );
            if !is_excluded {
                *admitted = path.parent().unwrap_or(Path::new("")).into();
            }
            is_excluded
        };
        let exclusion = self.excludes.has_patterns().then_some(&excludes as _);
        let mut selection = Selection::new(&paths, exclusion, parents);
        let (mut has_any, mut is_damaged, mut lacks_names, mut lost) = (false, false, false, 0);
        let (is_snapshot, mut is_worth_saving) =
            (matches!(self.contents, Contents::Snapshot(..)), false);
        let watch: Visit<'_> = &mut |event| {
            match &event {
                // A snapshot has all its folders even when every part is lost.
                Event::Start(entry) => {
                    is_worth_saving = !is_snapshot || entry.kind != archive::EntryKind::Directory
                }
                Event::End => has_any |= is_worth_saving,
                Event::Damage(damage) => {
                    is_damaged = true;
                    console.damage(name, damage);
                }
                Event::Lost(entry) if entry.kind == archive::EntryKind::Directory => {}
                Event::Lost(entry) => {
                    lost += 1;
                    console.damage(&Name::stored(&entry.path), "lost");
                }
                Event::LostUnknown => {
                    lacks_names = true;
                    console.damage(
                        name,
                        "any other entries there are lost, and their names with them",
                    );
                }
                Event::TarWarning(warning) => console.warn(name, describe(warning)),
                Event::Data(..) | Event::Parent(_) => {}
            }
            visit(event)
        };
        let mut has_damaged_part = false;
        let (read, report) = match &mut self.contents {
            Contents::Archive(plaintext) => (
                archive::read(&mut **plaintext, &mut selection, self.purpose, watch),
                plaintext.report(),
            ),
            Contents::Snapshot(opened, reader) => {
                let order =
                    if self.used_for == Use::Stdout { Order::OfSnapshot } else { Order::OfParts };
                let Ok(problems) =
                    restore(&opened.0, reader, &mut selection, self.purpose, order, watch)
                else {
                    return Ok(());
                };
                has_damaged_part = problems.has_damage;
                for item in problems.unreadable {
                    let stored = Name::stored(&item.path);
                    if self.purpose == Purpose::List && paths.is_empty() {
                        console.warn(&stored, HistoryError::WasUnreadable);
                    } else if self.used_for != Use::Comparison {
                        reporter.fail(&Failure::new(&stored, HistoryError::WasUnreadable));
                    }
                }
                (Ok(()), opened.1.clone())
            }
        };
        if has_damaged_part && self.purpose != Purpose::Salvage {
            reporter.fail(&Failure::new(name, HistoryError::LacksFiles(lost)));
        }
        is_damaged |= has_damaged_part && self.purpose == Purpose::Salvage;
        let read = match (read, &report.layer_damage) {
            (Ok(()), Some(damage)) if self.purpose != Purpose::Salvage => {
                Err(damage.clone().into())
            }
            (read, _) => read,
        };
        if let Err(error) = read {
            console.report_repairs(name, report.parity);
            let was_stopped = matches!(error, archive::Error::Stopped(_));
            return if was_stopped { Ok(()) } else { Err(Failure::new(name, error)) };
        }
        is_damaged |= report_reading(console, name, &report) == Status::Salvaged;
        for path in requested.unmet(&selection) {
            let stored = Name::stored(path);
            if lacks_names {
                console.damage(&stored, "not found in what is left");
            } else if let Contents::Snapshot(opened, _) = &self.contents
                && opened.0.could_not_read(path)
            {
                reporter.fail(&Failure::new(&stored, HistoryError::WasUnreadable));
            } else {
                reporter.fail(&Failure::new(&stored, RestoreError::NotInArchive));
            }
        }
        if is_damaged && !has_any {
            return Err(Failure::new(name, VerifyError::NothingSalvaged));
        }
        reporter.count_one(0, if is_damaged { Status::Salvaged } else { Status::Done });
        Ok(())
    }
}

impl<'a> Contents<'a> {
    /// Opens the input of `job`, which is a snapshot if there is a `history`.
    pub(crate) fn open<'j: 'a>(
        opener: &'a FileOpener<'j>,
        job: &mut Job<'j, ()>,
        history: Option<&'a History>,
        reporter: &'a Reporter<'a>,
    ) -> Result<Self> {
        let name = job.input.source.name();
        let Some(history) = history else {
            return Ok(Self::Archive(opener.open(job)?.reader().about(&name)?.into()));
        };
        let opened = open_snapshot(opener, job)?;
        reporter.inform(&name, describe_age(&opened.0.head.id));
        Ok(Self::Snapshot(
            opened.into(),
            PartReader { history, decryptor: &opener.keys.decryptor, sink: reporter },
        ))
    }
}

/// The paths that were asked for. One that was pasted from `list` stands for its escapes too.
pub(crate) struct RequestedPaths<'a>(Vec<(&'a [u8], Option<Vec<u8>>)>);

impl<'a> RequestedPaths<'a> {
    pub(crate) fn new(paths: &'a [OsString]) -> Self {
        Self(
            paths
                .iter()
                .map(|path| (path.as_encoded_bytes(), path.to_str().and_then(unescape)))
                .collect(),
        )
    }

    pub(crate) fn spellings(&self) -> Vec<&[u8]> {
        self.0
            .iter()
            .flat_map(|(given, meant)| [Some(*given), meant.as_deref()])
            .flatten()
            .collect()
    }

    pub(crate) fn unmet(&self, selection: &Selection<'_>) -> Vec<&[u8]> {
        let mut unmet = Vec::new();
        for (given, meant) in &self.0 {
            if !selection.has_met(given)
                && !meant.as_ref().is_some_and(|meant| selection.has_met(meant))
            {
                unmet.push(*given);
            }
        }
        unmet
    }
}

/// The file to open first: an archive itself, or the newest of the snapshots that were asked for.
pub(crate) fn input_of(argument: &Path, history: Option<&History>) -> InputArgs {
    match history {
        Some(history) => snapshot_files(history, &history.snapshots[history.snapshots.len() - 1..]),
        None => InputArgs::of(vec![argument.into()]),
    }
}

fn describe(warning: &TarWarning) -> String {
    match warning {
        TarWarning::Trailing => "passed over what follows the end of its tar".into(),
        TarWarning::NoEnd => {
            "its tar has no end mark, so the program that wrote it may have been cut short".into()
        }
        TarWarning::NoEntries => "it holds only zeros, which is a tar with nothing in it".into(),
        TarWarning::DamagedParent(path) => {
            format!(
                "it is damaged where the folder {} is stored, so that keeps no details",
                Name::stored(path)
            )
        }
    }
}
