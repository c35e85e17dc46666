//! Timing the calls that `encrypt` and `decrypt` make. Every figure is a median of many passes.

use std::hint::black_box;
use std::io;
use std::time::{Duration, Instant};

use crate::cipher::{Aead, Backend, Cipher, Message, Padded, padded};
use crate::error::{Error, Result};
use crate::file::{self, OnDamage, Options, Parallel, WHOLE};
use crate::format::Strictness;
use crate::keys::{Keyring, Recipients, SecretKey, Symmetric};
use crate::size::Size;
use crate::source::Span;

/// This length is far more than the caches of one core hold.
const STREAM_LEN: usize = 64 << 20;
/// A pass over this many bytes takes long enough that the cost of reading the clock is negligible.
const PASS_LEN: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Message,
    Frames,
    Mac,
    /// The whole frame engine, reading from memory and discarding the output.
    Stream {
        threads: usize,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub cipher: Cipher,
    pub backend: Backend,
    pub shape: Shape,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Seal,
    Open,
}

pub(crate) struct Measurement {
    pub case: Case,
    pub direction: Direction,
    pub bytes_per_second: f64,
}

impl Case {
    pub(crate) fn measure(self, time: Duration) -> Result<Vec<Measurement>> {
        let speeds = match self.shape {
            Shape::Message => self.messages(1, time)?.to_vec(),
            Shape::Frames => self.messages(file::frames_in_buffer(self.size), time)?.to_vec(),
            Shape::Mac => self.mac(time)?.to_vec(),
            Shape::Stream { threads } => self.stream(threads, time)?.to_vec(),
        };
        let figure =
            |(direction, bytes_per_second)| Measurement { case: self, direction, bytes_per_second };
        Ok([Direction::Seal, Direction::Open].into_iter().zip(speeds).map(figure).collect())
    }

    fn aead(self) -> Aead {
        let key = &[7; 32][..self.cipher.key_len()];
        Aead::new(self.cipher, self.backend, key, self.cipher.longest_tag())
    }

    /// Seals the messages many times over and then opens them as often, so that every tag is
    /// needed and nothing but the cipher is timed.
    fn messages(self, count: usize, time: Duration) -> Result<[f64; 2]> {
        let aead = self.aead();
        let len = count * self.size;
        let mut storage = buffer(len + 64)?;
        let aligned = storage.as_ptr().addr().wrapping_neg() % 64;
        let chunks = storage[aligned..][..len].chunks_mut(self.size);
        let mut messages: Vec<_> = chunks.map(|chunk| Message::new([0; 32], chunk)).collect();
        let layers = (PASS_LEN / len).clamp(1, 1024);
        let mut tags: Vec<Padded> = vec![[0; 32]; layers * count];

        median_speeds(layers * len, time, || {
            let started = Instant::now();
            for (layer, tags) in tags.chunks_mut(count).enumerate() {
                for (index, message) in messages.iter_mut().enumerate() {
                    message.nonce = nonce(layer * count + index);
                }
                aead.seal(black_box(&mut messages));
                for (tag, message) in tags.iter_mut().zip(&messages) {
                    *tag = message.tag;
                }
            }
            let sealed = Instant::now();
            for (layer, tags) in tags.chunks(count).enumerate().rev() {
                for (index, message) in messages.iter_mut().enumerate() {
                    message.nonce = nonce(layer * count + index);
                    message.tag = tags[index];
                }
                aead.open(black_box(&mut messages));
            }
            assert!(messages.iter().all(Message::is_authentic), "the cipher rejects its own work");
            Ok([sealed - started, sealed.elapsed()])
        })
    }

    fn mac(self, time: Duration) -> Result<[f64; 1]> {
        let aead = self.aead();
        let storage = buffer(self.size + 64)?;
        let data = &storage[storage.as_ptr().addr().wrapping_neg() % 64..][..self.size];
        let repeats = (PASS_LEN / self.size).clamp(1, 1024);
        median_speeds(repeats * self.size, time, || {
            let started = Instant::now();
            for repeat in 0..repeats {
                black_box(aead.mac(nonce(repeat), black_box(data)));
            }
            Ok([started.elapsed()])
        })
    }

    fn stream(self, threads: usize, time: Duration) -> Result<[f64; 2]> {
        let options = &Options { cipher: self.cipher, backend: self.backend, ..Options::default() };
        let (recipients, keyring) = fresh_key()?;
        let plaintext = buffer(STREAM_LEN)?;
        let mut ciphertext = buffer(STREAM_LEN + STREAM_LEN / 1024)?;
        let encrypt = |sink: &mut (dyn io::Write + Send)| {
            file::create(sink, &recipients, options)?
                .copy_from(&mut Span::of(&&plaintext[..]), Parallel(threads))
        };
        ciphertext.clear();
        encrypt(&mut ciphertext)?;
        median_speeds(STREAM_LEN, 2 * time, || {
            let started = Instant::now();
            let ciphertext = &ciphertext[..];
            encrypt(&mut io::sink())?;
            let encrypted = Instant::now();
            let locked = file::open(Span::of(&ciphertext), Strictness::Strict)?;
            let mut opened = locked.unlock(&keyring, self.backend)?;
            opened.copy_to(&mut io::sink(), WHOLE, OnDamage::Stop, Parallel(threads))?;
            Ok([encrypted - started, encrypted.elapsed()])
        })
    }
}

pub(crate) fn fresh_key() -> Result<(Recipients, Keyring)> {
    let key = SecretKey::random::<Symmetric>()?;
    let mut recipients = Recipients::default();
    recipients.add(key.0.recipient())?;
    Ok((recipients, Keyring { keys: vec![key], ..Keyring::default() }))
}

/// Repeats `pass` for `time`, and returns the median speed of each of its parts in bytes per
/// second. Each part processes `len` bytes.
pub(crate) fn median_speeds<const PARTS: usize, E>(
    len: usize,
    time: Duration,
    mut pass: impl FnMut() -> Result<[Duration; PARTS], E>,
) -> Result<[f64; PARTS], E> {
    let started = Instant::now();
    let mut passes = vec![pass()?];
    while started.elapsed() < time {
        passes.push(pass()?);
    }
    Ok(std::array::from_fn(|part| {
        passes.sort_by_key(|times| times[part]);
        len as f64 / passes[passes.len() / 2][part].as_secs_f64()
    }))
}

fn nonce(number: usize) -> Padded {
    padded(&(number as u128).to_le_bytes())
}

fn buffer(len: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let too_large = |_| Error::Memory { purpose: "the benchmark", size: Size(len as u64) };
    buffer.try_reserve_exact(len).map_err(too_large)?;
    buffer.resize(len, 1);
    Ok(buffer)
}
