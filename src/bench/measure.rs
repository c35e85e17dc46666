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

/// Far more than the caches of one core hold.
const STREAM_LEN: usize = 64 << 20;
/// Long enough for the cost of reading the time to vanish.
const PASS_LEN: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Message,
    Frames,
    Mac,
    /// The whole engine, from memory to nowhere.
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

pub(crate) struct Figure {
    pub case: Case,
    pub direction: Direction,
    pub bytes_per_second: f64,
}

impl Case {
    pub(crate) fn measure(self, time: Duration) -> Result<Vec<Figure>> {
        let speeds = match self.shape {
            Shape::Message => self.messages(1, time)?.to_vec(),
            Shape::Frames => self.messages(file::frames_in_buffer(self.size), time)?.to_vec(),
            Shape::Mac => self.mac(time)?.to_vec(),
            Shape::Stream { threads } => self.stream(threads, time)?.to_vec(),
        };
        let figure =
            |(direction, bytes_per_second)| Figure { case: self, direction, bytes_per_second };
        Ok([Direction::Seal, Direction::Open].into_iter().zip(speeds).map(figure).collect())
    }

    fn aead(self) -> Aead {
        let key = &[7; 32][..self.cipher.key_len()];
        Aead::new(self.cipher, self.backend, key, self.cipher.longest_tag())
    }

    /// Seals the messages many times over and then opens them as often, so that every tag is
    /// needed and nothing but the cipher is timed.
    fn messages(self, count: usize, time: Duration) -> Result<[f64; 2]> {
        let (aead, len) = (self.aead(), count * self.size);
        let mut storage = buffer(len + 64)?;
        let aligned = storage.as_ptr().addr().wrapping_neg() % 64;
        let chunks = storage[aligned..][..len].chunks_mut(self.size);
        let mut messages: Vec<_> = chunks.map(|chunk| Message::new([0; 32], chunk)).collect();
        let layers = (PASS_LEN / len).clamp(1, 1024);
        let mut tags: Vec<Padded> = vec![[0; 32]; layers * count];

        medians(layers * len, time, || {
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
                    (message.nonce, message.tag) = (nonce(layer * count + index), tags[index]);
                }
                aead.open(black_box(&mut messages));
            }
            assert!(messages.iter().all(Message::is_authentic), "the cipher rejects its own work");
            Ok([sealed - started, sealed.elapsed()])
        })
    }

    fn mac(self, time: Duration) -> Result<[f64; 1]> {
        let (aead, storage) = (self.aead(), buffer(self.size + 64)?);
        let data = &storage[storage.as_ptr().addr().wrapping_neg() % 64..][..self.size];
        let repeats = (PASS_LEN / self.size).clamp(1, 1024);
        medians(repeats * self.size, time, || {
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
        let (plaintext, mut ciphertext) =
            (buffer(STREAM_LEN)?, buffer(STREAM_LEN + STREAM_LEN / 1024)?);
        let encrypt = |sink: &mut (dyn io::Write + Send)| {
            file::create(sink, &recipients, options)?
                .copy_from(&mut Span::of(&&plaintext[..]), Parallel(threads))
        };
        ciphertext.clear();
        encrypt(&mut ciphertext)?;
        medians(STREAM_LEN, 2 * time, || {
            let (started, ciphertext) = (Instant::now(), &ciphertext[..]);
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
    let (key, mut recipients) = (SecretKey::random::<Symmetric>()?, Recipients::default());
    recipients.add(key.0.recipient())?;
    Ok((recipients, Keyring { keys: vec![key], ..Keyring::default() }))
}

/// Bytes a second for each part of `pass`, which does `len` bytes in each.
pub(crate) fn medians<const PARTS: usize, E>(
    len: usize,
    time: Duration,
    mut pass: impl FnMut() -> Result<[Duration; PARTS], E>,
) -> Result<[f64; PARTS], E> {
    let (started, mut passes) = (Instant::now(), vec![pass()?]);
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
