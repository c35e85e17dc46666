//! Where secrets come from, and how they are wiped.

use zeroize::{Zeroizing, zeroize_stack};

use crate::error::{Error, Result};

/// 32 secret bytes: boxed, so that a move leaves no copy, and wiped on drop.
pub(crate) struct Secret(Box<Zeroizing<[u8; 32]>>);

impl Secret {
    pub(crate) fn zeroed() -> Self {
        Self(Box::default())
    }

    pub(crate) fn random() -> Result<Self> {
        let mut secret = Self::zeroed();
        fill_random(secret.bytes_mut())?;
        Ok(secret)
    }

    pub(crate) fn copied(bytes: &[u8; 32]) -> Self {
        let mut secret = Self::zeroed();
        secret.bytes_mut().copy_from_slice(bytes);
        secret
    }

    pub(crate) fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8; 32] {
        &mut self.0
    }
}

impl Clone for Secret {
    fn clone(&self) -> Self {
        Self::copied(self.bytes())
    }
}

pub(crate) fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(Error::Random)
}

/// Runs `work`, then wipes the stack that it used, where compilers leave copies of keys.
pub(crate) fn scrubbed<T>(work: impl FnOnce() -> T) -> T {
    scrubbed_for(true, work)
}

/// Like [`scrubbed`], but wipes less if `work` uses no public-key algorithm.
pub(crate) fn scrubbed_for<T>(uses_public_keys: bool, work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = in_own_frame(work);
    if uses_public_keys {
        // This size covers ML-KEM, which uses the most stack.
        zeroize_stack::<{ 128 << 10 }>();
    } else {
        zeroize_stack::<{ 32 << 10 }>();
    }
    result
}
