//! Threads change the speed and nothing else.

use std::io::{self, IoSliceMut, Read, Write};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::{THREADED_LEN, Way, every_way, jobs};
use crate::cipher::Cipher;
use crate::error::Error;
use crate::format::{ChunkSize, Layout};
use crate::source::{ReadAt, Source, Span};
use crate::stream::{Driver, Parallel, Transform};
use crate::testing::devices::{Disk, FaultPlan, Pipe};
use crate::testing::fixtures::{
    CHUNK, FRAME, KeyKind, Sealed, bad_frames, damage, decrypt_all, new_header, new_key,
};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn the_output_is_the_same_on_any_number_of_threads() {
    let recipients = [new_key(KeyKind::Symmetric).0.recipient()];
    for (cipher, chunk_len, len, faults) in [
        (Cipher::Aegis256X4, 4 << 10, THREADED_LEN - 1, FaultPlan::flaky(1)),
        (Cipher::Aegis128, 64 << 10, THREADED_LEN, FaultPlan::RELIABLE),
        (Cipher::Aegis128X2, 1 << 20, THREADED_LEN + 1, FaultPlan::flaky(2)),
        // The input ends just where the other threads would start.
        (Cipher::Aegis256, 64 << 10, 2 << 20, FaultPlan::RELIABLE),
    ] {
        let layout = Layout {
            cipher,
            chunk_size: ChunkSize::from_len(chunk_len).unwrap(),
            is_signed: false,
        };
        let sealed = Sealed::new(&recipients, layout, len);
        for job in jobs(&sealed, &new_header(&recipients, layout).1) {
            for way in every_way() {
                let (written, result) = way.run_on(&job.transform, job.input, faults, faults);
                assert_eq!(result.unwrap().plaintext_len, len as u64);
                assert!(written == job.output, "{} by {way:?} with {cipher}", job.name);
            }
        }
    }
}

#[test]
fn signatures_are_added_kept_and_dropped_alike_in_every_way() {
    let recipients = [new_key(KeyKind::Symmetric).0.recipient()];
    let layout = |chunk_len: usize, is_signed| Layout {
        cipher: Cipher::default(),
        chunk_size: ChunkSize::from_len(chunk_len as u64).unwrap(),
        is_signed,
    };
    // A last frame's signature and tag can each reach past where a full chunk would end.
    let edges = [0, 1, CHUNK - 97, CHUNK - 65, CHUNK - 33, CHUNK - 1, CHUNK, 3 * CHUNK + 1];
    for (chunk_len, len) in
        edges.map(|len| (CHUNK, len)).into_iter().chain([(128 << 10, THREADED_LEN)])
    {
        for (old, new) in [(true, true), (true, false), (false, true)] {
            let sealed = Sealed::new(&recipients, layout(chunk_len, old), len);
            for job in jobs(&sealed, &new_header(&recipients, layout(chunk_len, new)).1) {
                for way in every_way() {
                    let faults = FaultPlan::flaky(3);
                    let (written, result) = way.run_on(&job.transform, job.input, faults, faults);
                    assert_eq!(result.unwrap().plaintext_len, len as u64);
                    assert!(written == job.output, "{} of {len} by {way:?}", job.name);
                }
            }
        }
    }
}

#[test]
fn a_wrong_or_missing_guess_at_the_length_changes_nothing() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN);
    for likely_len in [None, Some(0), Some(3 * CHUNK as u64), Some(u64::MAX)] {
        let mut pipe = Pipe::new(&sealed.plaintext, FaultPlan::RELIABLE);
        let mut written = Vec::new();
        pipe.likely_len = likely_len;
        Parallel(3).run(&Transform::Encrypt(&sealed.payload), &mut pipe, &mut written).unwrap();
        assert!(written == sealed.frames, "{likely_len:?}");
    }
}

