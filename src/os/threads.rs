//! How many threads this machine has room for.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

/// With more threads than this, memory bandwidth and the ordered writes are the limit.
const MAX_DEFAULT_THREADS: usize = 8;
/// glibc reserves up to 128 MiB of address space for each thread's heap. Once the address space has
/// run out, even a small allocation aborts the program.
const ADDRESS_SPACE_PER_THREAD: u64 = 160 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Threads {
    pub chosen: Option<u32>,
}

impl Threads {
    /// The number of threads that the user chose, or else `default`. The number is reduced if a
    /// memory limit leaves no room for that many.
    pub(crate) fn or(self, default: usize) -> usize {
        static MAX: LazyLock<u64> = LazyLock::new(|| {
            super::system::memory_limit().unwrap_or(u64::MAX) / ADDRESS_SPACE_PER_THREAD
        });
        let wanted = self.chosen.map_or(default as u64, u64::from);
        wanted.min(*MAX).max(1) as usize
    }

    /// How many threads to use for work that keeps a CPU busy.
    pub(crate) fn for_cpus(self) -> usize {
        static CPUS: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        self.or(if self.chosen.is_some() { 1 } else { CPUS.min(MAX_DEFAULT_THREADS) })
    }
}
