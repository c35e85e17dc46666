//! Our AEGIS beside libaegis (the `aegis` crate), as Markdown tables.
//!
//! `cargo bench --bench cipher [-- messages|frames]`. libaegis is fastest when built by clang,
//! which its build script uses if it finds `clang` on the PATH.

// Compiled in from source, because batches and back ends are not part of the library's interface.
#[allow(dead_code, unused_imports)]
#[path = "../src/cipher/mod.rs"]
mod cipher;
mod common;

use std::hint::black_box;
use std::time::{Duration, Instant};

use cipher::{Aead, Backend, Cipher, Message, Padded, TagLen};
use common::{median, wanted};

const KEY: Padded = [7; 32];
const NONCE: Padded = [9; 32];
const ROUNDS: usize = 101;
const FRAME_LEN: usize = 64 << 10;
/// The frames in one of the engine's batches.
const FRAMES: usize = 8;

#[derive(Clone, Copy)]
enum Contender {
    Libaegis,
    /// The functions that a user of the library calls.
    Public,
    OneAtATime(Backend),
    Batched(Backend),
}

/// Seals each message of a buffer in place or, given `true`, opens it. The tags go both ways.
type Pass = Box<dyn Fn(&mut [u8], &mut [Padded], bool)>;

fn libaegis(cipher: Cipher, len: usize) -> Pass {
    macro_rules! pass {
        ($state:ty) => {
            Box::new(move |data, tags, open| {
                for (data, tag) in data.chunks_mut(len).zip(tags) {
                    let state =
                        <$state>::new(KEY.first_chunk().unwrap(), NONCE.first_chunk().unwrap());
                    if open {
                        state.decrypt_in_place(data, tag, &[]).unwrap();
                    } else {
                        *tag = state.encrypt_in_place(data, &[]);
                    }
                }
            })
        };
    }
    match cipher {
        Cipher::Aegis128 => unreachable!("libaegis has no AEGIS-128"),
        Cipher::Aegis128L => pass!(aegis::aegis128l::Aegis128L<32>),
        Cipher::Aegis128X2 => pass!(aegis::aegis128x2::Aegis128X2<32>),
        Cipher::Aegis128X4 => pass!(aegis::aegis128x4::Aegis128X4<32>),
        Cipher::Aegis256 => pass!(aegis::aegis256::Aegis256<32>),
        Cipher::Aegis256X2 => pass!(aegis::aegis256x2::Aegis256X2<32>),
        Cipher::Aegis256X4 => pass!(aegis::aegis256x4::Aegis256X4<32>),
    }
}

fn public(cipher: Cipher, len: usize) -> Pass {
    use aegis_enc::Cipher::*;
    let all = [Aegis128L, Aegis128X2, Aegis128X4, Aegis256, Aegis256X2, Aegis256X4];
    let cipher = all.into_iter().find(|it| it.to_string() == cipher.name()).unwrap();
    let (key, nonce) = (&KEY[..cipher.key_len()], &NONCE[..cipher.key_len()]);
    Box::new(move |data, tags, open| {
        for (data, tag) in data.chunks_mut(len).zip(tags) {
            match open {
                true => cipher.open(key, nonce, &[], data, tag).unwrap(),
                false => cipher.seal(key, nonce, &[], data, tag).unwrap(),
            }
        }
    })
}

fn ours<const BATCH: usize>(cipher: Cipher, backend: Backend, len: usize) -> Pass {
    let aead = Aead::new(cipher, backend, &KEY[..cipher.key_len()], TagLen::Long);
    Box::new(move |data, tags, open| {
        for (data, tags) in data.chunks_mut(BATCH * len).zip(tags.chunks_mut(BATCH)) {
            let mut chunks = data.chunks_mut(len);
            let mut messages: [Message<'_>; BATCH] = std::array::from_fn(|i| {
                let mut message = Message::new(NONCE, chunks.next().unwrap());
                message.tag = tags[i];
                message
            });
            if open {
                aead.open(&mut messages);
                assert!(messages.iter().all(Message::is_authentic));
            } else {
                aead.seal(&mut messages);
                tags.iter_mut().zip(&messages).for_each(|(tag, message)| *tag = message.tag);
            }
        }
    })
}

