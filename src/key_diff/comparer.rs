//! Gathering the evidence about a file's keys and signer.

use std::collections::HashMap;
use std::sync::Mutex;

use super::diff::{Evidence, KeyDiff, Presence, SignerDiff};
use crate::cipher::Backend;
use crate::error::Error;
use crate::file;
use crate::format::{Header, Mark};
use crate::keys::plugin::PLUGIN;
use crate::keys::{KeyId, Keyring, Recipient, SlotType, VerifyingKey};
use crate::mutex::lock;

/// One key or passphrase, with whatever is available to recognise its slot.
#[derive(Clone)]
pub(crate) struct Key {
    pub slot_type: &'static SlotType,
    /// The identifier that a mark for this key would be derived from.
    pub id: Option<KeyId>,
    /// A keyring that holds only this secret, if the secret is at hand and may be tried.
    pub secret: Option<Keyring>,
}

impl Key {
    pub(crate) fn of(recipient: &dyn Recipient, secret: Option<Keyring>) -> Self {
        Self { slot_type: recipient.slot_type(), id: recipient.key_id(), secret }
    }
}

pub(crate) struct KeyComparer {
    wanted: Vec<Key>,
    /// Secrets that a new file would not have. If one of them opens a file, its slot would be lost.
    others: Vec<Key>,
    signer: Option<VerifyingKey>,
    /// The secrets that may be tried to learn who has signed a file.
    signer_keyring: Keyring,
    backend: Backend,
    /// For each position among a header's marks, the wanted keys that earlier files had there. The
    /// files of one run list their keys in the same order, so these guesses avoid trying every key
    /// on every mark.
    guesses: Mutex<HashMap<usize, Vec<usize>>>,
}

impl KeyComparer {
    pub(crate) fn new(wanted: Vec<Key>, backend: Backend) -> Self {
        Self {
            wanted,
            others: Vec::new(),
            signer: None,
            signer_keyring: Keyring::default(),
            backend,
            guesses: Mutex::default(),
        }
    }

    pub(crate) fn with_other_secrets(self, others: Vec<Key>) -> Self {
        Self { others, ..self }
    }

    pub(crate) fn with_signer(self, signer: Option<VerifyingKey>, signer_keyring: Keyring) -> Self {
        Self { signer, signer_keyring, ..self }
    }

    pub(crate) fn compare(&self, header: &Header) -> KeyDiff {
        self.compare_each_key(header).0
    }

    /// Like `compare`, but also returns whether the file is known to have each wanted key, in
    /// order.
    pub(crate) fn compare_each_key(&self, header: &Header) -> (KeyDiff, Vec<bool>) {
        let evidence = self.gather_evidence(&[header]).remove(0);
        let are_present = evidence.wanted.iter().map(|(_, found)| *found == Presence::Present);
        (KeyDiff::from_evidence(&evidence), are_present.collect())
    }

    /// Trying a secret on many headers at once is about twice as fast as on each alone.
    pub(crate) fn compare_all(&self, headers: &[&Header]) -> Vec<KeyDiff> {
        self.gather_evidence(headers).iter().map(KeyDiff::from_evidence).collect()
    }

    fn gather_evidence(&self, headers: &[&Header]) -> Vec<Evidence> {
        let trials = self.try_secrets(&self.wanted, headers);
        let other_trials = self.try_secrets(&self.others, headers);
        let mut all = Vec::with_capacity(headers.len());
        for (number, header) in headers.iter().enumerate() {
            let marks = header.marks();
            let owners = self.owners_of(&marks);
            let mut evidence =
                Evidence { slots: header.slot_types().collect(), ..Evidence::default() };
            for (key, trial) in self.wanted.iter().zip(&trials) {
                let presence = trial.as_ref().map_or(Presence::Unknown, |trial| trial[number]);
                evidence.wanted.push((key.slot_type, presence));
            }
            for (mark, owner) in marks.iter().zip(&owners) {
                match owner {
                    // A mark is only its writer's claim, so trial decryption overrides it.
                    Some(index) if trials[*index].is_some() => {}
                    Some(index) => evidence.wanted[*index].1 = Presence::Present,
                    None if self.names_plugin_identity(mark) => {}
                    None => evidence.marked_for_others.push(mark.slot_type),
                }
            }
            for (key, trial) in self.others.iter().zip(&other_trials) {
                if trial.as_ref().is_some_and(|trial| trial[number] == Presence::Present) {
                    evidence.opened_by_others.push(key.slot_type);
                }
            }
            evidence.signer = self.compare_signer(header, &marks, &owners);
            all.push(evidence);
        }
        all
    }

    /// Whether `mark` names one of the plugin identities in `others`. Such an identity may be the
    /// secret half of any wanted key of that plugin, so the mark does not show that a key is lost.
    fn names_plugin_identity(&self, mark: &Mark) -> bool {
        let mut ids = self.others.iter().filter_map(|key| key.id.as_ref());
        mark.slot_type == &PLUGIN && ids.any(|id| mark.is_for(id))
    }

    /// For each key that has a secret, whether each header has its slot.
    fn try_secrets(&self, keys: &[Key], headers: &[&Header]) -> Vec<Option<Vec<Presence>>> {
        let presence = |opened: Result<(), Error>| match opened {
            Ok(()) => Presence::Present,
            Err(Error::WrongSecret) => Presence::Absent,
            // Damage, a high cost or a plugin's failure says nothing about the secret.
            Err(_) => Presence::Unknown,
        };
        let try_secret = |secret: &Keyring| {
            let results = Header::authenticate_all(headers, secret, self.backend);
            results.into_iter().map(presence).collect()
        };
        keys.iter().map(|key| key.secret.as_ref().map(try_secret)).collect()
    }

    /// For each mark, the index of the wanted key that it is for.
    fn owners_of(&self, marks: &[Mark]) -> Vec<Option<usize>> {
        let mut is_taken = vec![false; self.wanted.len()];
        let mut owners = Vec::with_capacity(marks.len());
        for (position, mark) in marks.iter().enumerate() {
            let fits = |index: &usize| {
                !is_taken[*index]
                    && self.wanted[*index].id.as_ref().is_some_and(|id| mark.is_for(id))
            };
            let guesses = lock(&self.guesses).get(&position).cloned().unwrap_or_default();
            let mut owner = guesses.into_iter().find(fits);
            if owner.is_none() {
                owner = (0..self.wanted.len()).find(fits);
                lock(&self.guesses).entry(position).or_default().extend(owner);
            }
            if let Some(index) = owner {
                is_taken[index] = true;
            }
            owners.push(owner);
        }
        owners
    }

    fn compare_signer(
        &self,
        header: &Header,
        marks: &[Mark],
        owners: &[Option<usize>],
    ) -> SignerDiff {
        let signer = match (&self.signer, header.layout.is_signed) {
            (None, false) => return SignerDiff::Same,
            (None, true) => return SignerDiff::Lost,
            (Some(_), false) => return SignerDiff::Added,
            (Some(signer), true) => signer,
        };
        if let Some(mark) = marks.first()
            && let Some(Some(index)) = owners.first()
            && self.wanted[*index].id.as_ref().is_some_and(|id| mark.names_signer(id, signer))
        {
            return SignerDiff::Same;
        }
        match file::check_keyring(header, &self.signer_keyring, self.backend) {
            Ok(found) if found.as_ref() == Some(signer) => SignerDiff::Same,
            Ok(_) => SignerDiff::Changed,
            Err(_) => SignerDiff::Unknown,
        }
    }
}
