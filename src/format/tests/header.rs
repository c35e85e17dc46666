//! The header's fields at and past their limits, each under a checksum that holds.

use std::io::{self, Read};

use super::forge::{Forgery, PASSPHRASE, POST_QUANTUM, SYMMETRIC, UNKNOWN, X25519};
use crate::cipher::Backend;
use crate::error::{Error, ErrorKind, HeaderError, Unsupported};
use crate::format::{Header, Strictness};
use crate::keys::{Keyring, Passphrase};
use crate::size::Size;
use crate::source::Sequential;
use crate::testing::allocation::with_allocation_limit;
use crate::testing::fixtures::{
    KeyKind, Sealed, cheap_recipient, damage, decrypt_all, keyring, new_key, open,
    passphrase_keyring, run_serial, try_open,
};

const SMALL: usize = 64 << 10;

fn symmetric_file() -> (Forgery, Keyring) {
    let (sealed, keyring) = Sealed::with_new_key(9);
    (Forgery::of(&sealed.file()), keyring)
}

fn passphrase_file() -> (Forgery, Keyring) {
    let passphrase = Passphrase::parse("open sesame").unwrap();
    let sealed = Sealed::for_recipients(&[cheap_recipient(&passphrase)], 9);
    (Forgery::of(&sealed.file()), passphrase_keyring(&passphrase))
}

fn set_cost(file: &mut Forgery, memory_kib: u32, passes: u8, lanes: u8) {
    file.slots[0].1.splice(..6, memory_kib.to_be_bytes().into_iter().chain([passes, lanes]));
}

/// `None` if the header parses.
#[track_caller]
fn flaw(file: &[u8]) -> Option<Error> {
    match Header::read(&mut Sequential(file), Strictness::Strict) {
        Ok(_) => None,
        Err(error) if error.kind() == ErrorKind::Damaged => Some(error),
        Err(other) => panic!("{other}"),
    }
}

