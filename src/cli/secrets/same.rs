//! Writing a file again for the very secrets that have opened it.

use std::sync::Arc;

use super::opener::Opener;
use super::sources::Sources;
use crate::cipher::Backend;
use crate::cli::plugin;
use crate::failure::{Result, Slots, UsageFault};
use crate::file;
use crate::format::Header;
use crate::keys::plugin::PLUGIN;
use crate::keys::{Keyring, Recipient, Recipients};

pub(crate) struct SameSecrets {
    /// Each key by itself, with what to write a file for so that it opens that too.
    keys: Vec<(Keyring, Arc<dyn Recipient>)>,
    /// The passphrase by itself. Each file keeps its own cost and salt.
    passphrase: Keyring,
    backend: Backend,
}

impl SameSecrets {
    pub(crate) fn of(opener: &Opener<'_>, sources: &Sources<'_>) -> Result<Self> {
        let mut recipients = opener.key_recipients.clone();
        for key in &opener.plugins {
            recipients.push(Arc::new(plugin::wrap(key, &sources.withheld)?));
        }
        let keyring = &opener.decryptor.keyring;
        Ok(Self {
            keys: each_alone(keyring).zip(recipients).collect(),
            passphrase: Keyring {
                passphrase: keyring.passphrase.clone(),
                kdf_limit: keyring.kdf_limit,
                ..Keyring::default()
            },
            backend: sources.context.backend,
        })
    }

    /// Those of the secrets that open this file, and its slots that none of them opens. Each secret is
    /// tried by itself, so that a mistyped one takes no true one's place, and no other gains a place.
    pub(crate) fn match_with(&self, header: &Header) -> Result<(Recipients, Slots)> {
        let mut kept = Recipients::default();
        for (key, recipient) in &self.keys {
            if !kept.contains(&**recipient) && file::try_keyring(header, key, self.backend).is_ok()
            {
                kept.add(Arc::clone(recipient)).map_err(UsageFault::Argument)?;
            }
        }
        if let (Some(passphrase), Some(params)) =
            (&self.passphrase.passphrase, header.argon2_params())
            && file::try_keyring(header, &self.passphrase, self.backend).is_ok()
        {
            kept.add(passphrase.recipient(params, self.passphrase.kdf_limit)?)
                .map_err(UsageFault::Argument)?;
        }
        let lost = Slots::beyond(
            header.slot_types(),
            kept.as_slice().iter().map(|key| key.slot_type()).collect(),
        );
        Ok((kept, lost))
    }
}

impl Opener<'_> {
    /// Whether a key that opens this file would open one that is written for `recipients`.
    /// Which public key is a plugin's only the plugin knows, so any plugin's will do.
    pub(crate) fn stays_among(
        &self,
        recipients: &Recipients,
        header: &Header,
        backend: Backend,
    ) -> bool {
        let has_plugin = recipients.as_slice().iter().any(|key| key.slot_type() == &PLUGIN);
        each_alone(&self.decryptor.keyring).enumerate().any(|(index, key)| {
            let stays = self
                .key_recipients
                .get(index)
                .map_or(has_plugin, |own| recipients.contains(&**own));
            stays && file::try_keyring(header, &key, backend).is_ok()
        })
    }
}

/// A keyring for each key: the plain ones, the protected SSH keys, and then the plugins' identities.
/// An opener has their recipients in the same order.
fn each_alone(keyring: &Keyring) -> impl Iterator<Item = Keyring> {
    let plain =
        keyring.keys.iter().map(|key| Keyring { keys: vec![key.clone()], ..Keyring::default() });
    plain.chain(
        keyring
            .delegates
            .iter()
            .map(|key| Keyring { delegates: vec![key.clone()], ..Keyring::default() }),
    )
}
