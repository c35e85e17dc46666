//! What must be put right if a signal ends the program.
//!
//! A signal handler may neither wait nor allocate. So it only tries the lock, and if some thread
//! holds it, that thread ends the program as it lets go.

use std::sync::atomic::{AtomicI32, Ordering, fence};
use std::sync::{Mutex, PoisonError, TryLockError};

static UNDO: Mutex<Undo> =
    Mutex::new(Undo { temporary_files: Vec::new(), terminal: None, clear_line: false });
static PENDING: AtomicI32 = AtomicI32::new(0);

pub(crate) struct Undo {
    pub temporary_files: Vec<super::system::RawPath>,
    pub(super) terminal: Option<super::system::SavedTerminal>,
    /// Whether a progress bar is showing.
    pub clear_line: bool,
}

/// Changes what is to be undone. No signal takes effect during `change`.
pub(crate) fn on_signal<T>(change: impl FnOnce(&mut Undo) -> T) -> T {
    let result = change(&mut UNDO.lock().unwrap_or_else(PoisonError::into_inner));
    fence(Ordering::SeqCst);
    match PENDING.load(Ordering::SeqCst) {
        0 => result,
        signal => end(signal),
    }
}

/// Undoes everything, and ends the program as `signal` would have.
pub(super) fn end(signal: i32) -> ! {
    super::system::undo_and_die(&UNDO.lock().unwrap_or_else(PoisonError::into_inner), signal)
}

pub(super) extern "C" fn handle(signal: i32) {
    PENDING.store(signal, Ordering::SeqCst);
    fence(Ordering::SeqCst);
    match UNDO.try_lock() {
        Ok(undo) => super::system::undo_and_die(&undo, signal),
        Err(TryLockError::Poisoned(undo)) => super::system::undo_and_die(undo.get_ref(), signal),
        Err(TryLockError::WouldBlock) => {}
    }
}
