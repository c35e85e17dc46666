//! Sharing one job among threads.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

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

/// Threads that do jobs in turn, and give them back in order. Each keeps a state `S` of its own.
///
/// A thread starts with its first job. If none is wanted or can be started, the caller does the work.
pub(crate) struct Workers<S, J> {
    lanes: Vec<Lane<S, J>>,
    threads: usize,
    work: fn(&mut S, &mut J) -> io::Result<()>,
    given: usize,
    taken: usize,
}

enum Lane<S, J> {
    Thread(Sender<J>, Receiver<io::Result<J>>, JoinHandle<()>),
    Here(S, VecDeque<io::Result<J>>),
}

impl<S: Default + 'static, J: Send + 'static> Workers<S, J> {
    pub(crate) fn new(threads: usize, work: fn(&mut S, &mut J) -> io::Result<()>) -> Self {
        Self { lanes: Vec::new(), threads, work, given: 0, taken: 0 }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn give(&mut self, mut job: J) {
        let index = self.given % self.threads.max(1);
        if index == self.lanes.len() {
            let thread = if self.threads > 0 { self.start_thread().ok() } else { None };
            self.lanes.push(thread.unwrap_or_else(|| Lane::Here(S::default(), VecDeque::new())));
        }
        match &mut self.lanes[index] {
            Lane::Thread(jobs, ..) => jobs.send(job).expect("a worker has panicked"),
            Lane::Here(state, done) => done.push_back((self.work)(state, &mut job).map(|()| job)),
        }
        self.given += 1;
    }

    /// Waits for the oldest job, if more than `in_flight` have been given and not taken.
    pub(crate) fn take_beyond(&mut self, in_flight: usize) -> io::Result<Option<J>> {
        if self.given - self.taken <= in_flight {
            return Ok(None);
        }
        let done = match &mut self.lanes[self.taken % self.threads.max(1)] {
            Lane::Thread(_, done, _) => done.recv().ok(),
            Lane::Here(_, done) => done.pop_front(),
        };
        self.taken += 1;
        done.expect("a worker has panicked").map(Some)
    }

    /// The thread ends once its channels are closed.
    fn start_thread(&self) -> io::Result<Lane<S, J>> {
        let ((jobs, to_do), (finished, done), work) =
            (mpsc::channel::<J>(), mpsc::channel(), self.work);
        let thread = thread::Builder::new().spawn(move || {
            let mut state = S::default();
            for mut job in to_do {
                if finished.send(work(&mut state, &mut job).map(|()| job)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Lane::Thread(jobs, done, thread))
    }
}

impl<S, J> Drop for Workers<S, J> {
    /// Waits for the threads, so that any secret in a job is wiped before the program ends.
    fn drop(&mut self) {
        for lane in self.lanes.drain(..) {
            if let Lane::Thread(jobs, done, thread) = lane {
                drop((jobs, done));
                let _ = thread.join();
            }
        }
    }
}
