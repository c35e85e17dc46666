//! One run of `backup`.

use std::path::Path;

use super::directory::History;
use super::events::{HistoryEvent, HistorySink};
use super::parent_search::ParentSearch;
use super::part_writer::PartWriter;
use super::settings::{BackupKeys, BackupSettings};
use super::snapshot::{RunId, SnapshotHeader, SourcePath};
use super::state::State;
use super::store::{Changes, HistoryStore};
use crate::disk::{CanonicalPath, FileSet, parent_of};
use crate::failure::{About, DiskError, Failure, Result};
use crate::folder::{KeyDetector, Packer, SourceRoot, SourceScanner, is_clutter};
use crate::kdf;
use crate::key_files::holds_key;
use crate::name::Name;
use crate::os;

pub(crate) enum BackupSummary {
    /// A new snapshot would only have repeated the newest.
    Unchanged,
    /// A dry run would have stored the contents of these files.
    WouldWrite {
        snapshot: Name,
        files: Vec<Vec<u8>>,
    },
    Written {
        snapshot: Name,
        changes: Changes,
        added_len: u64,
    },
}

impl History {
    /// Refuses a source or state at `path` that lies in the history's own `directory`.
    pub(crate) fn check_outside(directory: &Path, path: &Path) -> Result<()> {
        let is_spelled_inside = path.starts_with(directory)
            && directory != Path::new(".")
            && !path.iter().any(|name| name == "..");
        let real_directory = CanonicalPath::following_links(directory);
        if is_spelled_inside
            || CanonicalPath::following_links(path).path().starts_with(real_directory.path())
        {
            return Err(Failure::new(
                &Name::of(path),
                Failure::usage("is in the history's own directory"),
            ));
        }
        Ok(())
    }

    pub(crate) fn backup(
        &self,
        settings: &BackupSettings<'_>,
        keys: &mut dyn BackupKeys,
        sink: &dyn HistorySink,
    ) -> Result<BackupSummary> {
        self.warn_of_other_files(settings.roots, sink);
        let scanner = SourceScanner {
            excludes: settings.excludes.clone(),
            stays_on_file_system: settings.stays_on_file_system,
            outputs: self.own_files(settings)?,
            sink,
        };
        let parent = ParentSearch { history: self, settings, scanner: &scanner, sink }.run(keys)?;
        let nonempty_roots = scanner.nonempty_roots(settings.roots);
        let head = new_header(self.next_id()?, settings.roots, keys)?;
        let part_writer = PartWriter {
            recipients: keys.recipients()?,
            options: settings.options.clone(),
            level: settings.level,
            durability: settings.durability,
            observer: sink,
        };

        sink.on_start();
        let state_path = settings.state_file.as_ref().and_then(|file| file.path());
        let state_directory = state_path.and_then(|path| os::stat(parent_of(path)).ok()?.id);
        let writer = (!settings.is_dry_run).then_some(&part_writer);
        let store = HistoryStore::new(self, &head, parent.as_ref(), writer, state_directory)?;
        let contains_key = &|contents: &[u8]| holds_key(contents, &part_writer.recipients);
        let key_detector = KeyDetector { files: settings.secret_files.clone(), contains_key };
        let mut packer = Packer::new(store, &scanner, key_detector);
        for root in settings.roots {
            packer.add(root)?;
        }
        if let Some(root) = nonempty_roots.into_iter().find(|root| scanner.is_gone(root)) {
            return Err(root.gone_failure());
        }

        let store = packer.store;
        let snapshot = Name::of(&self.snapshot_path(&head.id));
        if store.repeats_parent() {
            return Ok(BackupSummary::Unchanged);
        } else if settings.is_dry_run {
            return Ok(BackupSummary::WouldWrite { snapshot, files: store.unstored });
        }
        let changes = store.changes;
        let (state, added_len) = store.commit(&part_writer)?;
        if let Some(file) = &settings.state_file {
            if let Some(aside) = State::set_other_file_aside(file)? {
                sink.on_history(&file.name, HistoryEvent::StateSetAside(Name::of(&aside)));
            }
            state.write(file, settings.durability, sink)?;
        }
        Ok(BackupSummary::Written { snapshot, changes, added_len })
    }

    /// The history's directory and its state, which are left out if a source holds them.
    fn own_files(&self, settings: &BackupSettings<'_>) -> Result<FileSet> {
        let mut files = FileSet::default();
        files.insert_path(&self.directory);
        if let Some(state) = &settings.state_file
            && let Some(path) = state.path()
            && State::is_at(state)?
        {
            files.insert_path(path);
        }
        Ok(files)
    }

    /// A history's directory is left out of any source that contains it. This warns if the
    /// directory also holds unrelated files, because they are left out too.
    fn warn_of_other_files(&self, roots: &[SourceRoot], sink: &dyn HistorySink) {
        let directory = CanonicalPath::following_links(&self.directory);
        let holds_history = |root: &SourceRoot| {
            directory.path().starts_with(CanonicalPath::following_links(&root.given).path())
        };
        if let Some(other) =
            self.others.iter().find(|path| !path.file_name().is_some_and(is_clutter))
            && roots.iter().any(holds_history)
        {
            sink.on_history(&Name::of(other), HistoryEvent::LeftOutOfSource);
        }
    }
}

fn new_header(id: RunId, roots: &[SourceRoot], keys: &dyn BackupKeys) -> Result<SnapshotHeader> {
    let mut sources = Vec::new();
    for root in roots {
        let absolute = root.absolute().map_err(DiskError::Open).about(&Name::of(&root.given))?;
        sources.push(SourcePath {
            absolute: absolute.into_os_string().into_encoded_bytes(),
            stored: root.stored.clone(),
        });
    }
    let mut salt = [0; 32];
    kdf::fill_random(&mut salt)?;
    Ok(SnapshotHeader { id, sources, keys: keys.digest(salt) })
}
