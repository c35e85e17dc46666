//! Sharing one job among threads.

use std::thread;

/// Runs `help` on up to `helpers` other threads while `work` runs on this one, and waits for all.
///
/// A thread that cannot be started is done without, so `work` must be able to finish the job alone.
pub(crate) fn with_helpers(helpers: usize, help: impl Fn() + Sync, work: impl FnOnce()) {
    thread::scope(|scope| {
        for _ in 0..helpers {
            let _ = thread::Builder::new().spawn_scoped(scope, &help);
        }
        work();
    });
}
