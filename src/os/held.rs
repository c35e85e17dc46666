//! Putting off the signals that would end the program, while it has work that must not be lost.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use super::undo;

/// Ctrl-C and Ctrl-\, which have these numbers on every Unix.
const FROM_THE_KEYBOARD: [i32; 2] = [2, 3];

static IS_HOLDING: AtomicBool = AtomicBool::new(false);
static IGNORES_KEYBOARD: AtomicBool = AtomicBool::new(false);
static HELD: AtomicI32 = AtomicI32::new(0);

/// A signal that comes while this exists ends the program when this is dropped.
pub(crate) struct HeldSignals(());

pub(crate) fn hold_signals() -> HeldSignals {
    IS_HOLDING.store(true, SeqCst);
    HeldSignals(())
}

impl HeldSignals {
    pub(crate) fn has_one(&self) -> bool {
        HELD.load(SeqCst) != 0
    }

    /// Leaves Ctrl-C to the program that `work` runs on the terminal.
    pub(crate) fn without_the_keyboard<T>(&self, work: impl FnOnce() -> T) -> T {
        IGNORES_KEYBOARD.store(true, SeqCst);
        let result = work();
        IGNORES_KEYBOARD.store(false, SeqCst);
        result
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        IS_HOLDING.store(false, SeqCst);
        if let signal @ 1.. = HELD.load(SeqCst) {
            undo::end(signal);
        }
    }
}

#[cfg(unix)]
pub(super) fn is_holding() -> bool {
    IS_HOLDING.load(SeqCst)
}

/// Whether `signal` has been put off or ignored. A handler may call this.
pub(super) fn takes(signal: i32) -> bool {
    if IGNORES_KEYBOARD.load(SeqCst) && FROM_THE_KEYBOARD.contains(&signal) {
        return true;
    } else if IS_HOLDING.load(SeqCst) {
        HELD.store(signal, SeqCst);
    }
    // The holder may have let go just before the store, and then has not seen it.
    IS_HOLDING.load(SeqCst)
}
