//! The secrets to try on a file, and who must have signed it.

use std::fmt;
use std::sync::Arc;

use super::key::SecretKey;
use super::passphrase::{LimitedPassphrase, Passphrase};
use super::{Identity, Signers};
use crate::kdf::DEFAULT_LIMIT;
use crate::size::Size;

#[derive(Clone)]
pub(crate) struct Keyring {
    pub keys: Vec<SecretKey>,
    /// Keys that may have to ask a person or a plugin.
    pub delegates: Vec<Arc<dyn Identity>>,
    pub passphrase: Option<Passphrase>,
    pub kdf_limit: Size,
    pub signers: Signers,
}

impl Default for Keyring {
    fn default() -> Self {
        Self {
            keys: Vec::new(),
            delegates: Vec::new(),
            passphrase: None,
            kdf_limit: DEFAULT_LIMIT,
            signers: Signers::default(),
        }
    }
}

impl Keyring {
    pub(crate) fn from_key(key: &SecretKey) -> Self {
        Self { keys: vec![key.clone()], ..Self::default() }
    }

    /// A keyring with only this one's passphrase, if there is one.
    pub(crate) fn with_passphrase_only(&self) -> Option<Self> {
        let passphrase = Some(self.passphrase.clone()?);
        Some(Self { passphrase, kdf_limit: self.kdf_limit, ..Self::default() })
    }

    /// Calls `attempt` with each identity until it returns `Some`. Symmetric keys come first,
    /// because they authenticate the sender. The passphrase comes last, so that its cost never
    /// delays a key.
    pub(crate) fn find_map<T>(
        &self,
        mut attempt: impl FnMut(&dyn Identity) -> Option<T>,
    ) -> Option<T> {
        let mut keys: Vec<&dyn Identity> = self.keys.iter().map(|key| &*key.0 as _).collect();
        keys.sort_by_key(|key| key.slot_type().is_public);
        keys.extend(self.delegates.iter().map(|delegate| &**delegate));
        if let Some(found) = keys.into_iter().find_map(&mut attempt) {
            return Some(found);
        }
        let mut passphrases = self.passphrase.as_ref()?.with_legacy();
        passphrases.find_map(|passphrase| attempt(&LimitedPassphrase(passphrase, self.kdf_limit)))
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Keyring");
        shown.field("keys", &self.keys).field("passphrase", &self.passphrase);
        shown.field("kdf_limit", &self.kdf_limit).finish_non_exhaustive()
    }
}
