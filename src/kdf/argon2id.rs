//! Argon2id, within limits that a hostile header cannot exceed.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use argon2::{Algorithm, Argon2, Block, Version};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::secret::{Secret, fill_random, scrubbed};
use crate::error::{Error, HeaderError, Result};
use crate::huge_pages::advise_huge_pages;
use crate::mutex::lock;
use crate::size::Size;

pub(crate) const DEFAULT_LIMIT: Size = Size(2 << 30);
/// The memory multiplied by the number of passes may be up to this many times the limit.
const PASSES_AT_LIMIT: u64 = 8;

/// Memory that is ready for the next derivation. A derivation holds this lock while it runs, so that
/// the limit applies to the whole process, however many files are open.
static PREPARED_MEMORY: Mutex<Option<Vec<Block>>> = Mutex::new(None);

/// A cost that Argon2 accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cost {
    memory_kib: u32,
    passes: u8,
    lanes: u8,
}

impl Cost {
    pub(crate) const DEFAULT: Self = Self { memory_kib: 256 << 10, passes: 3, lanes: 4 };

    pub(crate) fn new(memory_kib: u32, passes: u8, lanes: u8) -> Option<Self> {
        let possible = passes >= 1 && lanes >= 1 && memory_kib >= 8 * u32::from(lanes);
        possible.then_some(Self { memory_kib, passes, lanes })
    }

    /// A cost with the number of lanes that we always write. Memory is rounded up to whole KiB.
    pub(crate) fn with_default_lanes(memory: Size, passes: u8) -> Option<Self> {
        Self::new(memory.0.div_ceil(1024).try_into().ok()?, passes, Self::DEFAULT.lanes)
    }

    pub(crate) fn memory(self) -> Size {
        Size(u64::from(self.memory_kib) << 10)
    }

    pub(crate) fn passes(self) -> u8 {
        self.passes
    }

    pub(crate) fn lanes(self) -> u8 {
        self.lanes
    }

    /// Starts to allocate the memory for a derivation, so that this happens while a person types.
    pub(crate) fn prepare_in_background(self) {
        let segments = 4 * u32::from(self.lanes);
        let block_count = (self.memory_kib / segments * segments) as usize;
        // Without the thread or the memory, the derivation allocates for itself.
        let _ = thread::Builder::new().spawn(move || {
            let mut prepared = lock(&PREPARED_MEMORY);
            *prepared = reserve(block_count);
            if let Some(memory) = &mut *prepared {
                with_thread_pool(|pool| fault_in(memory, block_count, pool));
            }
        });
    }

    pub(crate) fn check(self, limit: Size) -> Result<()> {
        let memory = self.memory();
        let passes = self.passes;
        if memory > limit || memory.0 * u64::from(passes) > limit.0.saturating_mul(PASSES_AT_LIMIT)
        {
            return Err(Error::OverKdfLimit { memory, passes, limit });
        }
        Ok(())
    }
}

/// The inputs to Argon2 other than the passphrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Params {
    pub cost: Cost,
    pub salt: [u8; 16],
}

impl Params {
    pub(crate) fn with_fresh_salt(cost: Cost) -> Result<Self> {
        let mut salt = [0; 16];
        fill_random(&mut salt)?;
        Ok(Self { cost, salt })
    }

    /// Reads the parameters of a passphrase slot.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let &[m0, m1, m2, m3, passes, lanes, ref salt @ ..] = bytes else {
            return Err(HeaderError::SlotLength.into());
        };
        let salt = salt.try_into().map_err(|_| HeaderError::SlotLength)?;
        let cost = Cost::new(u32::from_be_bytes([m0, m1, m2, m3]), passes, lanes);
        Ok(Self { cost: cost.ok_or(HeaderError::Cost)?, salt })
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let Cost { memory_kib, passes, lanes } = self.cost;
        [&memory_kib.to_be_bytes()[..], &[passes, lanes], &self.salt].concat()
    }

    pub(crate) fn run(&self, passphrase: &[u8], limit: Size) -> Result<Secret> {
        self.cost.check(limit)?;
        let mut prepared = lock(&PREPARED_MEMORY);

        let Cost { memory_kib, passes, lanes } = self.cost;
        let params = argon2::Params::new(memory_kib, passes.into(), lanes.into(), Some(32))
            .expect("`Cost::new` has checked them");
        let out_of_memory = || Error::Memory { purpose: "Argon2", size: self.cost.memory() };
        let block_count = params.block_count();
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        let mut secret = Secret::zeroed();
        let output = secret.bytes_mut();
        // We allocate the memory ourselves, because the crate does not wipe its own. The threads take
        // address space too, so under a limit the memory must come first.
        let prepared = prepared.take().filter(|memory| memory.len() == block_count);
        let mut memory = prepared.or_else(|| reserve(block_count)).ok_or_else(out_of_memory)?;
        let derive = |pool: &ThreadPool| {
            fault_in(&mut memory, block_count, pool);
            pool.install(|| {
                let hashed = argon2.hash_password_into_with_memory(
                    passphrase,
                    &self.salt,
                    output,
                    &mut memory,
                );
                hashed.expect("`Passphrase` bounds the one length that can vary");
                memory.par_iter_mut().for_each(|block| *block = Block::new());
            });
            zeroize::optimization_barrier(memory.as_slice());
            pool.broadcast(|_| scrubbed(|| ()));
        };
        with_thread_pool(derive).ok_or_else(out_of_memory)?;
        Ok(secret)
    }
}

fn reserve(block_count: usize) -> Option<Vec<Block>> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(block_count).ok()?;
    advise_huge_pages(memory.spare_capacity_mut());
    Some(memory)
}

/// Fills `memory` up to `block_count` blocks with zeros, on all the threads of `pool`.
fn fault_in(memory: &mut Vec<Block>, block_count: usize, pool: &ThreadPool) {
    let zeros = rayon::iter::repeat_n(Block::new(), block_count - memory.len());
    pool.install(|| memory.par_extend(zeros));
}

/// Runs `work` on a pool of our own, because rayon's global one panics if threads cannot start.
fn with_thread_pool<T>(work: impl FnOnce(&ThreadPool) -> T) -> Option<T> {
    thread_local! {
        // A thread can join a pool only once, so this pool is kept.
        static ALONE: Option<ThreadPool> =
            ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok();
    }
    let cpus = thread::available_parallelism().map_or(1, NonZero::get);
    match ThreadPoolBuilder::new().num_threads(cpus.min(Cost::DEFAULT.lanes.into())).build() {
        Ok(pool) => Some(work(&pool)),
        Err(_) => ALONE.with(|pool| pool.as_ref().map(work)),
    }
}
