//! The new secrets, once every prompt has been answered.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::key_file::distinct;
use super::same::passphrase_of;
use crate::cipher::Backend;
use crate::cli::plugin;
use crate::failure::{Result, UsageError};
use crate::format::Header;
use crate::history::BackupKeys;
use crate::history::snapshot::KeyDigest;
use crate::kdf::{self, Cost, Params, scrubbed};
use crate::key_diff::{Key, KeyComparer, KeyDiff};
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{Keyring, PASSPHRASE, Recipients, SLOT_TYPES, SYMMETRIC, SigningKey, SlotType};
use crate::program::SecretHandles;

pub(crate) struct EncryptionKeys {
    /// The recipients that are ready to use. Those for plugins and the passphrase are costly, and
    /// are made later.
    pub(super) recipients: Recipients,
    pub(super) plugins: Vec<PluginKey>,
    pub(super) secret_handles: SecretHandles,
    pub signer: Option<SigningKey>,
    /// The secrets that can also decrypt, which public keys cannot.
    pub keyring: Keyring,
    pub(super) cost: Cost,
    /// A mirror's Argon2 salt, which its new files share.
    pub(super) shared_params: Option<Params>,
}

impl BackupKeys for EncryptionKeys {
    fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// A digest of the keys and the signer, in any order. The digest covers whether there is a
    /// passphrase, but not its text.
    fn digest(&self, salt: [u8; 32]) -> KeyDigest {
        let mut digests = BTreeSet::new();
        let mut add = |kind: u8, identifier: &[u8]| {
            let mut digest = [0; 32];
            scrubbed(|| {
                kdf::hkdf(identifier, &[b"aegis-enc history key", &salt, &[kind]], &mut digest)
            });
            digests.insert(digest);
        };
        for key in self.recipients.as_slice() {
            add(key.slot_type().number, key.identifier());
        }
        for key in &self.plugins {
            add(PLUGIN.number, key.text.as_bytes());
        }
        if self.keyring.passphrase.is_some() {
            add(PASSPHRASE.number, &[]);
        }
        if let Some(signer) = &self.signer {
            add(0, signer.public.fingerprint().as_bytes());
        }
        KeyDigest { salt, digest: blake3::hash(Vec::from_iter(digests).as_flattened()).into() }
    }

    fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str> {
        Self::try_on(self, header, backend)
    }

    fn recipients(&self) -> Result<Recipients> {
        Self::recipients(self)
    }
}

impl EncryptionKeys {
    /// Runs each plugin, and Argon2 if there is a passphrase.
    pub(crate) fn recipients(&self) -> Result<Recipients> {
        let mut recipients = self.recipients.clone();
        for key in &self.plugins {
            recipients
                .add(Arc::new(plugin::wrap(key, &self.secret_handles)?))
                .map_err(UsageError::Argument)?;
        }
        if let Some(passphrase) = &self.keyring.passphrase {
            let params =
                self.shared_params.map_or_else(|| Params::with_fresh_salt(self.cost), Ok)?;
            recipients
                .add(passphrase.recipient(params, self.keyring.kdf_limit)?)
                .map_err(UsageError::Argument)?;
        }
        Ok(recipients)
    }

    /// Tries the secrets on an existing output, and names the kind of any that does not fit. If the
    /// output has no slot of a secret's kind and another secret opens it, that secret counts as an
    /// addition and not as a mismatch.
    ///
    /// If the passphrase fits at the same cost, new files will share that output's salt, so that
    /// one run of Argon2 opens them all.
    pub(crate) fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str> {
        // No key is unlocked, and no token touched, only to be tried.
        let mut secrets: Vec<Key> = Vec::new();
        for key in distinct(&self.keyring.keys) {
            secrets.push(Key::of(&*key.0.recipient(), Some(Keyring::from_key(&key))));
        }
        secrets.extend(passphrase_of(&self.keyring));
        let KeyDiff { kept, added, lost, unknown, .. } =
            KeyComparer::new(secrets, backend).compare(header);

        let passphrase_opens = kept.has(&PASSPHRASE);
        let fitting =
            header.argon2_params().filter(|params| passphrase_opens && params.cost == self.cost);
        self.shared_params = self.shared_params.or(fitting);

        let a_key_opens = kept.total() > kept.count_of(&PASSPHRASE);
        let a_key_may_open = a_key_opens || unknown.total() > unknown.count_of(&PASSPHRASE);
        let is_swapped = |slot_type: &SlotType| added.has(slot_type) && lost.has(slot_type);
        let has_new_key = added.total() > added.count_of(&PASSPHRASE);
        if is_swapped(&PASSPHRASE) || added.has(&PASSPHRASE) && !a_key_opens {
            Some("passphrase")
        } else if is_swapped(&SYMMETRIC)
            || has_new_key
                && !a_key_may_open
                && (!passphrase_opens || SLOT_TYPES.into_iter().any(is_swapped))
        {
            Some("key")
        } else {
            None
        }
    }
}