#[track_caller]
fn unsupported(file: &[u8], keyring: &Keyring) -> Error {
    match open(file, keyring) {
        Err(error) if error.kind() == ErrorKind::Unsupported => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_unknown_version_needs_a_newer_reader_whatever_follows_it() {
    let (file, keyring) = symmetric_file();
    for version in [0, 3, 255] {
        let like_ours = file.changed(|file| file.version = version);
        for file in [&like_ours, &like_ours[..9], &[&like_ours[..9], &[0xff; 500]].concat()] {
            assert_eq!(
                unsupported(file, &keyring),
                Error::Unsupported(Unsupported::Version(version))
            );
        }
    }
}

#[test]
fn an_unknown_cipher_needs_a_newer_reader() {
    let (file, keyring) = symmetric_file();
    for number in (0..=255).filter(|number| !matches!(number, 1 | 32..=37)) {
        let file = file.changed(|file| file.cipher = number);
        assert_eq!(unsupported(&file, &keyring), Error::Unsupported(Unsupported::Cipher(number)));
    }
}

#[test]
fn a_file_with_only_unknown_slots_needs_a_newer_reader() {
    let (file, keyring) = symmetric_file();
    for kind in [0, 7, 255] {
        let file = file.changed(|file| file.slots[0].0 = kind);
        assert_eq!(unsupported(&file, &keyring), Error::Unsupported(Unsupported::SlotTypes));
    }
}

#[test]
fn the_mac_covers_the_cipher_and_the_chunk_size() {
    let (file, keyring) = symmetric_file();
    for file in [file.changed(|file| file.cipher = 33), file.changed(|file| file.exponent = 24)] {
        let result = with_allocation_limit(SMALL, || open(&file, &keyring));
        assert_eq!(damage(result), Error::Header(HeaderError::Mac));
    }
}

#[test]
fn the_chunk_exponent_is_from_12_to_24() {
    let (file, _) = symmetric_file();
    for exponent in 0..=255 {
        let expected =
            (!(12..=24).contains(&exponent)).then_some(Error::Header(HeaderError::ChunkSize));
        assert_eq!(flaw(&file.changed(|file| file.exponent = exponent)), expected);
    }
}

#[test]
fn slots_that_claim_too_much_are_refused_with_no_room_made_for_them() {
    let (file, keyring) = symmetric_file();
    let file = file.changed(|_| ());
    for claim in [(1 << 19) + 1, 1 << 31, u32::MAX] {
        let start = [&file[..11], &claim.to_be_bytes()].concat();
        let mut rest = io::repeat(0).take(99);
        let (_, result) =
            with_allocation_limit(SMALL, || try_open(start.chain(&mut rest), &keyring));
        assert_eq!(damage(result), Error::Header(HeaderError::SlotsTooLong));
    }
}

#[test]
fn slots_may_fill_exactly_512_kib() {
    let (file, _) = symmetric_file();
    let full = |file: &mut Forgery| file.slots = vec![(UNKNOWN, vec![0; (1 << 16) - 3]); 8];
    assert_eq!(flaw(&file.changed(full)), None);
}

#[test]
fn there_are_from_1_to_256_slots() {
    let (file, _) = symmetric_file();
    for (count, allowed) in [(0, false), (1, true), (256, true), (257, false), (100_000, false)] {
        let file = file.changed(|file| file.slots.resize(count, (UNKNOWN, Vec::new())));
        assert_eq!(
            flaw(&file),
            (!allowed).then_some(Error::Header(HeaderError::SlotCount)),
            "{count}"
        );
    }
}

#[test]
fn slots_fill_their_length_exactly() {
    let (file, _) = symmetric_file();
    for stray in [&[UNKNOWN][..], &[UNKNOWN, 0], &[UNKNOWN, 0, 1], &[UNKNOWN, 0xff, 0xff, 0]] {
        let file = file.changed(|file| file.stray_bytes = stray.to_vec());
        assert_eq!(flaw(&file), Some(Error::Header(HeaderError::SlotLength)), "{stray:?}");
    }
}

#[test]
fn a_known_slot_has_one_length() {
    let (file, _) = symmetric_file();
    for (kind, right) in [(PASSPHRASE, 118), (SYMMETRIC, 96), (X25519, 128), (POST_QUANTUM, 1216)] {
        for len in 0..1300 {
            let file = file.changed(|file| file.slots.push((kind, vec![1; len])));
            assert_eq!(
                flaw(&file),
                (len != right).then_some(Error::Header(HeaderError::SlotLength)),
                "{kind}"
            );
        }
    }
}

#[test]
fn a_second_passphrase_slot_is_damage() {
    let (file, _) = passphrase_file();
    let file = file.changed(|file| file.slots.extend_from_within(..));
    assert_eq!(flaw(&file), Some(Error::Header(HeaderError::SecondPassphrase)));
}

#[test]
fn an_impossible_argon2_cost_is_damage_and_the_least_possible_runs() {
    let (file, keyring) = passphrase_file();
    for (memory, passes, lanes) in [(32, 0, 4), (32, 1, 0), (31, 1, 4), (0, 1, 1), (2039, 1, 255)] {
        let file = file.changed(|file| set_cost(file, memory, passes, lanes));
        assert_eq!(flaw(&file), Some(Error::Header(HeaderError::Cost)));
    }
    for (memory, passes, lanes) in [(8, 1, 1), (9, 255, 1), (2040, 1, 255)] {
        let file = file.changed(|file| set_cost(file, memory, passes, lanes));
        assert!(matches!(open(&file, &keyring), Err(Error::WrongSecret)));
    }
}

#[test]
fn a_cost_over_the_limit_is_refused_before_its_memory_is_asked_for() {
    let (file, keyring) = passphrase_file();
    for (memory, passes) in [(u32::MAX, 255), (u32::MAX, 1), ((2 << 20) + 1, 1), (1 << 20, 17)] {
        let file = file.changed(|file| set_cost(file, memory, passes, 4));
        let result = with_allocation_limit(SMALL, || open(&file, &keyring));
        assert!(matches!(result, Err(Error::OverKdfLimit { .. })), "{result:?}");
    }
}

#[test]
fn the_limit_allows_its_own_memory_for_eight_passes() {
    let (file, keyring) = passphrase_file();
    let keyring = Keyring { kdf_limit: Size(64 << 10), ..keyring };
    for (memory, passes, allowed) in [(64, 8, true), (32, 16, true), (65, 1, false), (64, 9, false)]
    {
        match open(&file.changed(|file| set_cost(file, memory, passes, 4)), &keyring) {
            Err(Error::WrongSecret) if allowed => {}
            Err(Error::OverKdfLimit { .. }) if !allowed => {}
            other => panic!("{memory} KiB, {passes} passes: {other:?}"),
        }
    }
}

#[test]
fn a_flipped_bit_in_the_cost_orders_no_work() {
    let (file, keyring) = passphrase_file();
    let mut file = file.changed(|_| ());
    // This flip adds 1 GiB to the Argon2 memory, which the limit would allow.
    file[19] ^= 0x10;
    let result = with_allocation_limit(SMALL, || open(&file, &keyring));
    assert_eq!(damage(result), Error::Header(HeaderError::Checksum));
}

#[test]
fn salvage_passes_over_any_damage_that_leaves_one_slot_whole() {
    let keys = [(); 2].map(|()| new_key(KeyKind::Symmetric));
    let sealed = Sealed::for_recipients(&keys.each_ref().map(|key| key.0.recipient()), 9);
    let file = sealed.file();
    let salvage = |file: &[u8]| {
        let header = Header::read(&mut Sequential(file), Strictness::Salvage)?;
        header.unlock(&keyring(&keys[1]), Backend::best())
    };
    let flipped = |position: usize| {
        let mut file = file.clone();
        file[position] ^= 4;
        file
    };
    let other_slot = 18..114;
    let own_slot = 117..213;
    let mac_and_checksum = 213..261;
    for position in other_slot.chain(mac_and_checksum) {
        let unlocked = salvage(&flipped(position)).unwrap();
        assert_eq!(unlocked.tolerated_damage, Some(Error::Header(HeaderError::Checksum)));
        let mut opened = Vec::new();
        run_serial(&decrypt_all(&unlocked.payload), &mut &sealed.frames[..], &mut opened).unwrap();
        assert_eq!(opened, sealed.plaintext);
    }
    for position in own_slot {
        assert_eq!(damage(salvage(&flipped(position))), Error::Header(HeaderError::Checksum));
    }
    let wrong_mac = Forgery::of(&file).changed(|file| file.renew_mac([0; 32]));
    assert_eq!(
        salvage(&wrong_mac).unwrap().tolerated_damage,
        Some(Error::Header(HeaderError::Mac))
    );
    assert_eq!(
        salvage(&flipped(8)).unwrap().tolerated_damage,
        Some(Error::Header(HeaderError::Version))
    );
    assert_eq!(salvage(&file).unwrap().tolerated_damage, None);
}
