//! The frame engine, by every way into it.

mod changing;
mod faults;
mod ranges;
mod salvage;
mod threads;

use crate::error::Error;
use crate::format::Payload;
use crate::source::Span;
use crate::stream::{Driver, Outcome, Parallel, Transform};
use crate::testing::devices::{Disk, FaultPlan, Pipe, Sink};
use crate::testing::fixtures::{Sealed, decrypt_all, run_serial};

/// Other threads join after 2 MiB, and this leaves them several buffers.
const THREADED_LEN: usize = 5 << 20;

/// A way into the engine. The numbers are counts of threads.
#[derive(Clone, Copy, Debug)]
enum Way {
    Serial,
    Stream(usize),
    File(usize),
}

const ONE_THREAD: [Way; 3] = [Way::Serial, Way::Stream(1), Way::File(1)];
const THREADED: [Way; 6] =
    [Way::Stream(2), Way::Stream(3), Way::Stream(32), Way::File(2), Way::File(3), Way::File(32)];

fn every_way() -> impl Iterator<Item = Way> {
    ONE_THREAD.into_iter().chain(THREADED)
}

/// The output of a run, and its result.
type Run = (Vec<u8>, Result<Outcome, Error>);

impl Way {
    fn run(self, transform: &Transform<'_>, input: &[u8]) -> Run {
        self.run_on(transform, input, FaultPlan::RELIABLE, FaultPlan::RELIABLE)
    }

    fn run_on(
        self,
        transform: &Transform<'_>,
        input: &[u8],
        reads: FaultPlan,
        writes: FaultPlan,
    ) -> Run {
        let mut pipe = Pipe::new(input, reads);
        let disk = Disk::new(input, reads);
        let mut sink = Sink::new(writes);
        let len = input.len() as u64;
        let result = match self {
            Self::Serial => run_serial(transform, &mut pipe, &mut sink),
            Self::Stream(threads) => {
                pipe.likely_len = Some(len);
                Parallel(threads).run(transform, &mut pipe, &mut sink)
            }
            Self::File(threads) => {
                Parallel(threads).run(transform, &mut Span::new(&disk, 0..len), &mut sink)
            }
        };
        (sink.written, result)
    }
}

/// The specification's frames, sealed one by one with no engine.
fn frames_of(plaintext: &[u8], payload: &Payload) -> Vec<u8> {
    let layout = payload.layout;
    let mut frames = Vec::new();
    for index in 0..=plaintext.len() / layout.chunk_len() {
        let rest = &plaintext[index * layout.chunk_len()..];
        let mut chunk = rest[..rest.len().min(layout.chunk_len())].to_vec();
        chunk.resize(chunk.len() + layout.signature_len(), 0);
        let mut tags = [[0; 32]];
        payload.seal(index as u64, vec![&mut chunk], &mut tags).unwrap();
        frames.extend(chunk);
        frames.extend_from_slice(&tags[0][..layout.tag_len()]);
    }
    frames
}

/// One of the engine's three jobs, with its input and its right output.
struct Job<'a> {
    name: &'static str,
    transform: Transform<'a>,
    input: &'a [u8],
    output: Vec<u8>,
}

fn jobs<'a>(sealed: &'a Sealed, new: &'a Payload) -> [Job<'a>; 3] {
    let Sealed { plaintext, payload: old, frames, .. } = sealed;
    let job = |name, transform, input, output| Job { name, transform, input, output };
    [
        job("encrypt", Transform::Encrypt(old), plaintext, frames_of(plaintext, old)),
        job("decrypt", decrypt_all(old), frames, plaintext.clone()),
        job("rekey", Transform::Rekey { old, new }, frames, frames_of(plaintext, new)),
    ]
}
