//! The settings and the secrets that a backup is given.

use super::snapshot::KeyDigest;
use crate::cipher::Backend;
use crate::disk::{Durability, FileSet, Target};
use crate::failure::Result;
use crate::file::Options;
use crate::folder::{Excludes, SourceRoot};
use crate::format::Header;
use crate::keys::{Keyring, Recipients};

pub(crate) struct BackupSettings<'a> {
    pub roots: &'a [SourceRoot],
    pub excludes: Excludes,
    pub stays_on_file_system: bool,
    /// The files of the secrets that open the history. A source that holds one gets a warning.
    pub secret_files: FileSet,
    pub state_file: Option<Target>,
    /// Whether the keys can open a snapshot. If they cannot, the state stands in for the parent.
    pub can_read_history: bool,
    pub reuse: Reuse,
    pub options: Options,
    /// The level of zstd.
    pub level: i32,
    pub durability: Durability,
    pub is_dry_run: bool,
}

/// How far a backup relies on the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    /// Contents that the history has are not stored again.
    Contents,
    /// Everything is stored again, but the secrets and sources must still fit the last snapshot's.
    ChecksOnly,
    Nothing,
}

/// The secrets that a backup encrypts to.
pub(crate) trait BackupKeys {
    /// The secrets that can also decrypt, which public keys cannot.
    fn keyring(&self) -> &Keyring;

    /// Tries the secrets on an existing file, and names the kind of any that does not fit.
    fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str>;

    /// A digest of the keys and the signer, in any order.
    fn digest(&self, salt: [u8; 32]) -> KeyDigest;

    fn recipients(&self) -> Result<Recipients>;
}
