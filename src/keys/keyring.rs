//! The secrets to try on a file.

use super::Identity;
use super::key::SecretKey;
use super::passphrase::{Limited, Passphrase};
use crate::kdf::DEFAULT_LIMIT;
use crate::size::Size;

#[derive(Clone, Debug)]
pub(crate) struct Keyring {
    pub keys: Vec<SecretKey>,
    pub passphrase: Option<Passphrase>,
    pub kdf_limit: Size,
}

impl Default for Keyring {
    fn default() -> Self {
        Self { keys: Vec::new(), passphrase: None, kdf_limit: DEFAULT_LIMIT }
    }
}

impl Keyring {
    /// Calls `attempt` with each identity until it gives an answer. Symmetric keys come first,
    /// because they prove a sender, and the passphrase last, so that its cost never blocks a key.
    pub(crate) fn find_map<T>(
        &self,
        mut attempt: impl FnMut(&dyn Identity) -> Option<T>,
    ) -> Option<T> {
        let mut keys: Vec<&dyn Identity> = self.keys.iter().map(|key| &*key.0 as _).collect();
        keys.sort_by_key(|key| key.slot_type().is_public);
        let mut readings = self.passphrase.iter().flat_map(Passphrase::readings);
        let by_key = keys.into_iter().find_map(&mut attempt);
        by_key.or_else(|| readings.find_map(|it| attempt(&Limited(it, self.kdf_limit))))
    }
}
