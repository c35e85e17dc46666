//! The steps of a backup, from the parent to the new snapshot.

use std::collections::BTreeMap;

use super::basis::{Basis, BasisBuilder};
use super::catalog::{PartStatus, SharedCatalog};
use super::changes::{Changes, MassChange};
use super::contents::{ContentStore, Destination};
use super::listing::Listing;
use super::mounts::ExpectedMounts;
use super::parent::ParentSnapshot;
use super::parent_search::hash_of_file;
use super::part_writer::{Encryption, PartWriter};
use super::pipeline::PiecePipeline;
use super::settings::{BackupKeys, BackupSettings, ReadFn, Sources};
use super::store::HistoryStore;
use super::target::BackupTarget;
use crate::archive::Entry;
use crate::disk::FileSet;
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::file::Options;
use crate::folder::{KeyDetector, Packer, SourcePath, SourceRoot, SourceScanner, WalkEntry};
use crate::history::directory::History;
use crate::history::events::{HistoryEvent, HistorySink};
use crate::history::own_files::OwnFiles;
use crate::history::snapshot::{RunId, SnapshotHeader};
use crate::history::state::Record;
use crate::name::Name;
use crate::os::{self, Accounts, Time};

pub(crate) struct BackupSummary {
    pub outcome: Outcome,
    pub changes: Changes,
    /// Whether everything could be read.
    pub is_complete: bool,
}

pub(crate) enum Outcome {
    /// A new snapshot would only have repeated the newest.
    Unchanged,
    /// A dry run would have stored some contents of these files.
    WouldWrite {
        id: RunId,
        files: Vec<Vec<u8>>,
    },
    Written {
        id: RunId,
        added_len: u64,
    },
}

impl BackupTarget<'_> {
    pub(crate) fn backup(
        &mut self,
        sources: Sources<'_>,
        settings: &BackupSettings,
        keys: &mut dyn BackupKeys,
        sink: &dyn HistorySink,
    ) -> Result<BackupSummary> {
        if !settings.is_dry_run {
            self.create(settings.durability)?;
        }
        let basis = self.find_basis(&sources, settings, keys, sink)?;
        if let Some(origin) = basis.header.origin.as_ref().filter(|_| !settings.is_dry_run) {
            self.save_origin(origin, settings)?;
        }
        let Basis { header, parent, catalog, layer, can_skip_snapshot } = basis;
        let run = Run {
            target: self,
            settings,
            header: &header,
            parent: parent.as_ref(),
            catalog: SharedCatalog::new(catalog),
            options: Options { layer, ..settings.options.clone() },
            can_skip_snapshot,
            keys,
            sink,
        };
        let (summary, last_snapshot) = run.execute(sources)?;
        match summary.outcome {
            Outcome::Written { .. } => {
                let saved = self.save_written(last_snapshot, settings.durability);
                saved.map_err(|failure| HistoryError::StateNotSaved(failure.into()))?;
            }
            Outcome::Unchanged if !settings.is_dry_run => {
                self.save_unchanged(settings.durability)?
            }
            _ => {}
        }
        Ok(summary)
    }

    fn find_basis(
        &self,
        sources: &Sources<'_>,
        settings: &BackupSettings,
        keys: &mut dyn BackupKeys,
        sink: &dyn HistorySink,
    ) -> Result<Basis> {
        let (paths, roots): (Vec<SourcePath>, &[SourceRoot]) = match sources {
            Sources::Paths(roots) => (roots.iter().map(source_path).collect::<Result<_>>()?, roots),
            Sources::Stream { name, .. } => {
                (vec![SourcePath { absolute: name.to_vec(), stored: name.to_vec() }], &[])
            }
        };
        let own_files = self.own_files();
        let is_ignored = |entry: &WalkEntry| own_files.is_ignored(entry);
        let scanner = &scanner(settings, &is_ignored, sink);
        BasisBuilder { target: self, settings, sources: paths, roots, scanner, sink }.build(keys)
    }

    fn own_files(&self) -> OwnFiles {
        OwnFiles::new(&self.history.directory, self.state_path.as_deref())
    }
}

