//! Inputs whose length is not what it seemed give a valid file of what was read, or an error.

use std::io::{self, IoSliceMut, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Run, THREADED_LEN, frames_of};
use crate::error::Error;
use crate::source::{ReadAt, Span};
use crate::stream::{Driver, Parallel, Transform};
use crate::testing::devices::{Disk, FaultPlan};
use crate::testing::fixtures::{CHUNK, EDGE_LENS, FRAME, Sealed, decrypt_all};

fn run(transform: &Transform<'_>, file: &dyn ReadAt, span: Range<usize>, threads: usize) -> Run {
    let span = span.start as u64..span.end as u64;
    let mut written = Vec::new();
    let result = Parallel(threads).run(transform, &mut Span::new(file, span), &mut written);
    (written, result)
}

#[test]
fn a_file_is_read_to_its_true_end_unless_it_lost_a_full_chunk() {
    let lens = || EDGE_LENS.into_iter().chain([THREADED_LEN - (1 << 20), THREADED_LEN + 9]);
    for len in lens() {
        let (sealed, _) = Sealed::with_new_key(len);
        for (seen, threads) in lens().flat_map(|seen| [(seen, 1), (seen, 3)]) {
            let file = Disk::new(&sealed.plaintext, FaultPlan::RELIABLE);
            let (written, result) =
                run(&Transform::Encrypt(&sealed.payload), &file, 0..seen, threads);
            if len / CHUNK < seen / CHUNK {
                assert!(matches!(result, Err(Error::Shrank)), "{seen} to {len}");
                assert!(sealed.frames[..len / CHUNK * FRAME].starts_with(&written));
            } else {
                assert_eq!(result.unwrap().plaintext_len, len as u64);
                assert!(written == sealed.frames, "{seen} to {len}");
            }
        }
    }
}

#[test]
fn an_encrypted_file_that_grew_is_read_and_one_that_shrank_is_refused() {
    let (sealed, _) = Sealed::with_new_key(3 * CHUNK + 9);
    let transform = decrypt_all(&sealed.payload);
    let len = sealed.frames.len();
    for shorter in [0, 1, FRAME, FRAME + 40, 3 * FRAME, len - 1] {
        let (written, result) =
            run(&transform, &Disk::new(&sealed.frames, FaultPlan::RELIABLE), 0..shorter, 1);
        result.unwrap();
        assert_eq!(written, sealed.plaintext);

        let file = Disk::new(&sealed.frames[..shorter], FaultPlan::RELIABLE);
        let (written, result) = run(&transform, &file, 0..len, 1);
        assert!(matches!(result, Err(Error::Shrank | Error::Damaged(_))), "{shorter}");
        assert!(sealed.plaintext.starts_with(&written));
    }
}

#[test]
fn a_file_is_read_from_where_its_span_starts() {
    let (sealed, _) = Sealed::with_new_key(3 * CHUNK + 9);
    let file = Disk::new(&sealed.plaintext, FaultPlan::flaky(1));
    for start in EDGE_LENS.into_iter().chain([3 * CHUNK + 9]) {
        let (written, result) =
            run(&Transform::Encrypt(&sealed.payload), &file, start..3 * CHUNK + 9, 1);
        result.unwrap();
        assert!(written == frames_of(&sealed.plaintext[start..], &sealed.payload), "{start}");
    }
}

/// Shows an end at `len`, once, and then more: a log file, or a terminal after Ctrl-D.
struct Resuming<'a> {
    data: &'a [u8],
    len: usize,
    has_ended: AtomicBool,
}

impl ReadAt for Resuming<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let has_ended = self.has_ended.fetch_or(offset == self.len as u64, Ordering::SeqCst);
        let data = if has_ended { self.data } else { &self.data[..self.len] };
        data.get(offset as usize..).unwrap_or_default().read_vectored(buffers)
    }
}

#[test]
fn nothing_is_sealed_after_the_first_end_that_was_seen() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN + 3 * CHUNK);
    for len in EDGE_LENS.into_iter().chain([THREADED_LEN, THREADED_LEN + 9]) {
        let expected = frames_of(&sealed.plaintext[..len], &sealed.payload);
        for threads in [1, 2, 32] {
            let file = Resuming { data: &sealed.plaintext, len, has_ended: false.into() };
            let (written, result) =
                run(&Transform::Encrypt(&sealed.payload), &file, 0..len, threads);
            assert_eq!(result.unwrap().plaintext_len, len as u64);
            assert!(written == expected, "{len} on {threads}");
        }
    }
}
