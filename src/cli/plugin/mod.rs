//! The client of age's plugin protocol (C2SP `age-plugin`). A plugin is untrusted input.

mod connection;
mod dialog;

use std::collections::HashMap;
use std::sync::Mutex;

use zeroize::Zeroizing;

use super::program::Withheld;
use super::report::{Failure, PluginFault, Result};
use crate::error::Error;
use crate::kdf::{self, Secret};
use crate::keys::plugin::{MAX_STANZAS_LEN, PLUGIN, PluginKey, PluginSlot, SEED_LEN, slot_secret};
use crate::keys::stanza::{self, Stanza};
use crate::keys::{Identity, SlotType};
use crate::mutex::lock;
use connection::{Answer, Connection};

/// Has the plugin wrap a fresh seed for `key`.
pub(super) fn wrap(key: &PluginKey, withheld: &Withheld) -> Result<PluginSlot> {
    let mut seed = Zeroizing::new([0; SEED_LEN]);
    kdf::fill_random(&mut *seed)?;
    let mut plugin = Connection::open(key, "recipient-v1", withheld)?;
    plugin.send(&["wrap-file-key"], &*seed);
    plugin.send(&["extension-labels"], &[]);

    let (mut stanzas, mut labels) = (Vec::new(), None);
    plugin.converse(|words, body| match words {
        ["recipient-stanza", "0", stanza @ ..] if !stanza.is_empty() => {
            stanzas.extend(stanza::encode(stanza, body).iter());
            let fits = stanzas.len() <= MAX_STANZAS_LEN;
            if fits { Answer::Ok } else { Answer::Bad("more than a slot can hold") }
        }
        ["labels", named @ ..] if labels.is_none() => {
            labels = Some(named.iter().map(ToString::to_string).collect::<Vec<_>>());
            Answer::Ok
        }
        ["recipient-stanza" | "labels", ..] => Answer::Bad("a malformed or repeated command"),
        _ => Answer::Unknown,
    })?;
    if stanzas.is_empty() {
        return Err(plugin.fault(PluginFault::Babbled("no stanza")));
    }
    let mut labels = labels.unwrap_or_default();
    labels.sort_unstable();
    labels.dedup();
    Ok(PluginSlot { stanzas, secret: slot_secret(&seed), labels })
}

/// What a plugin has made of a slot.
type Unwrapped = Result<Option<Secret>, Error>;

pub(super) struct PluginIdentity {
    key: PluginKey,
    withheld: Withheld,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// By the slot's exact stanzas.
    slots: HashMap<Vec<u8>, Unwrapped>,
    /// After this the plugin is not run again, or a wrong PIN could be tried until the token locks.
    failure: Option<Error>,
}

impl PluginIdentity {
    pub(super) fn new(key: PluginKey, withheld: &Withheld) -> Self {
        Self { key, withheld: withheld.clone(), memory: Mutex::default() }
    }

    /// Fills in the secret of each slot that the plugin opens, even if it then fails.
    fn unwrap(&self, slots: &[&[u8]], secrets: &mut [Option<Secret>]) -> Result<()> {
        let mut plugin = Connection::open(&self.key, "identity-v1", &self.withheld)?;
        for (index, slot) in slots.iter().enumerate() {
            for Stanza { words, body } in Stanza::split_all(slot).unwrap_or_default() {
                let index = index.to_string();
                let words = words.iter().map(String::as_str);
                let words: Vec<&str> =
                    ["recipient-stanza", &index].into_iter().chain(words).collect();
                plugin.send(&words, &body);
            }
        }
        plugin.converse(|words, body| {
            let ["file-key", arguments @ ..] = words else { return Answer::Unknown };
            let index = if let [index] = arguments { index.parse::<usize>().ok() } else { None };
            match (index.and_then(|it| secrets.get_mut(it)), body.try_into()) {
                (Some(secret @ None), Ok(seed)) => {
                    *secret = Some(slot_secret(seed));
                    Answer::Ok
                }
                _ => Answer::Bad("a malformed or repeated file key"),
            }
        })
    }
}

impl Identity for PluginIdentity {
    fn slot_type(&self) -> &'static SlotType {
        &PLUGIN
    }

    /// One run of the plugin sees all of a file's slots. Other threads wait for what it finds.
    fn preview(&self, slots: &[&[u8]]) {
        let Memory { slots: remembered, failure } = &mut *lock(&self.memory);
        let new: Vec<&[u8]> =
            slots.iter().copied().filter(|it| !remembered.contains_key(*it)).collect();
        if new.is_empty() {
            return;
        }
        let mut secrets = vec![None; new.len()];
        let ending = failure.clone().map_or(Ok(()), Err).and_then(|()| {
            self.unwrap(&new, &mut secrets).map_err(|fault| {
                let is_general =
                    !matches!(fault.cause(), Failure::Plugin(PluginFault::RejectedSlot(_)));
                let error = fault.into_error();
                *failure = is_general.then(|| error.clone());
                error
            })
        });
        for (slot, secret) in new.into_iter().zip(secrets) {
            let unwrapped =
                if secret.is_some() { Ok(secret) } else { ending.clone().map(|()| None) };
            remembered.insert(slot.into(), unwrapped);
        }
    }

    fn slot_secret(&self, parameters: &[u8]) -> Unwrapped {
        lock(&self.memory).slots.get(parameters).cloned().unwrap_or(Ok(None))
    }
}
