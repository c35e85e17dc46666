//! Inputs and outputs as awkward as real ones: short counts, `Interrupted`, and failures.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::sync::Mutex;

use crate::error::Error;
use crate::source::{ReadAt, Source};
use crate::testing::random::Random;

/// The kind of an injected failure. Nothing else in the tests fails with this kind.
pub const INJECTED_FAILURE: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

#[derive(Clone, Copy, Debug)]
pub struct FaultPlan {
    /// `None` for full counts and no interruptions.
    pub seed: Option<u64>,
    /// The position at which a call fails. The failure happens only once, so a test notices code
    /// that carries on after it.
    pub fail_at: Option<usize>,
}

impl FaultPlan {
    pub const RELIABLE: Self = Self { seed: None, fail_at: None };

    pub fn flaky(seed: u64) -> Self {
        Self { seed: Some(seed), fail_at: None }
    }

    pub fn failing_at(position: usize) -> Self {
        Self { seed: Some(position as u64), fail_at: Some(position) }
    }

    /// Decides how many of the `wanted` bytes at `position` one call transfers.
    fn allow(&mut self, position: usize, wanted: usize) -> io::Result<usize> {
        let mut len = wanted;
        if let Some(seed) = &mut self.seed {
            let mut random = Random(*seed);
            let max_len = random.pick(&[0, 1, 40, 5000, 20_000, 1 << 20]);
            len = len.min(random.within(1..max_len.max(1) + 1));
            *seed = random.0;
            if max_len == 0 {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        if self.fail_at.take_if(|at| *at == position).is_some() {
            return Err(INJECTED_FAILURE.into());
        }
        let to_failure = self.fail_at.and_then(|at| at.checked_sub(position));
        Ok(to_failure.map_or(len, |room| len.min(room)))
    }
}

pub struct Disk<'a> {
    data: &'a [u8],
    faults: Mutex<FaultPlan>,
}

impl<'a> Disk<'a> {
    pub fn new(data: &'a [u8], faults: FaultPlan) -> Self {
        Self { data, faults: Mutex::new(faults) }
    }
}

impl ReadAt for Disk<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let rest = self.data.get(offset as usize..).unwrap_or_default();
        let len = self.faults.lock().unwrap().allow(offset as usize, rest.len())?;
        (&rest[..len]).read_vectored(buffers)
    }
}

pub struct Pipe<'a> {
    disk: Disk<'a>,
    pub taken: usize,
    pub likely_len: Option<u64>,
}

impl<'a> Pipe<'a> {
    pub fn new(data: &'a [u8], faults: FaultPlan) -> Self {
        Self { disk: Disk::new(data, faults), taken: 0, likely_len: None }
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.disk.read_at(buffers, self.taken as u64).inspect(|len| self.taken += len)
    }
}

impl Source for Pipe<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        self.read_vectored(buffers).map_err(Error::read)
    }

    fn likely_len(&self) -> Option<u64> {
        self.likely_len
    }

    fn is_ready(&self) -> bool {
        !self.taken.is_multiple_of(3)
    }
}

pub struct Sink {
    pub written: Vec<u8>,
    faults: FaultPlan,
}

impl Sink {
    pub fn new(faults: FaultPlan) -> Self {
        Self { written: Vec::new(), faults }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let start = self.written.len();
        let len = self.faults.allow(start, parts.iter().map(|part| part.len()).sum())?;
        for part in parts {
            let room = start + len - self.written.len();
            self.written.extend_from_slice(&part[..part.len().min(room)]);
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
