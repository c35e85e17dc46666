//! The secrets that a new file is written for.

use std::sync::Arc;

use super::{PASSPHRASE, POST_QUANTUM_LABEL, Recipient};
use crate::error::{RecipientsError, Result};

pub(crate) const MAX_SLOTS: usize = 256;

/// A set of recipients that one header can hold.
#[derive(Clone, Default)]
pub(crate) struct Recipients {
    all: Vec<Arc<dyn Recipient>>,
    /// Whether the slots of public keys show whom they are for.
    pub are_marked: bool,
}

impl Recipients {
    /// A key that is already there is not added again.
    pub(crate) fn add(&mut self, new: Arc<dyn Recipient>) -> Result<()> {
        if self.contains(&*new) {
            return Ok(());
        }
        for old in &self.all {
            let old_type = old.slot_type();
            let new_type = new.slot_type();
            if old_type == &PASSPHRASE && new_type == &PASSPHRASE {
                return Err(RecipientsError::SecondPassphrase.into());
            } else if old_type.is_public && new_type.is_public && old.labels() != new.labels() {
                let [old, new] = [old, &new].map(|key| key.labels().contains(&POST_QUANTUM_LABEL));
                if old == new {
                    return Err(RecipientsError::MixedLabels.into());
                }
                return Err(RecipientsError::MixedKeys.into());
            }
        }
        self.check_not_full()?;
        self.all.push(new);
        Ok(())
    }

    pub(crate) fn contains(&self, recipient: &dyn Recipient) -> bool {
        self.all.iter().any(|old| old.is_same_as(recipient))
    }

    pub(crate) fn check_not_full(&self) -> Result<()> {
        if self.all.len() < MAX_SLOTS { Ok(()) } else { Err(RecipientsError::TooMany.into()) }
    }

    pub(crate) fn as_slice(&self) -> &[Arc<dyn Recipient>] {
        &self.all
    }
}
