//! Short counts and interruptions change nothing, and a failure never looks like success.

use std::io;

use super::{ONE_THREAD, THREADED, THREADED_LEN, Way, jobs};
use crate::cipher::Cipher;
use crate::error::Error;
use crate::stream::Outcome;
use crate::testing::devices::{FaultPlan, INJECTED_FAILURE};
use crate::testing::fixtures::{
    CHUNK, EDGE_LENS, FRAME, KeyKind, Sealed, decrypt_all, layout, new_header, new_key, run_serial,
};
use crate::testing::random::Random;

#[test]
fn short_counts_and_interruptions_change_nothing() {
    let recipients = [new_key(KeyKind::Symmetric).0.recipient()];
    for seed in 0..200 {
        let mut random = Random(seed);
        // A last chunk within a tag of full has its tag split between two buffers.
        let lens = [random.pick(&EDGE_LENS), CHUNK - random.within(0..40), random.within(0..CHUNK)];
        let len = random.pick(&[0, 1, 7]) * CHUNK + random.pick(&lens);
        let layout = layout(random.pick(&Cipher::ALL));
        let sealed = Sealed::new(&recipients, layout, len);
        for job in jobs(&sealed, &new_header(&recipients, layout).1) {
            for way in ONE_THREAD {
                let reads = FaultPlan::flaky(seed);
                let writes = FaultPlan::flaky(!seed);
                let (written, result) = way.run_on(&job.transform, job.input, reads, writes);
                assert_eq!(
                    result.unwrap(),
                    Outcome { plaintext_len: len as u64, ..Outcome::default() }
                );
                assert!(written == job.output, "{} by {way:?}, seed {seed}", job.name);
            }
        }
    }
}

/// Fails a read, and then a write, at each of the positions chosen for its length.
fn fail_everywhere(len: usize, ways: &[Way], positions: impl Fn(usize) -> Vec<usize>) {
    let sealed = Sealed::with_new_key(len).0;
    let new = Sealed::with_new_key(0).0.payload;
    for job in jobs(&sealed, &new) {
        let unit = if job.name == "decrypt" { CHUNK } else { FRAME };
        for way in ways {
            // The read that would have found the end can fail too.
            for at in positions(job.input.len() + 1) {
                let context = format!("{} by {way:?}, reading at {at}", job.name);
                let (written, result) = way.run_on(
                    &job.transform,
                    job.input,
                    FaultPlan::failing_at(at),
                    FaultPlan::RELIABLE,
                );
                assert!(
                    matches!(result, Err(Error::Read(e)) if e.kind() == INJECTED_FAILURE),
                    "{context}"
                );
                assert!(job.output.starts_with(&written), "{context}");
                assert_eq!(written.len() % unit, 0, "a last frame: {context}");
            }
            for at in positions(job.output.len()) {
                let context = format!("{} by {way:?}, writing at {at}", job.name);
                let (written, result) = way.run_on(
                    &job.transform,
                    job.input,
                    FaultPlan::RELIABLE,
                    FaultPlan::failing_at(at),
                );
                assert!(
                    matches!(result, Err(Error::Write(e)) if e.kind() == INJECTED_FAILURE),
                    "{context}"
                );
                assert!(written == job.output[..at], "{context}");
            }
        }
    }
}

#[test]
fn a_failure_at_any_byte_is_reported_and_makes_no_last_frame() {
    fail_everywhere(CHUNK + 40, &ONE_THREAD, |len| (0..len).collect());
}

#[test]
fn a_failure_just_at_the_end_of_a_chunk_makes_no_last_frame() {
    for len in [0, CHUNK, 2 * CHUNK] {
        fail_everywhere(len, &ONE_THREAD, |len| (len.saturating_sub(70)..len).collect());
    }
}

#[test]
fn a_failure_on_any_thread_stops_them_all() {
    fail_everywhere(THREADED_LEN, &THREADED, |len| {
        vec![Random(len as u64).within(len / 2..len), 3 << 20, len - 1]
    });
}

#[test]
fn an_output_that_takes_no_more_is_a_failure() {
    let (sealed, _) = Sealed::with_new_key(9);
    let transform = decrypt_all(&sealed.payload);
    let result = run_serial(&transform, &mut &sealed.frames[..], &mut &mut [0; 8][..]);
    assert!(matches!(result, Err(Error::Write(error)) if error.kind() == io::ErrorKind::WriteZero));
}
