//! Comparing a file's keys with the secrets that have opened it, and with those that it is to get.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::decryption_keys::DecryptionKeys;
use super::secret_reader::SecretReader;
use crate::cli::plugin;
use crate::failure::{Result, SlotSummary, UsageError};
use crate::format::Header;
use crate::key_diff::{Key, KeyComparer};
use crate::keys::plugin::PLUGIN;
use crate::keys::{Keyring, PASSPHRASE, Recipient, Recipients};

/// Encrypts a file again to the same secrets that have opened it.
pub(crate) struct SameSecrets {
    /// The recipient for each key. The comparer has the keys in this order, and then the
    /// passphrase.
    recipients: Vec<Arc<dyn Recipient>>,
    keyring: Keyring,
    comparer: KeyComparer,
}

impl SameSecrets {
    pub(crate) fn of(keys: &DecryptionKeys<'_>, secret_reader: &SecretReader<'_>) -> Result<Self> {
        let mut recipients = keys.key_recipients.clone();
        for key in &keys.plugins {
            recipients.push(Arc::new(plugin::wrap(key, &secret_reader.secret_handles)?));
        }
        let keyring = keys.decryptor.keyring.clone();
        let mut keys: Vec<Key> = Vec::new();
        let mut distinct: Vec<Arc<dyn Recipient>> = Vec::new();
        for (secret, recipient) in single_key_keyrings(&keyring).zip(recipients) {
            if !distinct.iter().any(|other| other.is_same_as(&*recipient)) {
                keys.push(Key::of(&*recipient, Some(secret)));
                distinct.push(recipient);
            }
        }
        keys.extend(passphrase_of(&keyring));
        let comparer = KeyComparer::new(keys, secret_reader.context.backend);
        Ok(Self { recipients: distinct, keyring, comparer })
    }

    /// Returns the recipients for the secrets that open this file, and the slots that none of them
    /// opens. Each secret is tried by itself, so that a mistyped secret never replaces the right
    /// one, and an unrelated secret is never added.
    pub(crate) fn match_with(&self, header: &Header) -> Result<(Recipients, SlotSummary)> {
        let (mut diff, opens) = self.comparer.compare_each_key(header);
        let mut kept = Recipients::default();
        for (recipient, _) in self.recipients.iter().zip(&opens).filter(|(_, opens)| **opens) {
            kept.add(Arc::clone(recipient)).map_err(UsageError::Argument)?;
        }
        // The file keeps its own cost and salt.
        if let (Some(passphrase), Some(params)) = (&self.keyring.passphrase, header.argon2_params())
            && opens.last() == Some(&true)
        {
            let recipient = passphrase.recipient(params, self.keyring.kdf_limit)?;
            kept.add(recipient).map_err(UsageError::Argument)?;
        }
        // A slot is lost too if a secret that may be its own could not be tried.
        diff.lost.append(diff.unknown);
        Ok((kept, diff.lost))
    }
}

impl DecryptionKeys<'_> {
    /// Builds a comparer between a file that these secrets open and a new file for `recipients`.
    /// `new_secrets` holds those of the recipients' secrets that are available.
    pub(crate) fn comparer(&self, recipients: &Recipients, new_secrets: &Keyring) -> KeyComparer {
        let old_secrets = &self.decryptor.keyring;
        let mut available: Vec<(Keyring, Arc<dyn Recipient>)> = Vec::new();
        for key in &old_secrets.keys {
            available.push((Keyring::from_key(key), key.0.recipient()));
        }
        // A protected SSH key is never unlocked only to be compared. But if there is no plain key,
        // the first protected key has been tried already, and so can be used.
        if available.is_empty() {
            available.extend(
                single_key_keyrings(old_secrets).zip(self.key_recipients.iter().cloned()).take(1),
            );
        }
        let mut others: Vec<Key> = Vec::new();
        for (secret, own) in available.iter().filter(|(_, own)| !recipients.contains(&**own)) {
            others.push(Key::of(&**own, Some(secret.clone())));
        }
        for identity in &self.plugins {
            others.push(Key { slot_type: &PLUGIN, id: Some(identity.key_id()), secret: None });
        }

        available
            .extend(new_secrets.keys.iter().map(|key| (Keyring::from_key(key), key.0.recipient())));
        let mut wanted: Vec<Key> = Vec::new();
        for recipient in recipients.as_slice() {
            let own = available.iter().find(|(_, own)| own.is_same_as(&**recipient));
            wanted.push(Key::of(&**recipient, own.map(|(secret, _)| secret.clone())));
        }
        // A passphrase that is typed again needs no second run of Argon2 to be recognised.
        let texts = old_secrets.passphrase.as_ref().zip(new_secrets.passphrase.as_ref());
        if texts.is_some_and(|(old, new)| old.text().as_bytes().ct_eq(new.text().as_bytes()).into())
        {
            for key in wanted.iter_mut().filter(|key| key.slot_type == &PASSPHRASE) {
                key.secret = old_secrets.with_passphrase_only();
            }
        } else {
            others.extend(passphrase_of(old_secrets));
        }
        KeyComparer::new(wanted, self.context.backend).with_other_secrets(others)
    }
}

pub(super) fn passphrase_of(keyring: &Keyring) -> Option<Key> {
    Some(Key { slot_type: &PASSPHRASE, id: None, secret: Some(keyring.with_passphrase_only()?) })
}

/// A keyring for each key: the plain ones, the protected SSH keys, and then the plugins'
/// identities. [`DecryptionKeys`] has their recipients in the same order.
fn single_key_keyrings(keyring: &Keyring) -> impl Iterator<Item = Keyring> {
    let alone = |key: &Arc<_>| Keyring { delegates: vec![Arc::clone(key)], ..Keyring::default() };
    keyring.keys.iter().map(Keyring::from_key).chain(keyring.delegates.iter().map(alone))
}
