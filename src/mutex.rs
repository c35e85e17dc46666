//! Locking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic on another thread does not matter here, because it reaches our caller in any case.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