/// Median GB/s of sealing and of opening `count` messages, for each contender, taking turns.
///
/// The buffer is sealed many times over and then opened as often, so that every open succeeds
/// and nothing but the cipher is timed.
fn race(cipher: Cipher, len: usize, count: usize, contenders: &[Contender]) -> Vec<[f64; 2]> {
    let mut storage = vec![1; len * count + 64];
    let start = storage.as_ptr().align_offset(64);
    let data = &mut storage[start..][..len * count];
    let mut tags = vec![vec![[0; 32]; count]; ((16 << 20) / data.len()).min(4096)];
    let mut samples = vec![[Vec::new(), Vec::new()]; contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            let pass = match *contender {
                Contender::Libaegis => libaegis(cipher, len),
                Contender::Public => public(cipher, len),
                Contender::OneAtATime(backend) => ours::<1>(cipher, backend, len),
                Contender::Batched(backend) => ours::<FRAMES>(cipher, backend, len),
            };
            let started = Instant::now();
            let mut layers = 0;
            while layers < tags.len() && (layers % 64 > 0 && count == 1 || in_time(started)) {
                pass(black_box(data), &mut tags[layers], false);
                layers += 1;
            }
            let gigabytes = (layers * data.len()) as f64 / 1e9;
            samples[0].push(gigabytes / started.elapsed().as_secs_f64());
            let started = Instant::now();
            tags[..layers].iter_mut().rev().for_each(|tags| pass(black_box(data), tags, true));
            samples[1].push(gigabytes / started.elapsed().as_secs_f64());
        }
    }
    samples.into_iter().map(|samples| samples.map(median)).collect()
}

fn in_time(started: Instant) -> bool {
    started.elapsed() < Duration::from_millis(3)
}

fn cell([seal, open]: [f64; 2], decimals: usize) -> String {
    format!("{seal:.decimals$} / {open:.decimals$}")
}

fn ratio(ours: [f64; 2], theirs: [f64; 2], decimals: usize) -> String {
    cell([ours[0] / theirs[0], ours[1] / theirs[1]], decimals)
}

fn messages() {
    println!("\n`Cipher::seal` / `open` on {}, as a ratio to libaegis\n", Backend::best());
    println!(
        "| Cipher | 64 B | 1 KiB | 4 KiB | 64 KiB | Our GB/s at 64 KiB |\n|---|---|---|---|---|---|"
    );
    for cipher in Cipher::ALL.into_iter().skip(1) {
        let contenders = [Contender::Public, Contender::Libaegis];
        let speeds = [64, 1 << 10, 4 << 10, 64 << 10].map(|len| race(cipher, len, 1, &contenders));
        let ratios = speeds.each_ref().map(|it| ratio(it[0], it[1], 2));
        println!("| {cipher} | {} | {} |", ratios.join(" | "), cell(speeds[3][0], 1));
    }
}

fn frames() {
    println!("\n{FRAMES} frames of 64 KiB, GB/s, seal / open\n");
    println!("| Cipher | Back end | Batched | One at a time | libaegis at its best | Ratio |");
    println!("|---|---|---|---|---|---|");
    for cipher in Cipher::ALL.into_iter().skip(1) {
        for backend in Backend::available() {
            let contenders =
                [Contender::Batched(backend), Contender::OneAtATime(backend), Contender::Libaegis];
            let speeds = race(cipher, FRAME_LEN, FRAMES, &contenders);
            let decimals = if speeds[0][0] < 1.0 { 2 } else { 1 };
            println!(
                "| {cipher} | {backend} | {} | {} | {} | {} |",
                cell(speeds[0], decimals),
                cell(speeds[1], decimals),
                cell(speeds[2], 1),
                ratio(speeds[0], speeds[2], decimals + 1),
            );
        }
    }
}

fn main() {
    if wanted("messages") {
        messages();
    }
    if wanted("frames") {
        frames();
    }
}