#[test]
fn the_first_damage_in_the_file_is_the_one_reported() {
    let (mut sealed, _) = Sealed::with_new_key(THREADED_LEN);
    for frame in (767..1280).step_by(50) {
        sealed.frames[frame * FRAME] ^= 1;
    }
    for way in every_way() {
        let (written, result) = way.run(&decrypt_all(&sealed.payload), &sealed.frames);
        assert_eq!(damage(result), bad_frames(767, 767), "{way:?}");
        assert!(written == sealed.plaintext[..767 * CHUNK], "{way:?}");
    }
}

/// A file that delays the read at `slow` until a read at a later offset has been made.
struct OutOfOrderFile<'a> {
    disk: Disk<'a>,
    slow: u64,
    overtaken: Mutex<bool>,
    changed: Condvar,
}

impl ReadAt for OutOfOrderFile<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let result = self.disk.read_at(buffers, offset);
        let mut overtaken = self.overtaken.lock().unwrap();
        *overtaken |= offset > self.slow;
        self.changed.notify_all();
        if offset == self.slow {
            let waited = self.changed.wait_timeout_while(overtaken, PATIENCE, |done| !*done);
            assert!(*waited.unwrap().0, "no other thread is reading");
        }
        result
    }
}

#[test]
fn batches_read_out_of_order_are_written_in_order() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN);
    let disk = Disk::new(&sealed.plaintext, FaultPlan::RELIABLE);
    let file =
        OutOfOrderFile { disk, slow: 3 << 20, overtaken: false.into(), changed: Condvar::new() };
    let mut source = Span::new(&file, 0..5 << 20);
    let mut written = Vec::new();
    Parallel(2).run(&Transform::Encrypt(&sealed.payload), &mut source, &mut written).unwrap();
    assert!(written == sealed.frames);
}

/// A pipe whose writer stalls once `data` is read, and notes the output's length by then.
struct Stalling<'a> {
    data: &'a [u8],
    output: &'a Mutex<Vec<u8>>,
    written_at_stall: Option<usize>,
}

impl Source for Stalling<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        if self.data.is_empty() {
            self.written_at_stall.get_or_insert(self.output.lock().unwrap().len());
        }
        self.data.read_vectored(buffers).map_err(Error::read)
    }

    fn is_ready(&self) -> bool {
        !self.data.is_empty()
    }
}

struct Shared<'a>(&'a Mutex<Vec<u8>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` if the run ended without waiting for more input.
fn written_at_stall(transform: &Transform<'_>, data: &[u8], threads: usize) -> Option<usize> {
    let output = Mutex::default();
    let mut stream = Stalling { data, output: &output, written_at_stall: None };
    let _ = Parallel(threads).run(transform, &mut stream, &mut Shared(&output));
    stream.written_at_stall
}

#[test]
fn every_full_frame_is_passed_on_before_waiting_for_input() {
    for len in [CHUNK, 3 * CHUNK + 9, THREADED_LEN + CHUNK + 9] {
        let (sealed, _) = Sealed::with_new_key(len);
        for threads in [1, 3] {
            let written =
                written_at_stall(&Transform::Encrypt(&sealed.payload), &sealed.plaintext, threads);
            assert_eq!(written, Some(len / CHUNK * FRAME));
        }
    }
}

#[test]
fn damage_is_reported_without_waiting_for_more_input() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN);
    let mut arrived = sealed.frames[..1000 * FRAME].to_vec();
    arrived[999 * FRAME] ^= 1;
    for threads in [1, 2, 32] {
        assert_eq!(written_at_stall(&decrypt_all(&sealed.payload), &arrived, threads), None);
    }
}

#[test]
fn the_largest_chunks_go_through() {
    let layout = Layout { chunk_size: ChunkSize::from_len(16 << 20).unwrap(), ..Layout::default() };
    let sealed = Sealed::new(&[new_key(KeyKind::Symmetric).0.recipient()], layout, (16 << 20) + 1);
    let (written, result) = Way::File(32).run(&decrypt_all(&sealed.payload), &sealed.frames);
    result.unwrap();
    assert!(written == sealed.plaintext);
}
