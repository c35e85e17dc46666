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
use crate::key_files::holds_key;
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

    /// The digests cover whether there is a passphrase, but not its text.
    fn digest(&self, salt: [u8; 32]) -> KeyDigest {
        let digest_of = |kind: u8, identifier: &[u8]| {
            let mut digest = [0; 32];
            scrubbed(|| {
                kdf::hkdf(identifier, &[b"aegis-enc history key", &salt, &[kind]], &mut digest)
            });
            digest
        };
        let mut all = BTreeSet::new();
        for key in self.recipients.as_slice() {
            all.insert(digest_of(key.slot_type().number, key.identifier()));
        }
        for key in &self.plugins {
            all.insert(digest_of(PLUGIN.number, key.text.as_bytes()));
        }
        if self.keyring.passphrase.is_some() {
            all.insert(digest_of(PASSPHRASE.number, &[]));
        }
        if let Some(signer) = &self.signer {
            all.insert(digest_of(0, signer.public.fingerprint().as_bytes()));
        }
        let built_in = self.recipients.as_slice().iter().filter_map(|key| key.key_id());
        let public_ids = built_in.chain(self.plugins.iter().map(PluginKey::key_id));
        KeyDigest {
            salt,
            all: blake3::hash(Vec::from_iter(all).as_flattened()).into(),
            public_keys: public_ids.map(|id| digest_of(id.slot_type, &id.bytes)).collect(),
        }
    }

    fn compare_with(&self, header: &Header, backend: Backend) -> KeyDiff {
        let mut wanted: Vec<Key> = Vec::new();
        for recipient in self.recipients.as_slice() {
            let secret =
                self.keyring.keys.iter().find(|key| key.0.recipient().is_same_as(&**recipient));
            wanted.push(Key::of(&**recipient, secret.map(Keyring::from_key)));
        }
        for key in &self.plugins {
            wanted.push(Key { slot_type: &PLUGIN, id: Some(key.key_id()), secret: None });
        }
        wanted.extend(passphrase_of(&self.keyring));
        KeyComparer::new(wanted, backend).compare(header)
    }

    fn are_held_by(&self, contents: &[u8]) -> bool {
        holds_key(contents, &self.recipients)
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
