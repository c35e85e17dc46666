//! The secrets that a new file is written for.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::{PASSPHRASE, POST_QUANTUM_LABEL, Recipient};
use crate::error::{Error, RecipientsError, Result};

pub(crate) const MAX_SLOTS: usize = 256;

/// A set that one header can hold.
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
            let types = [old.slot_type(), new.slot_type()];
            if types == [&PASSPHRASE; 2] {
                return Err(RecipientsError::SecondPassphrase.into());
            } else if types.iter().all(|it| it.is_public) && old.labels() != new.labels() {
                let [old, new] = [old, &new].map(|it| it.labels().contains(&POST_QUANTUM_LABEL));
                return Err(if old == new {
                    Error::Recipients(RecipientsError::MixedLabels)
                } else {
                    Error::Recipients(RecipientsError::MixedKeys)
                });
            }
        }
        self.check_room()?;
        self.all.push(new);
        Ok(())
    }

    pub(crate) fn contains(&self, recipient: &dyn Recipient) -> bool {
        let mut alike = self.all.iter().filter(|it| it.slot_type() == recipient.slot_type());
        alike.any(|it| it.identifier().ct_eq(recipient.identifier()).into())
    }

    pub(crate) fn check_room(&self) -> Result<()> {
        if self.all.len() < MAX_SLOTS {
            Ok(())
        } else {
            Err(Error::Recipients(RecipientsError::TooMany))
        }
    }

    pub(crate) fn as_slice(&self) -> &[Arc<dyn Recipient>] {
        &self.all
    }
}
