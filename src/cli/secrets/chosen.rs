//! The new secrets, once every prompt has been answered.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::key_file::distinct_symmetric;
use crate::archive::snapshot::KeyDigest;
use crate::cipher::Backend;
use crate::cli::plugin;
use crate::cli::program::Withheld;
use crate::error::Error;
use crate::failure::{Result, UsageFault};
use crate::file;
use crate::format::Header;
use crate::kdf::{self, Cost, Params, scrubbed};
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{Keyring, PASSPHRASE, Recipients, SYMMETRIC, SecretKey, SigningKey};

pub(crate) struct Chosen {
    /// All but the plugins' keys and the passphrase, on which no work has been done yet.
    pub(super) recipients: Recipients,
    pub(super) plugins: Vec<PluginKey>,
    pub(super) withheld: Withheld,
    pub signer: Option<SigningKey>,
    /// Those of the secrets that can also open a file.
    pub keyring: Keyring,
    pub(super) cost: Cost,
    /// A mirror's Argon2 salt, which its new files share.
    pub(super) shared_params: Option<Params>,
}

impl Chosen {
    /// A digest of the keys and the signer, in any order. Of a passphrase it takes only that there is one.
    pub(crate) fn digest(&self, salt: [u8; 32]) -> KeyDigest {
        let mut each = BTreeSet::new();
        let mut add = |kind: u8, identifier: &[u8]| {
            let mut digest = [0; 32];
            scrubbed(|| {
                kdf::hkdf(identifier, &[b"aegis-enc history key", &salt, &[kind]], &mut digest)
            });
            each.insert(digest);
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
        KeyDigest { salt, digest: blake3::hash(Vec::from_iter(each).as_flattened()).into() }
    }

    /// Runs each plugin, and Argon2 if there is a passphrase.
    pub(crate) fn recipients(&self) -> Result<Recipients> {
        let mut recipients = self.recipients.clone();
        for key in &self.plugins {
            recipients
                .add(Arc::new(plugin::wrap(key, &self.withheld)?))
                .map_err(UsageFault::Argument)?;
        }
        if let Some(passphrase) = &self.keyring.passphrase {
            let params =
                self.shared_params.map_or_else(|| Params::with_fresh_salt(self.cost), Ok)?;
            recipients
                .add(passphrase.recipient(params, self.keyring.kdf_limit)?)
                .map_err(UsageFault::Argument)?;
        }
        Ok(recipients)
    }

    /// Tries the secrets on an existing output, and names the kind of one that does not fit. One
    /// that it has no slot for is only being added, provided that another opens it.
    ///
    /// If the passphrase fits at the same cost, new files will share that output's salt, so that
    /// one run of Argon2 opens them all.
    pub(crate) fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str> {
        let Keyring { keys, passphrase, .. } = &self.keyring;
        // No key is unlocked, and no token touched, only to be tried.
        let opens = |keyring| match file::try_keyring(
            header,
            &Keyring { delegates: Vec::new(), ..keyring },
            backend,
        ) {
            Err(Error::WrongSecret) => Some(false),
            // Damage or a high cost says nothing about the secret.
            tried => tried.ok().map(|_| true),
        };
        let (mut by_key, mut by_passphrase) = (None, None);
        if !keys.is_empty() {
            by_key = opens(Keyring { passphrase: None, ..self.keyring.clone() });
        }
        if passphrase.is_some() {
            by_passphrase = opens(Keyring { keys: Vec::new(), ..self.keyring.clone() });
        }
        let has_slot_for =
            |key: &SecretKey| header.slot_types().any(|slot| slot == Some(key.0.slot_type()));
        let params = header.argon2_params();
        let fitting =
            params.filter(|params| by_passphrase == Some(true) && params.cost == self.cost);
        self.shared_params = self.shared_params.or(fitting);
        // A symmetric key that does not open it has been swapped in, if a slot of its type is left over.
        let symmetric = distinct_symmetric(keys);
        let opening = symmetric
            .iter()
            .filter(|key| {
                opens(Keyring { keys: vec![(*key).clone()], ..Keyring::default() }) != Some(false)
            })
            .count();
        let symmetric_slots = header.slot_types().filter(|slot| *slot == Some(&SYMMETRIC)).count();
        let is_swapped = opening < symmetric.len() && opening < symmetric_slots;
        if by_passphrase == Some(false) && (params.is_some() || by_key != Some(true)) {
            Some("passphrase")
        } else if is_swapped
            || by_key == Some(false)
                && (keys.iter().any(has_slot_for) || by_passphrase != Some(true))
        {
            Some("key")
        } else {
            None
        }
    }
}
