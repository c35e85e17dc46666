//! Makes threads write their buffers in the file's order.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::mutex::lock;

/// This number is past every frame, so that all waiting ends.
const STOPPED: u64 = u64::MAX;
/// How long a thread spins before it sleeps. A thread's turn usually comes within one buffer's
/// write, which is sooner than a sleeping thread could be woken.
const SPIN: Duration = Duration::from_micros(300);
/// Yielding the CPU takes this long only if another program has been waiting for it.
const CONTENDED_YIELD: Duration = Duration::from_millis(1);

pub(crate) struct WriteOrder {
    next_frame: AtomicU64,
    sleepers: Mutex<usize>,
    changed: Condvar,
    /// How many times a thread has found that other programs want the CPUs.
    contention_count: AtomicU64,
    has_paused: AtomicBool,
    stopped: Condvar,
}

impl WriteOrder {
    pub(crate) fn new(first_frame: u64) -> Self {
        Self {
            next_frame: AtomicU64::new(first_frame),
            sleepers: Mutex::new(0),
            changed: Condvar::new(),
            contention_count: AtomicU64::new(0),
            has_paused: AtomicBool::new(false),
            stopped: Condvar::new(),
        }
    }

    pub(crate) fn next_frame(&self) -> u64 {
        self.next_frame.load(Ordering::Acquire)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.next_frame() == STOPPED
    }

    /// Waits until every frame before `frame` is written. Returns false if the run has stopped
    /// instead.
    pub(crate) fn wait_for(&self, frame: u64) -> bool {
        let started = Instant::now();
        while self.next_frame() < frame && started.elapsed() < SPIN {
            let yielded_at = Instant::now();
            thread::yield_now();
            if yielded_at.elapsed() > CONTENDED_YIELD {
                self.contention_count.fetch_add(1, Ordering::Relaxed);
            }
        }
        if self.next_frame() < frame {
            let mut sleepers = lock(&self.sleepers);
            *sleepers += 1;
            let woken = self.changed.wait_while(sleepers, |_| self.next_frame() < frame);
            *woken.unwrap_or_else(PoisonError::into_inner) -= 1;
        }
        !self.is_stopped()
    }

    pub(crate) fn pass_to(&self, frame: u64) {
        self.next_frame.fetch_max(frame, Ordering::AcqRel);
        if *lock(&self.sleepers) > 0 {
            self.changed.notify_all();
        }
    }

    pub(crate) fn stop(&self) {
        self.pass_to(STOPPED);
        // Waking nobody would still cost a system call for each small file.
        if self.has_paused.load(Ordering::SeqCst) {
            self.stopped.notify_all();
        }
    }

    pub(crate) fn contention_count(&self) -> u64 {
        self.contention_count.load(Ordering::Relaxed)
    }

    /// Sleeps, unless the run stops first.
    pub(crate) fn pause(&self, duration: Duration) {
        self.has_paused.store(true, Ordering::SeqCst);
        drop(
            self.stopped.wait_timeout_while(lock(&self.sleepers), duration, |_| !self.is_stopped()),
        );
    }
}
