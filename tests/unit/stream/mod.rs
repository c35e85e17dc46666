//! The frame engine, by every way into it.

mod changing;
mod faults;
mod ranges;
mod salvage;
mod threads;

use std::slice;

use super::devices::{Disk, Pipe, Sink, Temper};
use super::fixtures::Sealed;
use crate::cipher::Message;
use crate::fault::Fault;
use crate::format::Payload;
use crate::stream::{self, Outcome, Plan, Source};

/// Other threads join after 2 MiB, and this leaves them several batches.
const THREADED_LEN: usize = 5 << 20;

/// With a number of threads.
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

/// What was written, and how the run ended.
type Run = (Vec<u8>, Result<Outcome, Fault>);

impl Way {
    fn run(self, plan: &Plan<'_>, input: &[u8]) -> Run {
        self.run_on(plan, input, Temper::STEADY, Temper::STEADY)
    }

    fn run_on(self, plan: &Plan<'_>, input: &[u8], reads: Temper, writes: Temper) -> Run {
        let (mut pipe, disk) = (Pipe::new(input, reads), Disk::new(input, reads));
        let (mut sink, len) = (Sink::new(writes), input.len() as u64);
        let result = match self {
            Self::Serial => stream::run_serial(plan, &mut pipe, &mut sink),
            Self::Stream(threads) => {
                let source = Source::Stream { stream: &mut pipe, likely_len: Some(len) };
                stream::run(plan, source, &mut sink, threads)
            }
            Self::File(threads) => {
                stream::run(plan, Source::File { file: &disk, span: 0..len }, &mut sink, threads)
            }
        };
        (sink.written, result)
    }
}

/// The specification's frames, sealed one by one with no engine.
fn frames_of(plaintext: &[u8], payload: &Payload) -> Vec<u8> {
    let (layout, mut frames) = (payload.layout, Vec::new());
    for index in 0..=plaintext.len() / layout.chunk_len() {
        let rest = &plaintext[index * layout.chunk_len()..];
        let mut chunk = rest[..rest.len().min(layout.chunk_len())].to_vec();
        let mut message = Message::new(payload.nonce(index as u64), &mut chunk);
        payload.aead.seal(slice::from_mut(&mut message));
        frames.extend_from_slice(message.data);
        frames.extend_from_slice(&message.tag[..layout.tag_len()]);
    }
    frames
}

/// One of the engine's three jobs, with its input and its right output.
struct Job<'a> {
    name: &'static str,
    plan: Plan<'a>,
    input: &'a [u8],
    output: Vec<u8>,
}

fn jobs<'a>(sealed: &'a Sealed, new: &'a Payload) -> [Job<'a>; 3] {
    let Sealed { plaintext, payload: old, frames, .. } = sealed;
    let job = |name, plan, input, output| Job { name, plan, input, output };
    [
        job("encrypt", Plan::Encrypt(old), plaintext, frames_of(plaintext, old)),
        job("decrypt", Plan::decrypt_all(old), frames, plaintext.clone()),
        job("rekey", Plan::Rekey { old, new }, frames, frames_of(plaintext, new)),
    ]
}
