//! How many threads this machine has room for.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

/// With more threads than this, memory bandwidth and the ordered writes are the limit.
const MAX_BY_DEFAULT: usize = 8;
/// glibc reserves up to 128 MiB of addresses for each thread's heap. Once addresses have run out,
/// any small allocation aborts the program.
const ADDRESSES_FOR_A_THREAD: u64 = 160 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Threads {
    pub chosen: Option<u32>,
}

impl Threads {
    /// The number chosen, or else `default`, as far as a limit on memory leaves room for them.
    pub(crate) fn or(self, default: usize) -> usize {
        static MAX: LazyLock<u64> =
            LazyLock::new(|| super::memory_limit().unwrap_or(u64::MAX) / ADDRESSES_FOR_A_THREAD);
        self.chosen.map_or(default as u64, u64::from).min(*MAX).max(1) as usize
    }

    /// How many threads to use for work that keeps a CPU busy.
    pub(crate) fn for_cpus(self) -> usize {
        static CPUS: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        self.or(if self.chosen.is_some() { 1 } else { CPUS.min(MAX_BY_DEFAULT) })
    }
}
