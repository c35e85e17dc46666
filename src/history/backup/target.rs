//! The directory that a backup is about to write to, and this machine's state for it. All of this is
//! settled before any prompt.

use std::path::{Path, PathBuf};

use super::settings::BackupSettings;
use crate::disk::{CanonicalPath, Committer, ContentKind, Durability, NoObserver, parent_of};
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::history::directory::History;
use crate::history::events::{HistoryEvent, HistorySink};
use crate::history::snapshot::Origin;
use crate::history::state::{self, Record, State};
use crate::name::Name;
use crate::os;

/// Which state a backup uses.
#[derive(Clone, Copy)]
pub(crate) enum StatePolicy<'a> {
    Given(&'a Path),
    /// The default state, without which a writer that cannot read its history must not run.
    DefaultRequired,
    DefaultIfPossible,
}

pub(crate) struct BackupTarget<'a> {
    pub history: History,
    exists: bool,
    absolute_name: String,
    pub(super) state: State,
    /// This is `None` if the run goes on without a state.
    pub(super) state_path: Option<PathBuf>,
    state_policy: StatePolicy<'a>,
    sink: &'a dyn HistorySink,
}

impl<'a> BackupTarget<'a> {
    /// Reads the state, and lists the history. Unless `is_dry_run`, an existing history is locked.
    pub(crate) fn open(
        directory: &Path,
        state_policy: StatePolicy<'a>,
        is_dry_run: bool,
        sink: &'a dyn HistorySink,
    ) -> Result<Self> {
        let name = Name::of(directory);
        let exists = os::missing_is_none(os::stat(directory))
            .map_err(DiskError::Open)
            .about(&name)?
            .is_some();
        let history = match (exists, is_dry_run) {
            (false, _) if looks_remote(directory) => {
                return Err(Failure::new(&name, HistoryError::LooksRemote));
            }
            (false, _) => History::empty(directory),
            (true, true) => History::list(directory)?,
            (true, false) => History::lock_and_list(directory)?,
        };
        let absolute_name = state::absolute_name(directory)?;
        let mut target = Self {
            history,
            exists,
            absolute_name,
            state: State::default(),
            state_path: None,
            state_policy,
            sink,
        };
        let read = target.read_state();
        target.excuse_state(read)?;
        if let Some(path) = target.state_path.as_ref().filter(|_| target.state.is_unreadable) {
            sink.on_history(&Name::of(path), HistoryEvent::StateUnreadable);
        }
        Ok(target)
    }

    fn read_state(&mut self) -> Result<()> {
        let path = match self.state_policy {
            StatePolicy::Given(path) => path.into(),
            _ => state::default_path(&self.history.directory)?,
        };
        // A state that cannot be written still tells of the series, and of an absent disk.
        self.state = State::read(&path)?;
        let directory = parent_of(&path);
        os::check_nearest_writable(directory)
            .map_err(DiskError::Create)
            .about(&Name::of(directory))?;
        self.state_path = Some(path);
        Ok(())
    }

    /// Lets the run go on without its state after a failure, if the policy allows that.
    fn excuse_state(&mut self, result: Result<()>) -> Result<()> {
        let Err(failure) = result else { return Ok(()) };
        match self.state_policy {
            StatePolicy::Given(_) => Err(failure),
            StatePolicy::DefaultRequired => Err(HistoryError::NeedsState(failure.into()).into()),
            StatePolicy::DefaultIfPossible => {
                self.state_path = None;
                self.sink.on_history(&self.history.name(), HistoryEvent::StateUnusable(failure));
                Ok(())
            }
        }
    }

    /// Whether this machine has already written a snapshot at this path.
    pub(super) fn is_known(&self) -> bool {
        self.state.directory.as_ref() == Some(&self.absolute_name)
    }

