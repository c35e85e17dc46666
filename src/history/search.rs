//! Looking for some paths in many snapshots, on several threads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;
use std::{io, thread};

use super::reader::HistoryReader;
use super::snapshot::{ItemKind, RunId, Series, SnapshotHeader};
use super::versions::{Version, Versions};
use crate::archive::normalize_path;
use crate::failure::Result;
use crate::file::ReadReport;
use crate::threads::Workers;

/// A thread forgets its verdicts at this number, so that its memory does not grow with the history.
const MAX_VERDICTS: usize = 2_000_000;

/// Takes a stored path and whether it is a directory, and says whether the path is wanted.
pub(crate) type PathTest<'a> = &'a (dyn Fn(&[u8], bool) -> bool + Sync);

/// What one snapshot has of the wanted paths.
pub(crate) struct Matches {
    pub versions: Versions,
    /// The wanted paths that could not be read, though some may have a version too.
    pub unreadable: HashSet<Vec<u8>>,
    pub report: ReadReport,
}

struct Job<'a> {
    header: &'a SnapshotHeader,
    result: Option<Result<Matches>>,
}

struct Searcher<'a> {
    reader: &'a HistoryReader<'a>,
    legacy_series: &'a Series,
    test: Option<PathTest<'a>>,
    /// Most paths are in every snapshot, and looking one up costs far less than testing it. Files and
    /// directories have a map each.
    verdicts: [HashMap<Box<[u8]>, bool>; 2],
}

impl Searcher<'_> {
    fn search(&mut self, header: &SnapshotHeader) -> Result<Matches> {
        let Self { reader, test, verdicts, .. } = self;
        let mut filter = |path: &[u8], is_directory: bool| {
            let Some(test) = test else { return true };
            let known = &mut verdicts[usize::from(is_directory)];
            if let Some(verdict) = known.get(path) {
                return *verdict;
            } else if known.len() == MAX_VERDICTS {
                known.clear();
            }
            *known.entry(path.into()).or_insert(test(path, is_directory))
        };
        let series = header.series().unwrap_or(self.legacy_series);
        let mut opened = reader.read_snapshot(&header.id, series, Some(&mut filter))?;
        // A hard link's target may have any path.
        if opened.snapshot.items.iter().any(|item| matches!(item.kind, ItemKind::HardLink(_))) {
            opened = reader.read_snapshot(&header.id, series, None)?;
        }
        let gaps = opened.snapshot.gaps().filter(|(item, _)| filter(&item.path, false));
        let unreadable = gaps.map(|(item, _)| normalize_path(&item.path)).collect();
        Ok(Matches {
            versions: Versions::of(opened.snapshot, &mut filter),
            unreadable,
            report: opened.report,
        })
    }
}

fn run_job(searcher: &mut Searcher<'_>, job: &mut Job<'_>) -> io::Result<()> {
    job.result = Some(searcher.search(job.header));
    Ok(())
}

impl HistoryReader<'_> {
    /// Passes to `visit`, in order, what each of `snapshots` has of the paths that pass `test`, or of all
    /// paths if there is none.
    pub(crate) fn search<'h>(
        &self,
        snapshots: impl Iterator<Item = &'h SnapshotHeader>,
        test: Option<PathTest<'_>>,
        visit: &mut dyn FnMut(&'h SnapshotHeader, Result<Matches>) -> ControlFlow<()>,
    ) -> Result<()> {
        let legacy_series = &Series::random()?;
        let new_searcher =
            || Searcher { reader: self, legacy_series, test, verdicts: Default::default() };
        thread::scope(|scope| {
            let mut workers = Workers::scoped(scope, self.worker_count(), new_searcher, run_job);
            let mut snapshots = snapshots.fuse();
            loop {
                let next = snapshots.next();
                let in_flight = next.map_or(0, |_| workers.threads());
                if let Some(header) = next {
                    workers.give(Job { header, result: None });
                }
                let has_ended = match workers.take_beyond(in_flight) {
                    Ok(Some(Job { header, result: Some(result) })) => {
                        visit(header, result).is_break()
                    }
                    _ => next.is_none(),
                };
                if has_ended {
                    break;
                }
            }
        });
        Ok(())
    }
}

/// One version of a path, and the first and last snapshots that have it.
pub(crate) struct FoundVersion {
    pub version: Version,
    pub first: RunId,
    pub last: RunId,
}

/// Every version of each path, oldest first.
#[derive(Default)]
pub(crate) struct FoundVersions(pub BTreeMap<Box<[u8]>, Vec<FoundVersion>>);

impl FoundVersions {
    /// Adds the versions of the snapshot `id`, which is newer than all those so far.
    pub(crate) fn add(&mut self, id: RunId, versions: Versions) {
        for (path, version) in versions.0 {
            let known = self.0.entry(path).or_default();
            match known.iter_mut().rfind(|found| found.version.has_same_contents(&version)) {
                Some(found) => *found = FoundVersion { version, first: found.first, last: id },
                None => known.push(FoundVersion { version, first: id, last: id }),
            }
        }
    }
}
