//! Sharing one job among threads.

pub(crate) mod order;

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle, Scope};

/// Runs `help` on up to `helpers` other threads while `work` runs on this one, and waits for all.
///
/// A helper may fail to start, so `work` must be able to finish the job alone.
pub(crate) fn with_helpers(helpers: usize, help: impl Fn() + Sync, work: impl FnOnce()) {
    thread::scope(|scope| {
        for _ in 0..helpers {
            let _ = thread::Builder::new().spawn_scoped(scope, &help);
        }
        work();
    });
}

type Work<S, J> = fn(&mut S, &mut J) -> io::Result<()>;

/// The one way to hand work to other threads: they take jobs in turn, and return them in order.
/// Each thread keeps a state `S` of its own.
///
/// If no thread is wanted, or none can be started, the caller does the work.
pub(crate) struct Workers<S, J> {
    lanes: Vec<Lane<S, J>>,
    /// Adds a lane when its first job comes, unless all lanes were made at the start.
    add_lane: Option<fn(&mut Self)>,
    threads: usize,
    work: Work<S, J>,
    given: usize,
    taken: usize,
}

enum Lane<S, J> {
    /// A scoped thread has no handle here, because its scope waits for it.
    Thread {
        jobs: Sender<J>,
        done: Receiver<io::Result<J>>,
        handle: Option<JoinHandle<()>>,
    },
    Caller {
        state: S,
        done: VecDeque<io::Result<J>>,
    },
}

impl<S: Default + 'static, J: Send + 'static> Workers<S, J> {
    pub(crate) fn new(threads: usize, work: Work<S, J>) -> Self {
        Self {
            lanes: Vec::new(),
            add_lane: Some(Self::add_lane),
            threads,
            work,
            given: 0,
            taken: 0,
        }
    }

    fn add_lane(&mut self) {
        let (jobs, to_do) = mpsc::channel();
        let (finished, done) = mpsc::channel();
        let work = self.work;
        let run = move || serve(S::default(), work, to_do, finished);
        let handle = if self.threads > 0 { thread::Builder::new().spawn(run).ok() } else { None };
        self.lanes.push(match handle {
            Some(_) => Lane::Thread { jobs, done, handle },
            None => Lane::Caller { state: S::default(), done: VecDeque::new() },
        });
    }
}

impl<S, J: Send> Workers<S, J> {
    /// Starts `threads` threads, whose states may borrow from the caller.
    pub(crate) fn scoped<'scope>(
        scope: &'scope Scope<'scope, '_>,
        threads: usize,
        new_state: impl Fn() -> S,
        work: Work<S, J>,
    ) -> Self
    where
        S: Send + 'scope,
        J: 'scope,
    {
        let mut lanes = Vec::new();
        for _ in 0..threads.max(1) {
            let (jobs, to_do) = mpsc::channel();
            let (finished, done) = mpsc::channel();
            let state = new_state();
            let run = move || serve(state, work, to_do, finished);
            if threads > 0 && thread::Builder::new().spawn_scoped(scope, run).is_ok() {
                lanes.push(Lane::Thread { jobs, done, handle: None });
            } else {
                lanes.push(Lane::Caller { state: new_state(), done: VecDeque::new() });
            }
        }
        Self { lanes, add_lane: None, threads, work, given: 0, taken: 0 }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn give(&mut self, mut job: J) {
        let index = self.given % self.threads.max(1);
        if index == self.lanes.len()
            && let Some(add_lane) = self.add_lane
        {
            add_lane(self);
        }
        match &mut self.lanes[index] {
            Lane::Thread { jobs, .. } => jobs.send(job).expect("a worker has panicked"),
            Lane::Caller { state, done } => {
                done.push_back((self.work)(state, &mut job).map(|()| job))
            }
        }
        self.given += 1;
    }

    /// Waits for the oldest job, if more than `in_flight` have been given and not taken.
    pub(crate) fn take_beyond(&mut self, in_flight: usize) -> io::Result<Option<J>> {
        if self.given - self.taken <= in_flight {
            return Ok(None);
        }
        let done = match &mut self.lanes[self.taken % self.threads.max(1)] {
            Lane::Thread { done, .. } => done.recv().ok(),
            Lane::Caller { done, .. } => done.pop_front(),
        };
        self.taken += 1;
        done.expect("a worker has panicked").map(Some)
    }
}

/// The loop of one thread, which ends once either of its channels is closed.
fn serve<S, J>(
    mut state: S,
    work: Work<S, J>,
    to_do: Receiver<J>,
    finished: Sender<io::Result<J>>,
) {
    for mut job in to_do {
        if finished.send(work(&mut state, &mut job).map(|()| job)).is_err() {
            break;
        }
    }
}

impl<S, J> Drop for Workers<S, J> {
    /// Waits for the threads, so that any secret in a job is wiped before the program ends.
    fn drop(&mut self) {
        for lane in self.lanes.drain(..) {
            if let Lane::Thread { jobs, done, handle: Some(handle) } = lane {
                drop(jobs);
                drop(done);
                let _ = handle.join();
            }
        }
    }
}
