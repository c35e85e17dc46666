//! The steps that the questions about a whole history share.

use std::ops::ControlFlow;

use crate::archive::{Entry, Parents, Selection};
use crate::cli::archives::RequestedPaths;
use crate::cli::args::{InputArgs, List};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, report_reading};
use crate::cli::histories::{
    OpenHistory, ask_for_snapshots, files_of_history, find_history, short_id,
};
use crate::cli::reporter::Reporter;
use crate::disk::Target;
use crate::failure::{
    About, DiskError, Failure, HistoryError, PlanError, Result, Status, UsageError,
};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::snapshot::{RunId, SnapshotHeader};
use crate::history::{Change, Matches, PathTest, SnapshotInfo};
use crate::name::{Name, escape_bytes};
use crate::os::{self, Threads};

pub(super) struct Query<'a> {
    pub args: &'a List,
    pub history: &'a OpenHistory<'a>,
    /// The paths that were given, less the excluded ones.
    pub selection: &'a Selection<'a>,
    /// Whether a person reads the output, and so wants titles and short IDs.
    pub is_for_terminal: bool,
    /// This selection notes which of the given paths have been seen.
    seen: Selection<'a>,
    requested: &'a RequestedPaths<'a>,
}

/// Opens the history that `option` asks about, and runs `answer` on it.
pub(super) fn with_query(
    args: &List,
    option: &'static str,
    context: &Context<'_>,
    answer: impl FnOnce(&mut Query<'_>) -> Result<()>,
) -> Result<Status> {
    let input = &args.input;
    os::stat(&input.archive).map_err(DiskError::Open).about(&Name::of(&input.archive))?;
    let history = find_history(&input.archive, &input.snapshot)?
        .filter(|_| args.snapshots || os::is_directory(&input.archive));
    let history = history.ok_or(UsageError::Needs(option, "a history's directory"))?;
    let excludes = input.excludes(context.console)?;
    let files = InputArgs::of(vec![input.archive.clone()]);
    let setup =
        DecryptionSetup::new(&files, &input.secrets, &input.trust, Strictness::Strict, context)?;
    let stdout = Target::stdout()?;
    if stdout.is_in_set(&files_of_history(&history, setup.secret_reader.files.clone())) {
        return Err(Failure::new(&stdout.name, PlanError::OutputIsInput));
    }
    let opener = ask_for_snapshots(setup, &history, &history.snapshots)?;
    let reporter = &Reporter::for_history(context);
    let threads = Threads { chosen: None }.for_cpus();
    let history =
        &OpenHistory::new(&history, &opener, reporter, threads, input.snapshot.trust_unsigned);

    let requested = &RequestedPaths::new(&input.paths);
    let paths = requested.spellings();
    let is_excluded = excludes.archive_filter();
    let selection = &Selection::new(
        &paths,
        excludes.has_patterns().then_some(&is_excluded as _),
        Parents::Unwanted,
    );
    let seen = Selection::new(&paths, None, Parents::Unwanted);
    let mut query =
        Query { args, history, selection, is_for_terminal: stdout.is_terminal(), seen, requested };
    answer(&mut query)?;
    for path in requested.not_found(&query.seen) {
        let failure = Failure::general("is in none of these snapshots")
            .with_hint("`aegis-enc list --find GLOB` searches by a pattern");
        reporter.fail(&Failure::new(&Name::stored(path), failure));
    }
    Ok(reporter.finish("listed"))
}

impl<'a> Query<'a> {
    /// The snapshots of the host that was asked for, oldest first. Those that do not open are reported.
    pub(super) fn snapshots(&self) -> Result<Vec<&'a SnapshotInfo>> {
        self.history.report_unopened();
        let host = self.args.input.snapshot.host.as_deref().map(str::as_bytes);
        let opened = &self.history.index().opened;
        let of_host: Vec<&SnapshotInfo> =
            opened.iter().filter(|info| host.is_none() || info.header.host() == host).collect();
        if of_host.is_empty() && !opened.is_empty() {
            return Err(Failure::new(&self.history.history().name(), HistoryError::NoneAt));
        }
        Ok(of_host)
    }

    /// Passes to `visit`, in order, what each of `snapshots` has of the selected paths that pass `test`.
    /// A snapshot that cannot be read is reported.
    pub(super) fn search(
        &mut self,
        snapshots: &[&'a SnapshotHeader],
        test: Option<PathTest<'_>>,
        mut visit: impl FnMut(&'a SnapshotHeader, Matches),
    ) -> Result<()> {
        let Self { history, selection, seen, requested, .. } = self;
        let is_wanted = |path: &[u8], is_directory: bool| {
            selection.is_selected(path, is_directory)
                && test.is_none_or(|test| test(path, is_directory))
        };
        let is_wanted =
            (test.is_some() || !selection.selects_everything()).then_some(&is_wanted as _);
        history.reader.search(snapshots.iter().copied(), is_wanted, &mut |header, matches| {
            match matches {
                Ok(matches) => {
                    let name = Name::of(&history.history().snapshot_path(&header.id));
                    report_reading(history.reporter.context.console, &name, &matches.report);
                    if !requested.not_found(seen).is_empty() {
                        let unreadable = matches.unreadable.iter().map(Vec::as_slice);
                        for path in matches.versions.0.keys().map(|path| &**path).chain(unreadable)
                        {
                            seen.admits(&Entry { path: path.into(), ..Entry::default() });
                        }
                    }
                    visit(header, matches);
                }
                Err(failure) => history.reporter.fail(&history.explain(failure)),
            }
            ControlFlow::Continue(())
        })
    }

    /// An ID as `--at` takes it.
    pub(super) fn shown_id(&self, id: &RunId) -> String {
        if self.is_for_terminal {
            short_id(id, &self.history.history().snapshots)
        } else {
            id.to_string()
        }
    }
}

pub(super) fn change_name(change: Change) -> &'static str {
    match change {
        Change::Added => "added",
        Change::Changed => "changed",
        Change::Removed => "removed",
    }
}

/// A stored path, with a slash after a directory's.
pub(super) fn shown_path(path: &[u8], is_directory: bool) -> String {
    escape_bytes(path) + if is_directory { "/" } else { "" }
}
