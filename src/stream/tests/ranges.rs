//! A range is a slice of the plaintext, and ends early only at the authentic end.

use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::sync::Mutex;

use super::{ONE_THREAD, THREADED_LEN, every_way};
use crate::error::Error;
use crate::source::{ReadAt, Span};
use crate::stream::{Driver, OnDamage, Parallel, Transform};
use crate::testing::devices::{Disk, FaultPlan, Pipe};
use crate::testing::fixtures::{CHUNK, EDGE_LENS, FRAME, Sealed, TAG, bad_frames, cut_at, damage};

const FAR: [usize; 3] = [9 * CHUNK, usize::MAX - 1, usize::MAX];

fn range(sealed: &Sealed, window: Range<usize>) -> Transform<'_> {
    let window = window.start as u64..window.end as u64;
    Transform::Decrypt {
        payload: &sealed.payload,
        window,
        on_damage: OnDamage::Stop,
        strictness: crate::format::Strictness::Strict,
    }
}

fn windows() -> impl Iterator<Item = Range<usize>> {
    let edges = || EDGE_LENS.into_iter().chain([2 * CHUNK - 1, 2 * CHUNK + 1]).chain(FAR);
    edges()
        .flat_map(move |start| edges().filter(move |end| *end >= start).map(move |end| start..end))
}

#[test]
fn every_range_between_edges_is_its_slice() {
    for len in EDGE_LENS {
        let (sealed, _) = Sealed::with_new_key(len);
        for (seed, window) in (0..).zip(windows()) {
            let expected = &sealed.plaintext[window.start.min(len)..window.end.min(len)];
            let transform = range(&sealed, window.clone());
            let faults = FaultPlan::flaky(seed);
            for way in ONE_THREAD {
                let (written, result) = way.run_on(&transform, &sealed.frames, faults, faults);
                assert_eq!(result.unwrap().plaintext_len, expected.len() as u64);
                assert!(written == expected, "{window:?} of {len} by {way:?}");
            }
        }
    }
}

#[test]
fn a_long_range_is_its_slice_on_any_number_of_threads() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN);
    for window in [9..THREADED_LEN - 9, 77 * CHUNK..4 << 20, 1 << 20..usize::MAX, 4 << 20..5 << 20]
    {
        for way in every_way() {
            let (written, result) = way.run(&range(&sealed, window.clone()), &sealed.frames);
            result.unwrap();
            let expected = &sealed.plaintext[window.start..window.end.min(THREADED_LEN)];
            assert!(written == expected, "{window:?} by {way:?}");
        }
    }
}

#[test]
fn a_range_that_reaches_the_cut_in_a_truncated_file_is_damage() {
    let (sealed, _) = Sealed::with_new_key(2 * CHUNK + 9);
    for cut in [0, 1, FRAME - 1, FRAME, FRAME + TAG - 1, FRAME + TAG, 2 * FRAME, 2 * FRAME + 40] {
        let sound = cut / FRAME * CHUNK;
        for window in windows() {
            for way in ONE_THREAD {
                let context = format!("{window:?} by {way:?}, cut to {cut}");
                let (written, result) =
                    way.run(&range(&sealed, window.clone()), &sealed.frames[..cut]);
                let expected = &sealed.plaintext[window.start.min(sound)..window.end.min(sound)];
                assert!(written == expected, "{context}");
                if window.start >= sound || window.end > sound {
                    assert_eq!(damage(result), cut_at(cut), "{context}");
                } else {
                    result.expect(&context);
                }
            }
        }
    }
}

#[test]
fn damage_matters_only_inside_the_range() {
    let (mut sealed, _) = Sealed::with_new_key(3 * CHUNK + 9);
    sealed.frames[FRAME] ^= 1;
    for way in ONE_THREAD {
        for window in [0..CHUNK, 2 * CHUNK..3 * CHUNK + 9] {
            let (written, result) = way.run(&range(&sealed, window.clone()), &sealed.frames);
            result.unwrap();
            assert_eq!(written, sealed.plaintext[window]);
        }
        for (window, released) in [(9..CHUNK + 1, 9..CHUNK), (2 * CHUNK - 1..3 * CHUNK, 0..0)] {
            let (written, result) = way.run(&range(&sealed, window), &sealed.frames);
            assert_eq!(damage(result), bad_frames(1, 1));
            assert_eq!(written, sealed.plaintext[released]);
        }
    }
}

struct Logged<'a> {
    disk: Disk<'a>,
    reads: Mutex<Vec<Range<usize>>>,
}

impl ReadAt for Logged<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let len = self.disk.read_at(buffers, offset)?;
        self.reads.lock().unwrap().push(offset as usize..offset as usize + len);
        Ok(len)
    }
}

#[test]
fn a_range_reads_its_own_frames_of_a_file_and_nothing_after_them_of_a_stream() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN + 9);
    let last = THREADED_LEN / CHUNK;
    for (window, frames) in [
        (0..1, 0..1),
        (700 * CHUNK..701 * CHUNK, 700..701),
        (700 * CHUNK - 1..700 * CHUNK + 1, 699..701),
        (5 * CHUNK..1100 * CHUNK, 5..1100),
        (THREADED_LEN - 1..usize::MAX, last - 1..last + 1),
        (2 * THREADED_LEN..usize::MAX, last..last + 1),
    ] {
        let needed = frames.start * FRAME..(frames.end * FRAME).min(sealed.frames.len());
        let transform = range(&sealed, window);
        let disk = Disk::new(&sealed.frames, FaultPlan::RELIABLE);
        let file = Logged { disk, reads: Mutex::default() };
        let mut source = Span::new(&file, 0..sealed.frames.len() as u64);
        Parallel(3).run(&transform, &mut source, &mut io::sink()).unwrap();
        let reads = file.reads.into_inner().unwrap();
        assert!(reads.iter().all(|read| needed.start <= read.start && read.end <= needed.end));
        assert_eq!(reads.iter().map(Range::len).sum::<usize>(), needed.len());

        let mut pipe = Pipe::new(&sealed.frames, FaultPlan::RELIABLE);
        Parallel(3).run(&transform, &mut pipe, &mut io::sink()).unwrap();
        assert_eq!(pipe.taken, needed.end);
    }
}

/// A file of any length, with the same bytes in every frame's place.
struct Repeating<'a>(&'a [u8]);

impl ReadAt for Repeating<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        Disk::new(self.0, FaultPlan::RELIABLE).read_at(buffers, offset % FRAME as u64)
    }
}

#[test]
fn frame_numbers_do_not_wrap_and_stop_at_the_limit() {
    let (sealed, _) = Sealed::with_new_key(CHUNK);
    let read_frame = |frame: u64| {
        let window = frame * CHUNK as u64..(frame + 1) * CHUNK as u64;
        let transform = Transform::Decrypt {
            payload: &sealed.payload,
            window,
            on_damage: OnDamage::Stop,
            strictness: crate::format::Strictness::Strict,
        };
        let repeating = Repeating(&sealed.frames[..FRAME]);
        let mut source = Span::new(&repeating, 0..1 << 60);
        Parallel(1).run(&transform, &mut source, &mut io::sink())
    };
    read_frame(0).unwrap();
    for frame in [1 << 8, 1 << 16, 1 << 24, 1 << 32, (1 << 38) - 1] {
        assert_eq!(damage(read_frame(frame)), bad_frames(frame as usize, frame as usize));
    }
    assert!(matches!(read_frame(1 << 38), Err(Error::TooLong)));
}
