//! Salvage keeps every sound frame in its place, and lists the others.

use std::ops::Range;
use std::sync::Mutex;

use super::{ONE_THREAD, THREADED_LEN, Way, every_way};
use crate::cipher::Backend;
use crate::error::{ArmorError, Error};
use crate::file;
use crate::format::Strictness;
use crate::source::Sequential;
use crate::stream::{OnDamage, Outcome, Serial, Transform, WHOLE};
use crate::testing::devices::FaultPlan;
use crate::testing::fixtures::{
    CHUNK, EDGE_LENS, FRAME, Sealed, TAG, bad_frames, bad_last_frame, cut_at,
};
use crate::testing::random::Random;

fn salvage(way: Way, sealed: &Sealed, frames: &[u8], window: Range<u64>) -> (Vec<u8>, Vec<Error>) {
    let listed = Mutex::new(Vec::new());
    let on_damage = OnDamage::Report(&|damage| listed.lock().unwrap().push(damage));
    let transform = Transform::Decrypt {
        payload: &sealed.payload,
        window,
        on_damage,
        strictness: crate::format::Strictness::Salvage,
    };
    let (written, result) =
        way.run_on(&transform, frames, FaultPlan::flaky(1), FaultPlan::RELIABLE);
    let listed = std::mem::take(&mut *listed.lock().unwrap());
    // The plaintext is random, so only damage makes a run of zeros.
    let zeroed = |part: &&[u8]| part.iter().all(|byte| *byte == 0);
    let zeroed_len = written.chunks(CHUNK).filter(zeroed).map(|it| it.len() as u64).sum();
    let plaintext_len = written.len() as u64;
    let damaged = !listed.is_empty();
    assert_eq!(result.unwrap(), Outcome { plaintext_len, zeroed_len, damaged, appended_at: None });
    (written, listed)
}

/// Damages the frames `bad`, which are in order, and checks what each way makes of that.
fn check(sealed: &Sealed, bad: &[usize], ways: impl IntoIterator<Item = Way>) {
    let mut frames = sealed.frames.clone();
    let mut expected = sealed.plaintext.clone();
    let last = expected.len() / CHUNK;
    for &index in bad {
        let frame = frames.chunks_mut(FRAME).nth(index).unwrap();
        frame[Random(index as u64).within(0..frame.len())] ^= 1;
        if index == last {
            expected.truncate(last * CHUNK);
        } else {
            expected[index * CHUNK..][..CHUNK].fill(0);
        }
    }
    let runs = bad.chunk_by(|a, b| a + 1 == *b && *b != last);
    let describe = |run: &[usize]| match run {
        [index] if *index == last => bad_last_frame(last),
        _ => bad_frames(run[0], run[run.len() - 1]),
    };
    let expected_list: Vec<Error> = runs.map(describe).collect();
    for way in ways {
        let (written, listed) = salvage(way, sealed, &frames, WHOLE);
        assert_eq!(listed, expected_list, "{way:?}");
        assert!(written == expected, "{bad:?} of {} bytes by {way:?}", sealed.plaintext.len());
    }
}

#[test]
fn every_set_of_bad_frames_is_zeroed_and_listed() {
    for len in EDGE_LENS.into_iter().chain([4 * CHUNK + 9]) {
        let (sealed, _) = Sealed::with_new_key(len);
        let count = len / CHUNK + 1;
        for set in 0..1 << count {
            let bad: Vec<usize> = (0..count).filter(|frame| set >> frame & 1 == 1).collect();
            check(&sealed, &bad, ONE_THREAD);
        }
    }
}

#[test]
fn damage_across_batches_and_threads_is_listed_in_order_and_joined() {
    let (sealed, _) = Sealed::with_new_key(THREADED_LEN + 9);
    let bad: Vec<usize> =
        [0..1, 127..129, 500..900, 901..902, 1279..1281].into_iter().flatten().collect();
    check(&sealed, &bad, every_way());
}

#[test]
fn a_truncated_file_keeps_its_full_frames() {
    let (sealed, _) = Sealed::with_new_key(2 * CHUNK + 9);
    for cut in [0, 1, FRAME - 1, FRAME, FRAME + TAG - 1, FRAME + TAG, 2 * FRAME, 2 * FRAME + 40] {
        let expected = (sealed.plaintext[..cut / FRAME * CHUNK].to_vec(), vec![cut_at(cut)]);
        for way in ONE_THREAD {
            assert_eq!(salvage(way, &sealed, &sealed.frames[..cut], WHOLE), expected);
        }
    }
}

#[test]
fn a_range_is_salvaged_alone() {
    let (mut sealed, _) = Sealed::with_new_key(4 * CHUNK + 9);
    [0, 2, 4].into_iter().for_each(|frame| sealed.frames[frame * FRAME] ^= 1);
    sealed.plaintext[2 * CHUNK..3 * CHUNK].fill(0);
    for (start, end) in [(CHUNK, 4 * CHUNK), (2 * CHUNK + 1, 2 * CHUNK + 2)] {
        let expected = (sealed.plaintext[start..end].to_vec(), vec![bad_frames(2, 2)]);
        for way in ONE_THREAD {
            assert_eq!(salvage(way, &sealed, &sealed.frames, start as u64..end as u64), expected);
        }
    }
}

#[test]
fn a_read_error_is_not_passed_over_as_damage() {
    let (sealed, _) = Sealed::with_new_key(2 * CHUNK);
    let on_damage = OnDamage::Report(&|damage| panic!("{damage}"));
    let transform = Transform::Decrypt {
        payload: &sealed.payload,
        window: WHOLE,
        on_damage,
        strictness: crate::format::Strictness::Salvage,
    };
    for way in ONE_THREAD {
        let (_, result) = way.run_on(
            &transform,
            &sealed.frames,
            FaultPlan::failing_at(FRAME),
            FaultPlan::RELIABLE,
        );
        assert!(matches!(result, Err(Error::Read(_))));
    }
}

#[test]
fn cut_armor_keeps_its_full_frames() {
    let (sealed, keyring) = Sealed::with_new_key(2 * CHUNK + 500);
    let text = sealed.armored();
    let cut = &text.as_bytes()[..text.len() - 200];
    let locked = file::open(Sequential(cut), Strictness::Salvage).unwrap();
    let mut opened = locked.unlock(&keyring, Backend::best()).unwrap();
    let on_damage = OnDamage::Report(&|damage| assert_eq!(damage, bad_last_frame(2)));
    let mut written = Vec::new();
    assert!(opened.copy_to(&mut written, WHOLE, on_damage, Serial).unwrap().damaged);
    assert_eq!(written, sealed.plaintext[..2 * CHUNK]);
    assert!(matches!(opened.report().layer_damage, Some(Error::Armor(ArmorError::Cut(_)))));
}
