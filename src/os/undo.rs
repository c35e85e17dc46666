//! Guarding the list of cleanup steps that run if a signal ends the program.
//!
//! A signal handler may neither wait for a thread nor allocate, so a handler only tries to lock the
//! list. If a thread holds the lock, that thread ends the program when it releases the lock.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, fence};

use try_lock::{Locked, TryLock};

use super::system::undo_list::{UndoList, undo_and_die};
use crate::mutex::lock;

/// The standard mutex allocates on macOS, so the list is guarded by a single atomic flag.
static LIST: TryLock<UndoList> = TryLock::new(UndoList {
    temporary_files: Vec::new(),
    terminal: None,
    child: None,
    clear_line: false,
});
/// Threads queue here, so that only a handler ever competes with them for the list.
static THREAD_QUEUE: Mutex<()> = Mutex::new(());
static PENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Lets `change` edit the undo list. No signal takes effect until `change` returns.
pub(crate) fn with_undo_list<T>(change: impl FnOnce(&mut UndoList) -> T) -> T {
    let _queue_guard = lock(&THREAD_QUEUE);
    let result = change(&mut lock_list());
    fence(SeqCst);
    match PENDING_SIGNAL.load(SeqCst) {
        0 => result,
        signal => undo_and_die(&lock_list(), signal),
    }
}

/// Spinning is safe, because a handler either releases the list at once or ends the program.
fn lock_list() -> Locked<'static, UndoList> {
    loop {
        match LIST.try_lock_explicit(SeqCst, SeqCst) {
            Some(list) => return list,
            None => std::thread::yield_now(),
        }
    }
}

/// Undoes everything, and ends the program as `signal` would have. This function takes locks, so a
/// signal handler must not call it.
pub(super) fn end(signal: i32) -> ! {
    with_undo_list(|list| undo_and_die(list, signal))
}

/// Ends the program from a signal handler. Returns only if another thread will do so instead.
#[cfg(unix)]
pub(super) fn end_from_handler(signal: i32) {
    PENDING_SIGNAL.store(signal, SeqCst);
    fence(SeqCst);
    if let Some(list) = LIST.try_lock_explicit(SeqCst, SeqCst) {
        match &list.child {
            Some(child) => child.wake_killer_thread(),
            None => undo_and_die(&list, signal),
        }
    }
}
