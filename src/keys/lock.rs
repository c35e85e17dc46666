//! The public parameters from which a slot's holder gets its secret.

use super::pair::PairKind;
use crate::kdf::Stretch;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lock {
    Passphrase(Stretch),
    Symmetric,
    /// With HPKE's `enc`.
    Pair(PairKind, Vec<u8>),
}
