//! What must be put right if a signal ends the program.
//!
//! A signal handler may neither wait for a thread nor allocate. So it only tries to lock the list.
//! If some thread holds the list, that thread ends the program as it lets go.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, fence};

use try_lock::{Locked, TryLock};

use super::system::{RawPath, SavedTerminal, Spawned, undo_and_die};
use crate::mutex::lock;

/// This lock is one atomic flag. The standard one allocates on macOS.
static LIST: TryLock<UndoList> = TryLock::new(UndoList {
    temporary_files: Vec::new(),
    terminal: None,
    child: None,
    clear_line: false,
});
/// Threads queue here, so that only a handler ever competes with them for the list.
static THREADS: Mutex<()> = Mutex::new(());
static PENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

pub(crate) struct UndoList {
    pub temporary_files: Vec<RawPath>,
    pub(super) terminal: Option<SavedTerminal>,
    pub child: Option<Spawned>,
    /// Whether a progress bar is showing.
    pub clear_line: bool,
}

/// Changes what is to be undone. No signal takes effect during `change`.
pub(crate) fn with_undo_list<T>(change: impl FnOnce(&mut UndoList) -> T) -> T {
    let _turn = lock(&THREADS);
    let result = change(&mut lock_list());
    fence(SeqCst);
    match PENDING_SIGNAL.load(SeqCst) {
        0 => result,
        signal => undo_and_die(&lock_list(), signal),
    }
}

/// A handler keeps the list only for a moment, or else until it has ended the program.
fn lock_list() -> Locked<'static, UndoList> {
    loop {
        match LIST.try_lock_explicit(SeqCst, SeqCst) {
            Some(list) => return list,
            None => std::thread::yield_now(),
        }
    }
}

/// Undoes everything, and ends the program as `signal` would have. Not for handlers.
pub(super) fn end(signal: i32) -> ! {
    with_undo_list(|list| undo_and_die(list, signal))
}

/// Ends the program from a signal handler. Returns only if the job was left to some thread.
#[cfg(unix)]
pub(super) extern "C" fn handle(signal: i32) {
    if super::held::takes(signal) {
        return;
    }
    PENDING_SIGNAL.store(signal, SeqCst);
    fence(SeqCst);
    if let Some(list) = LIST.try_lock_explicit(SeqCst, SeqCst) {
        match &list.child {
            Some(child) => child.wake_its_killer(),
            None => undo_and_die(&list, signal),
        }
    }
}
