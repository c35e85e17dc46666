//! The client of age's plugin protocol (C2SP `age-plugin`). A plugin is untrusted input.

mod connection;
mod dialog;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use zeroize::Zeroizing;

use crate::error::{Error, PluginError, Result};
use crate::kdf::{self, Secret};
use crate::keys::plugin::{MAX_STANZAS_LEN, PLUGIN, PluginKey, PluginSlot, SEED_LEN, slot_secret};
use crate::keys::stanza::{self, Stanza};
use crate::keys::tagged::TaggedKey;
use crate::keys::{Identity, SlotType};
use crate::mutex::lock;
use crate::program::SecretHandles;
use connection::{Answer, Connection};

/// Each stanza may cost one operation on a hardware token. The limit allows two stanzas for each
/// slot that a header can have.
const MAX_STANZAS: usize = 512;

/// Runs one plugin at a time, because plugins share the terminal and perhaps a token. The protocol
/// cannot tell a wrong PIN from any other error, and repeating a wrong PIN would lock the token. So
/// a plugin that has failed is never run again.
fn run<T>(key: &PluginKey, converse: impl FnOnce() -> Result<T>) -> Result<T, Error> {
    static FAILURES: Mutex<BTreeMap<String, Error>> = Mutex::new(BTreeMap::new());
    let mut failures = lock(&FAILURES);
    if let Some(failure) = failures.get(&key.plugin) {
        return Err(failure.clone());
    }
    converse().map_err(|failure| failures.entry(key.plugin.clone()).or_insert(failure).clone())
}

/// Refuses a malformed key, if the key is of a type that we can parse without its plugin.
pub(super) fn check(key: &PluginKey) -> Result<(), Error> {
    TaggedKey::parse(key).map(drop)
}

/// Wraps a fresh seed for `key`.
pub(super) fn wrap(key: &PluginKey, secret_handles: &SecretHandles) -> Result<PluginSlot> {
    let mut seed = Zeroizing::new([0; SEED_LEN]);
    kdf::fill_random(&mut *seed)?;
    let (stanzas, labels) = match TaggedKey::parse(key)? {
        Some(tagged) => tagged.wrap(&*seed)?,
        None => run(key, || ask_to_wrap(key, &*seed, secret_handles))?,
    };
    Ok(PluginSlot { stanzas, secret: slot_secret(&seed), labels, key_id: key.key_id() })
}

/// Returns the plugin's stanzas, and its labels in order.
fn ask_to_wrap(
    key: &PluginKey,
    seed: &[u8],
    secret_handles: &SecretHandles,
) -> Result<(Vec<u8>, Vec<String>)> {
    let mut plugin = Connection::open(key, "recipient-v1", secret_handles)?;
    plugin.send(&["wrap-file-key"], seed);
    plugin.send(&["extension-labels"], &[]);

    let mut stanzas = Vec::new();
    let mut labels = None;
    plugin.converse(|words, body| match words {
        ["recipient-stanza", "0", stanza @ ..] if !stanza.is_empty() => {
            stanzas.extend(stanza::encode(stanza, body).iter());
            let fits = stanzas.len() <= MAX_STANZAS_LEN;
            if fits { Answer::Ok } else { Answer::Bad("more than a header can hold") }
        }
        ["labels", named @ ..] if labels.is_none() => {
            labels = Some(named.iter().map(ToString::to_string).collect::<Vec<_>>());
            Answer::Ok
        }
        ["recipient-stanza" | "labels", ..] => Answer::Bad("a malformed or repeated command"),
        _ => Answer::Unknown,
    })?;
    if stanzas.is_empty() {
        return Err(plugin.error(PluginError::ProtocolError("no stanza")));
    }
    let mut labels = labels.unwrap_or_default();
    labels.sort_unstable();
    labels.dedup();
    Ok((stanzas, labels))
}

/// The result of asking a plugin to open a slot. `None` means that the slot is for another key.
type UnwrapResult = Result<Option<Secret>, Error>;

pub(super) struct PluginIdentity {
    key: PluginKey,
    secret_handles: SecretHandles,
    /// The plugin's answer for each slot, by the slot's exact stanzas.
    cache: Mutex<HashMap<Vec<u8>, UnwrapResult>>,
}

impl PluginIdentity {
    pub(super) fn new(key: PluginKey, secret_handles: &SecretHandles) -> Self {
        Self { key, secret_handles: secret_handles.clone(), cache: Mutex::default() }
    }

    /// Fills in the secret of each slot that the plugin opens, even if it then fails.
    fn unwrap(&self, slots: &[&[u8]], secrets: &mut [Option<Secret>]) -> Result<()> {
        let mut plugin = Connection::open(&self.key, "identity-v1", &self.secret_handles)?;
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
            match (index.and_then(|index| secrets.get_mut(index)), body.try_into()) {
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
    fn announce_slots(&self, slots: &[&[u8]]) {
        let cache = &mut *lock(&self.cache);
        let new: Vec<&[u8]> =
            slots.iter().copied().filter(|slot| !cache.contains_key(*slot)).collect();
        if new.is_empty() {
            return;
        }
        let mut secrets = vec![None; new.len()];
        let stanzas: usize =
            new.iter().filter_map(|slot| Stanza::split_all(slot)).map(|all| all.len()).sum();
        let ending = if stanzas > MAX_STANZAS {
            let name = connection::name_of(&self.key);
            Err(Error::delegated(&name, PluginError::TooManyStanzas(MAX_STANZAS)))
        } else {
            run(&self.key, || self.unwrap(&new, &mut secrets))
        };
        for (slot, secret) in new.into_iter().zip(secrets) {
            let unwrapped =
                if secret.is_some() { Ok(secret) } else { ending.clone().map(|()| None) };
            cache.insert(slot.into(), unwrapped);
        }
    }

    fn slot_secret(&self, parameters: &[u8]) -> UnwrapResult {
        lock(&self.cache).get(parameters).cloned().unwrap_or(Ok(None))
    }
}
