//! Deferring the signals that would end the program while it has work that must not be lost.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use super::undo;

/// SIGINT (Ctrl-C) and SIGQUIT (Ctrl-\), which have these numbers on every Unix.
const KEYBOARD_SIGNALS: [i32; 2] = [2, 3];

static IS_HOLDING: AtomicBool = AtomicBool::new(false);
static IGNORES_KEYBOARD: AtomicBool = AtomicBool::new(false);
static DEFERRED_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// A guard that defers signals. If a signal arrives while the guard exists, the program ends when
/// the guard is dropped.
pub(crate) struct DeferredSignals(());

pub(crate) fn defer_signals() -> DeferredSignals {
    IS_HOLDING.store(true, SeqCst);
    DeferredSignals(())
}

impl DeferredSignals {
    pub(crate) fn has_pending_signal(&self) -> bool {
        DEFERRED_SIGNAL.load(SeqCst) != 0
    }

    /// Ignores Ctrl-C and Ctrl-\ during `work`, because they are meant for the program that `work`
    /// runs on the terminal.
    pub(crate) fn ignoring_keyboard_signals<T>(&self, work: impl FnOnce() -> T) -> T {
        IGNORES_KEYBOARD.store(true, SeqCst);
        let result = work();
        IGNORES_KEYBOARD.store(false, SeqCst);
        result
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        IS_HOLDING.store(false, SeqCst);
        if let signal @ 1.. = DEFERRED_SIGNAL.load(SeqCst) {
            undo::end(signal);
        }
    }
}

#[cfg(unix)]
pub(super) fn is_holding() -> bool {
    IS_HOLDING.load(SeqCst)
}

/// Defers or ignores `signal` if a guard asks for that, and returns whether it did. A signal
/// handler may call this function.
pub(super) fn defer_or_ignore(signal: i32) -> bool {
    if IGNORES_KEYBOARD.load(SeqCst) && KEYBOARD_SIGNALS.contains(&signal) {
        return true;
    }
    if IS_HOLDING.load(SeqCst) {
        DEFERRED_SIGNAL.store(signal, SeqCst);
    }
    // If the guard was dropped just before the store, it has missed the signal. The flag is
    // therefore read again.
    IS_HOLDING.load(SeqCst)
}