    /// Refuses to start a new history where there used to be one, as on the mount point of a disk
    /// that is absent.
    pub(crate) fn check_present(&self) -> Result<()> {
        // A state of version 0.3 shows that it had a history, though not where.
        let had_history =
            self.is_known() || self.state.origin.is_none() && self.state.last_snapshot.is_some();
        if !had_history {
            return Ok(());
        }
        match self.history.check_has_snapshot() {
            Err(_) if self.history.renamed.is_empty() => {
                Err(Failure::new(&self.history.name(), HistoryError::Absent))
            }
            checked => checked,
        }
    }

    /// Creates and locks the directory, if it was missing.
    pub(super) fn create(&mut self, durability: Durability) -> Result<()> {
        if !self.exists {
            create_directory(&self.history.directory, ContentKind::Ciphertext, durability)?;
            self.history = History::lock_and_list(&self.history.directory)?;
            let read = self.read_state();
            if self.state_path.is_some() {
                self.excuse_state(read)?;
            }
        }
        Ok(())
    }

    /// Saves the run's origin, so that a run that is interrupted can be resumed in the same series.
    pub(super) fn save_origin(&mut self, origin: &Origin, settings: &BackupSettings) -> Result<()> {
        if !self.state.is_tidy || self.state.origin.as_ref() != Some(origin) {
            self.state.origin = Some(origin.clone());
            self.write_state(settings.durability)?;
        }
        // The listings have been parsed, and may be large.
        self.state.unfinished_parts = Vec::new();
        if let Some(record) = &mut self.state.last_snapshot {
            record.listing = Vec::new();
        }
        Ok(())
    }

    /// Updates the state after a run that has written a snapshot. `last_snapshot` is given if the
    /// next run cannot read it from the history.
    pub(super) fn save_written(
        &mut self,
        last_snapshot: Option<Record>,
        durability: Durability,
    ) -> Result<()> {
        if self.is_known() && last_snapshot.is_none() && self.state.last_snapshot.is_none() {
            self.forget_parts();
            return Ok(());
        }
        self.state.directory = Some(self.absolute_name.clone());
        self.state.last_snapshot = last_snapshot;
        self.write_state(durability)
    }

    /// Updates the state after a run that has found nothing to write.
    pub(super) fn save_unchanged(&mut self, durability: Durability) -> Result<()> {
        if self.is_known() {
            self.forget_parts();
            return Ok(());
        }
        let reread = self.state_path.as_deref().map(State::read);
        let last_snapshot = reread.and_then(|state| state.ok()?.last_snapshot);
        self.save_written(last_snapshot, durability)
    }

    fn forget_parts(&self) {
        // Records that stay are harmless, because each part is checked before it is used.
        if let Some(path) = &self.state_path {
            let _ = state::forget_parts(path, self.state.settled_len);
        }
    }

    fn write_state(&mut self, durability: Durability) -> Result<()> {
        let Some(path) = self.state_path.clone() else { return Ok(()) };
        let mut write = || {
            create_directory(parent_of(&path), ContentKind::Plaintext, durability)?;
            let real_path = CanonicalPath::following_links(&path);
            if let Some(aside) = state::set_other_file_aside(real_path.path())? {
                self.sink
                    .on_history(&Name::of(&path), HistoryEvent::StateSetAside(Name::of(&aside)));
            }
            self.state.write(&path, durability, self.sink)
        };
        let written = write();
        self.excuse_state(written)
    }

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
}

fn create_directory(path: &Path, contents: ContentKind, durability: Durability) -> Result<()> {
    let committer = Committer::new(durability, &NoObserver);
    committer.create_directory(path, contents.directory_mode())?;
    committer.finish()
}

/// Whether a path is spelled as `host:path` or as a URL. A drive letter is not a host.
fn looks_remote(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let Some((host, rest)) = text.split_once(':') else { return false };
    let is_drive = host.len() == 1 && (cfg!(windows) || rest.starts_with('\\'));
    !is_drive && !host.contains(['/', '\\'])
}
