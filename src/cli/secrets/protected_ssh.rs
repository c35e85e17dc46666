//! OpenSSH private keys under a passphrase, which are unlocked only when they are needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::prompt::{Answer, KEY_PASSPHRASE_OPTIONS, Prompt};
use crate::cli::messages::with_terminal;
use crate::error::{Error, PromptError};
use crate::failure::{About, Result};
use crate::kdf::Secret;
use crate::key_files::invisible_in;
use crate::keys::{Identity, Passphrase, PublicKey, SecretKey, SlotType, SshPrivateKey};
use crate::mutex::lock;
use crate::name::Name;

/// Asks once for each key, however many files and options need it.
#[derive(Default)]
pub(super) struct SshUnlocker {
    passphrase: Option<Passphrase>,
    /// The result of unlocking each key, by the key's fingerprint.
    tried: Mutex<HashMap<String, Result<SshPrivateKey, Error>>>,
}

impl SshUnlocker {
    pub(super) fn with(passphrase: &Passphrase) -> Self {
        Self { passphrase: Some(passphrase.clone()), ..Self::default() }
    }

    pub(super) fn unlock(&self, name: &Name, key: &SshPrivateKey) -> Result<SshPrivateKey, Error> {
        let unlock = || self.try_now(name, key).map_err(|cause| Error::delegated(name, cause));
        lock(&self.tried).entry(key.verifying_key()?.fingerprint()).or_insert_with(unlock).clone()
    }

    fn try_now(&self, name: &Name, key: &SshPrivateKey) -> Result<SshPrivateKey, Error> {
        let mut unlocked = None;
        let mut is_right = |passphrase: &Passphrase| {
            unlocked = key.unlock(passphrase).ok();
            unlocked.is_some()
        };
        let tried = if let Some(passphrase) = &self.passphrase {
            is_right(passphrase);
            passphrase.clone()
        } else {
            let label = format!("Passphrase for the SSH key {name}");
            let ask = || Prompt::open(KEY_PASSPHRASE_OPTIONS)?.ask_until(&label, is_right);
            let (Answer::Accepted(typed) | Answer::Rejected(typed)) = with_terminal(ask)?;
            typed
        };
        unlocked.ok_or_else(|| PromptError::WrongForKey(invisible_in(&tried)).into())
    }
}

pub(super) struct ProtectedSsh {
    pub public: PublicKey,
    name: Name,
    key: SshPrivateKey,
    unlocker: Arc<SshUnlocker>,
    unlocked: Mutex<Option<Result<SecretKey, Error>>>,
}

impl ProtectedSsh {
    pub(super) fn new(
        name: &Name,
        key: SshPrivateKey,
        unlocker: &Arc<SshUnlocker>,
    ) -> Result<Self> {
        let public = key.public_key().about(name)?;
        let unlocker = Arc::clone(unlocker);
        Ok(Self { public, name: name.clone(), key, unlocker, unlocked: Mutex::default() })
    }
}

impl Identity for ProtectedSsh {
    fn slot_type(&self) -> &'static SlotType {
        self.public.recipient.slot_type()
    }

    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>, Error> {
        if !self.key.may_open(parameters) {
            return Ok(None);
        }
        let unlock = || self.unlocker.unlock(&self.name, &self.key)?.secret_key();
        let key = lock(&self.unlocked).get_or_insert_with(unlock).clone()?;
        key.0.slot_secret(parameters)
    }
}
