//! Writing a file again for the very secrets that have opened it.

use std::sync::Arc;

use super::opener::Opener;
use super::sources::Sources;
use crate::cipher::Backend;
use crate::cli::plugin;
use crate::error::Error;
use crate::failure::{Result, Slots, UsageFault};
use crate::file;
use crate::format::Header;
use crate::keys::plugin::PLUGIN;
use crate::keys::{Keyring, PASSPHRASE, Recipients, SecretKey, SlotType};

pub(crate) struct SameSecrets {
    /// All but the passphrase, whose cost and salt each file keeps.
    keys: Recipients,
    keyring: Keyring,
    backend: Backend,
}

impl SameSecrets {
    pub(crate) fn of(opener: &Opener<'_>, sources: &Sources<'_>) -> Result<Self> {
        let mut keys = Recipients::default();
        for key in &opener.key_recipients {
            keys.add(Arc::clone(key)).map_err(UsageFault::Argument)?;
        }
        for key in &opener.plugins {
            keys.add(Arc::new(plugin::wrap(key, &sources.withheld)?))
                .map_err(UsageFault::Argument)?;
        }
        Ok(Self {
            keys,
            keyring: opener.decryptor.keyring.clone(),
            backend: sources.context.backend,
        })
    }

    /// What to write the successor of this file for. A passphrase that it lacks is not added.
    pub(crate) fn recipients_for(&self, header: &Header) -> Result<Recipients> {
        let mut recipients = self.keys.clone();
        if let (Some(passphrase), Some(params)) = (&self.keyring.passphrase, header.argon2_params())
        {
            recipients
                .add(passphrase.recipient(params, self.keyring.kdf_limit)?)
                .map_err(UsageFault::Argument)?;
        }
        Ok(recipients)
    }

    /// The file's slots that none of these secrets opens. Each secret is tried by itself, or a
    /// mistyped one would take a true one's place. A token or a protected SSH key is not tried.
    pub(crate) fn left_out(&self, header: &Header) -> Slots {
        let mut kept: Vec<&SlotType> =
            self.keyring.delegates.iter().map(|key| key.slot_type()).collect();
        kept.extend(
            opening_keys(&self.keyring, header, self.backend).iter().map(|key| key.0.slot_type()),
        );
        let passphrase =
            Keyring { keys: Vec::new(), delegates: Vec::new(), ..self.keyring.clone() };
        if passphrase.passphrase.is_some() && opens(&passphrase, header, self.backend) {
            kept.push(&PASSPHRASE);
        }
        Slots::beyond(header.slot_types(), kept)
    }
}

impl Opener<'_> {
    /// Whether a key that has opened this file would open one that is written for `recipients`.
    /// Which public key is a plugin's only the plugin knows, so any plugin's will do.
    pub(crate) fn stays_among(
        &self,
        recipients: &Recipients,
        header: &Header,
        backend: Backend,
    ) -> bool {
        let opening = opening_keys(&self.decryptor.keyring, header, backend);
        if !opening.is_empty() {
            return opening.iter().any(|key| recipients.contains(&*key.0.recipient()));
        }
        let has_plugin = recipients.as_slice().iter().any(|key| key.slot_type() == &PLUGIN);
        has_plugin && !self.plugins.is_empty()
            || self.key_recipients.iter().any(|key| recipients.contains(&**key))
    }
}

/// The plain keys that open this file, each of them once.
fn opening_keys(keyring: &Keyring, header: &Header, backend: Backend) -> Vec<SecretKey> {
    let (mut seen, mut opening) = (Recipients::default(), Vec::new());
    for key in &keyring.keys {
        let alone = Keyring { keys: vec![key.clone()], ..Keyring::default() };
        if !seen.contains(&*key.0.recipient())
            && opens(&alone, header, backend)
            && seen.add(key.0.recipient()).is_ok()
        {
            opening.push(key.clone());
        }
    }
    opening
}

fn opens(keyring: &Keyring, header: &Header, backend: Backend) -> bool {
    !matches!(
        file::try_keyring(header, keyring, backend),
        Err(Error::WrongSecret | Error::OverKdfLimit { .. })
    )
}
