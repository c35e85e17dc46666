//! The settings and the secrets that a backup is given.

use crate::cipher::Backend;
use crate::disk::{Durability, FileSet};
use crate::failure::Result;
use crate::file::{Layer, Options};
use crate::folder::{Excludes, SourceRoot};
use crate::format::Header;
use crate::history::snapshot::KeyDigest;
use crate::key_diff::KeyDiff;
use crate::keys::{Keyring, Recipients};

pub(crate) struct BackupSettings {
    pub excludes: Excludes,
    pub stays_on_file_system: bool,
    /// The files of the secrets that open the history. A source that holds one gets a warning.
    pub secret_files: FileSet,
    /// Whether the keys can open a snapshot. If they cannot, the state stands in for the parent.
    pub can_read_history: bool,
    /// The name to record, in place of the state's or the machine's.
    pub host: Option<Vec<u8>>,
    /// Whether everything is stored again.
    pub is_full: bool,
    /// Whether the run goes on with fewer keys or sources than its parent has.
    pub starts_over: bool,
    /// Whether every snapshot that opens may be the parent.
    pub trusts_all_snapshots: bool,
    /// Whether a file is skipped by its times even where those cannot show every change.
    pub trusts_times: bool,
    /// The parity to write, in place of the parent's.
    pub layer: Option<Layer>,
    /// The options of new files, apart from their layer.
    pub options: Options,
    /// The level of zstd.
    pub level: i32,
    pub durability: Durability,
    pub is_dry_run: bool,
}

/// Fills the start of a buffer, and returns how many bytes that was. Zero means the end.
pub(crate) type ReadFn<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<usize>;

pub(crate) enum Sources<'a> {
    Paths(&'a [SourceRoot]),
    /// A program's output, which is stored as one file with this name.
    Stream {
        name: &'a [u8],
        read: ReadFn<'a>,
    },
}

/// The secrets that a backup encrypts to.
pub(crate) trait BackupKeys {
    /// The secrets that can also decrypt, which public keys cannot.
    fn keyring(&self) -> &Keyring;

    /// Tries the secrets on an existing file, and names the kind of any that does not fit.
    fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str>;

    /// Compares all the keys with an existing file's. This starts no plugin.
    fn compare_with(&self, header: &Header, backend: Backend) -> KeyDiff;

    fn digest(&self, salt: [u8; 32]) -> KeyDigest;

    /// Whether a small file's `contents` hold the secret half of one of the keys.
    fn are_held_by(&self, contents: &[u8]) -> bool;

    fn recipients(&self) -> Result<Recipients>;
}
