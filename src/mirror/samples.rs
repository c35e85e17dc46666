//! The few existing outputs on which the secrets are tried, so that a typo cannot split a mirror.

use std::path::Path;

use crate::format::Header;
use crate::name::Name;

/// Each salt costs a run of Argon2 to try the passphrase on.
const MAX_SALTS_TRIED: usize = 8;

pub(crate) struct Sample {
    pub name: Name,
    pub header: Header,
}

#[derive(Default)]
pub(crate) struct Samples {
    /// The output that is most like those that will be written, with its score.
    best: Option<(Sample, u8)>,
    /// For each Argon2 salt, one of the outputs that stay.
    by_salt: Vec<Sample>,
    /// Whether there were too many salts to keep an output for each.
    pub has_untried_salts: bool,
}

impl Samples {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.best.iter().map(|(sample, _)| sample).chain(&self.by_salt)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.best.is_none()
    }

    pub(super) fn consider(
        &mut self,
        path: &Path,
        header: &Header,
        has_wanted_keys: bool,
        has_wanted_cost: bool,
    ) {
        let score = u8::from(has_wanted_keys) + u8::from(has_wanted_cost);
        if self.best.as_ref().is_none_or(|(_, best_score)| *best_score < score) {
            self.best = Some((Sample { name: Name::of(path), header: header.clone() }, score));
        }
    }

    /// Takes note of an output that this run leaves as it is.
    pub(super) fn add_kept(&mut self, path: &Path, header: Header) {
        let Some(params) = header.argon2_params() else { return };
        if self.by_salt.iter().any(|kept| kept.header.argon2_params() == Some(params)) {
            return;
        }
        if self.by_salt.len() == MAX_SALTS_TRIED {
            self.has_untried_salts = true;
        } else {
            self.by_salt.push(Sample { name: Name::of(path), header });
        }
    }
}