fn source_path(root: &SourceRoot) -> Result<SourcePath> {
    let absolute = root.absolute().map_err(DiskError::Open).about(&Name::of(&root.given))?;
    Ok(SourcePath {
        absolute: absolute.into_os_string().into_encoded_bytes(),
        stored: root.stored.clone(),
    })
}

fn scanner<'a>(
    settings: &BackupSettings,
    is_ignored: &'a dyn Fn(&WalkEntry) -> bool,
    sink: &'a dyn HistorySink,
) -> SourceScanner<'a> {
    SourceScanner {
        excludes: settings.excludes.clone(),
        stays_on_file_system: settings.stays_on_file_system,
        outputs: FileSet::default(),
        is_ignored,
        sink,
    }
}

/// A run that has passed every refusal.
struct Run<'a> {
    target: &'a BackupTarget<'a>,
    settings: &'a BackupSettings,
    header: &'a SnapshotHeader,
    parent: Option<&'a ParentSnapshot>,
    catalog: SharedCatalog,
    options: Options,
    can_skip_snapshot: bool,
    keys: &'a dyn BackupKeys,
    sink: &'a dyn HistorySink,
}

impl<'a> Run<'a> {
    fn history(&self) -> &'a History {
        &self.target.history
    }

    /// Returns the summary, and the record that the state needs of a new snapshot.
    fn execute(&self, sources: Sources<'_>) -> Result<(BackupSummary, Option<Record>)> {
        let mut store = self.new_store()?;
        self.sink.on_start();
        let read = match sources {
            Sources::Paths(roots) => self.add_trees(roots, &mut store),
            Sources::Stream { name, read } => self.add_stream(name, read, &mut store),
        };
        let read = read.and_then(|()| store.flush());
        let ContentStore { listing, destination, .. } = store;
        let changes = listing.tracker.changes;
        let is_complete = listing.unreadable.is_empty();
        let summary = |outcome| BackupSummary { outcome, changes, is_complete };
        let repeats_parent = self.can_skip_snapshot && listing.tracker.repeats_parent();
        let id = self.header.id;
        let mut parts = match destination {
            Destination::DryRun(files) if files.is_empty() && repeats_parent => {
                return read.map(|()| (summary(Outcome::Unchanged), None));
            }
            Destination::DryRun(files) => {
                return read.map(|()| (summary(Outcome::WouldWrite { id, files }), None));
            }
            Destination::Parts(parts, _) if parts.paths.is_empty() && repeats_parent => {
                return read.map(|()| (summary(Outcome::Unchanged), None));
            }
            Destination::Parts(parts, _) => parts,
        };

        let path = self.history().snapshot_path(&id);
        let plaintext = match read.and_then(|()| self.commit(listing, &mut parts)) {
            // Parts that fill the disk would stop every later run, and `prune` keeps them for a week.
            Err(failure)
                if failure.is_disk_full() && matches!(os::current_stat(&path), Ok(None)) =>
            {
                self.sink.on_history(
                    &self.history().name(),
                    HistoryEvent::PartsRemoved(parts.remove_own_parts()),
                );
                return Err(failure);
            }
            committed => committed?,
        };
        let added_len = parts
            .paths
            .iter()
            .chain([&path])
            .filter_map(|path| Some(os::stat(path).ok()?.len))
            .sum();
        let mut record = None;
        if !self.settings.can_read_history {
            let checksums = BTreeMap::from([(id.snapshot_name(), hash_of_file(&path)?)]);
            record = Some(Record { checksums, listing: plaintext });
        }
        Ok((summary(Outcome::Written { id, added_len }), record))
    }

    fn new_store(&self) -> Result<ContentStore<'a>> {
        let Self { settings, header, catalog, .. } = self;
        let series = header.series().expect("a new snapshot has a series");
        let destination = if settings.is_dry_run {
            Destination::DryRun(Vec::new())
        } else {
            let encryption = Encryption {
                recipients: self.keys.recipients()?,
                options: self.options.clone(),
                level: settings.level,
                durability: settings.durability,
                observer: self.sink,
            };
            let state_path = self.target.state_path.as_deref();
            let parts =
                PartWriter::new(self.history(), header, encryption, catalog.clone(), state_path);
            let pipeline =
                PiecePipeline::new(series, catalog, settings.level, self.options.threads);
            Destination::Parts(parts.into(), pipeline.into())
        };
        let listing = Listing::new(self.parent, catalog.clone())?;
        Ok(ContentStore {
            series,
            parent: self.parent,
            catalog: catalog.clone(),
            listing,
            destination,
            buffer: Vec::new(),
        })
    }

    fn add_trees(&self, roots: &[SourceRoot], contents: &mut ContentStore<'a>) -> Result<()> {
        let Self { settings, parent, .. } = *self;
        // The state may not have existed before this run.
        let own_files = &self.target.own_files();
        let is_ignored = |entry: &WalkEntry| own_files.is_ignored(entry);
        let scanner = &scanner(settings, &is_ignored, self.sink);
        let nonempty_roots = scanner.nonempty_roots(roots);
        let mounts = parent
            .filter(|parent| parent.is_own_host && !settings.starts_over)
            .map(ExpectedMounts::of);
        let store = HistoryStore {
            contents,
            parent,
            settings,
            sink: self.sink,
            own_files,
            mounts: mounts.unwrap_or_default(),
        };
        let contains_key = &|contents: &[u8]| self.keys.are_held_by(contents);
        let mut packer = Packer::new(
            store,
            scanner,
            KeyDetector { files: settings.secret_files.clone(), contains_key },
        );
        for root in roots {
            packer.add(root)?;
        }
        if let Some(root) = nonempty_roots.into_iter().find(|root| scanner.is_gone(root)) {
            return Err(root.gone_failure());
        }
        packer.store.finish()
    }

    fn add_stream(
        &self,
        name: &[u8],
        read: ReadFn<'_>,
        contents: &mut ContentStore<'a>,
    ) -> Result<()> {
        let (uid, gid) = os::own_ids();
        let entry = Entry {
            path: name.into(),
            mode: 0o600,
            modified: Time { seconds: self.header.id.time.as_second(), nanoseconds: 0 },
            owner: Accounts::default().owner(uid, gid),
            ..Entry::default()
        };
        let had_contents =
            self.parent.and_then(|parent| parent.at_path(name)).is_some_and(|old| old.size > 0);
        if contents.add_stream(entry, read)? == Some(0)
            && had_contents
            && !self.settings.starts_over
        {
            return Err(Failure::new(&Name::stored(name), HistoryError::OutputEmpty));
        }
        Ok(())
    }

    /// Commits the last parts and then the snapshot, and returns the snapshot's plaintext.
    fn commit(&self, listing: Listing<'_>, parts: &mut PartWriter<'_>) -> Result<Vec<u8>> {
        parts.finish_all_parts()?;
        let mass_change = listing.tracker.mass_change();
        let mut header = SnapshotHeader {
            is_mass_change: mass_change.is_some(),
            totals: listing.writer.totals,
            ..self.header.clone()
        };
        let catalog = self.catalog.read();
        for number in listing.writer.needed_parts() {
            let part = &catalog.parts[number as usize];
            // A `prune` on another machine, or a sync tool, may have been at work meanwhile.
            if self.history().check_part(part).ok().map(|info| info.checksum()) != part.checksum {
                let name = Name::of(&self.history().part_path(&part.id));
                return Err(Failure::new(&name, HistoryError::PartLostMeanwhile));
            }
            if catalog.statuses[number as usize] == PartStatus::New {
                header.totals.added += part.plaintext_len;
            }
        }
        let path = self.history().snapshot_path(&header.id);
        let plaintext = listing.writer.finish(&header, &catalog.parts).about(&Name::of(&path))?;
        parts.write_snapshot(&path, &plaintext)?;
        if let Some(MassChange { lost, total }) = mass_change
            && self.parent.is_some_and(|parent| !parent.header.is_mass_change)
        {
            self.sink.on_history(&Name::of(&path), HistoryEvent::MassChange { lost, total });
        }
        Ok(plaintext)
    }
}
