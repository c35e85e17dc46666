//! Who can open a file, and what one of them can do to the others.

use super::forge::{Forgery, SYMMETRIC, UNKNOWN};
use crate::cipher::Backend;
use crate::error::{Error, HeaderError, RecipientsError};
use crate::keys::{Keyring, Passphrase, Recipients};
use crate::size::Size;
use crate::stream::Transform;
use crate::testing::fixtures::{
    CHUNK, EDGE_LENS, FRAME, KeyKind, Sealed, bad_frames, cheap_recipient, cut_at, damage, keyring,
    new_header, new_key, open, passphrase_keyring, run_serial, try_open,
};

const PAIR_KINDS: [KeyKind; 2] = [KeyKind::X25519, KeyKind::PostQuantum];

fn passphrase() -> Passphrase {
    Passphrase::parse("open sesame").unwrap()
}

#[track_caller]
fn assert_wrong_secret(file: &[u8], keyring: &Keyring) {
    let result = open(file, keyring);
    assert!(matches!(result, Err(Error::WrongSecret)), "{result:?}");
}

#[test]
fn any_one_secret_opens_a_file_and_no_other_does() {
    for pair in PAIR_KINDS {
        let keys = [pair, KeyKind::Symmetric, pair, KeyKind::Symmetric].map(new_key);
        let mut recipients: Vec<_> = keys.iter().map(|key| key.0.recipient()).collect();
        recipients.push(cheap_recipient(&passphrase()));
        let sealed = Sealed::for_recipients(&recipients, 9);
        for keyring in keys.iter().map(keyring).chain([passphrase_keyring(&passphrase())]) {
            assert_eq!(open(&sealed.file(), &keyring).unwrap(), sealed.plaintext);
        }
        let strangers = Keyring {
            keys: vec![new_key(pair), new_key(KeyKind::Symmetric)],
            ..passphrase_keyring(&Passphrase::parse("open barley").unwrap())
        };
        assert_wrong_secret(&sealed.file(), &strangers);
    }
}

#[test]
fn symmetric_keys_are_tried_first_and_a_costly_passphrase_blocks_no_key() {
    let [pair, symmetric] = [KeyKind::X25519, KeyKind::Symmetric].map(new_key);
    let recipients = [cheap_recipient(&passphrase()), pair.0.recipient(), symmetric.0.recipient()];
    let header = Sealed::for_recipients(&recipients, 0).header;
    let opened_by = |keys| {
        let keyring = Keyring {
            keys,
            passphrase: Some(passphrase()),
            kdf_limit: Size(1),
            ..Keyring::default()
        };
        header.unlock(&keyring, Backend::best()).map(|unlocked| unlocked.opened_by.name)
    };
    assert_eq!(opened_by(vec![pair.clone(), symmetric]).unwrap(), "symmetric");
    assert_eq!(opened_by(vec![pair]).unwrap(), "x25519");
    assert!(matches!(opened_by(Vec::new()), Err(Error::OverKdfLimit { .. })));
}

#[test]
fn an_unknown_slot_of_any_length_is_skipped() {
    let key = new_key(KeyKind::Symmetric);
    let sealed = Sealed::for_recipients(&[key.0.recipient()], 9);
    let file = Forgery::of(&sealed.file());
    let file_key = file.file_key(0, &key);
    for len in [0, 1, 96, 65_535] {
        let from_the_future = file.changed(|file| {
            file.slots.insert(0, (UNKNOWN, vec![7; len]));
            file.wrap(1, &key, file_key);
            file.renew_mac(file_key);
        });
        assert_eq!(open(&from_the_future, &keyring(&key)).unwrap(), sealed.plaintext);
    }
}

#[test]
fn a_holder_cannot_strip_add_or_disguise_a_slot_and_keep_the_others_working() {
    let [forger, symmetric, pair] =
        [KeyKind::Symmetric, KeyKind::Symmetric, KeyKind::X25519].map(new_key);
    for (victim, victims_keyring) in [
        (cheap_recipient(&passphrase()), passphrase_keyring(&passphrase())),
        (symmetric.0.recipient(), keyring(&symmetric)),
        (pair.0.recipient(), keyring(&pair)),
    ] {
        let sealed = Sealed::for_recipients(&[forger.0.recipient(), victim], 9);
        let file = Forgery::of(&sealed.file());
        let file_key = file.file_key(0, &forger);
        let forged = |change: fn(&mut Forgery)| {
            file.changed(|file| {
                change(file);
                file.renew_mac(file_key);
            })
        };
        // The forger can compute a valid MAC. Only a change to the slots' types is beyond the
        // forger's reach.
        let same_types = forged(|file| file.slots[0].1.fill(0));
        assert_eq!(open(&same_types, &victims_keyring).unwrap(), sealed.plaintext);

        assert_wrong_secret(&forged(|file| drop(file.slots.remove(0))), &victims_keyring);
        assert_wrong_secret(&forged(|file| file.slots[0].0 = UNKNOWN), &victims_keyring);
        let added = forged(|file| file.slots.push((SYMMETRIC, vec![0; 96])));
        assert_wrong_secret(&added, &victims_keyring);
    }
}

#[test]
fn a_slot_with_another_file_key_fails_the_mac_and_ends_the_search() {
    let keys = [(); 2].map(|()| new_key(KeyKind::Symmetric));
    let sealed = Sealed::for_recipients(&keys.each_ref().map(|key| key.0.recipient()), 9);
    let file = Forgery::of(&sealed.file());
    let file_key = file.file_key(1, &keys[1]);
    let two_faced = file.changed(|file| {
        file.wrap(0, &keys[0], [9; 32]);
        file.renew_mac(file_key);
    });
    assert_eq!(open(&two_faced, &keyring(&keys[1])).unwrap(), sealed.plaintext);
    let both = Keyring { keys: keys.to_vec(), ..Keyring::default() };
    assert_eq!(damage(open(&two_faced, &both)), Error::Header(HeaderError::Mac));
}

#[test]
fn every_file_has_its_own_key_and_every_slot_its_own_salt() {
    let keys = [(); 2].map(|()| new_key(KeyKind::Symmetric));
    let recipients = keys.each_ref().map(|key| key.0.recipient());
    let files = [(); 2].map(|()| Forgery::of(&Sealed::for_recipients(&recipients, 0).file()));
    assert_ne!(files[0].file_key(0, &keys[0]), files[1].file_key(0, &keys[0]));
    let slots = files.iter().flat_map(|file| &file.slots);
    let salts: std::collections::HashSet<_> = slots.map(|(_, body)| &body[..32]).collect();
    assert_eq!(salts.len(), 4);
}

#[test]
fn after_a_rekey_the_old_secret_and_header_are_worthless() {
    for len in EDGE_LENS {
        let (old, old_keyring) = Sealed::with_new_key(len);
        let key = new_key(KeyKind::Symmetric);
        let (header, new) = new_header(&[key.0.recipient()], old.header.layout);
        let mut frames = Vec::new();
        let transform = Transform::Rekey { old: &old.payload, new: &new };
        run_serial(&transform, &mut &old.frames[..], &mut frames).unwrap();

        let rekeyed = [header.bytes(), &frames[..]].concat();
        assert_eq!(open(&rekeyed, &keyring(&key)).unwrap(), old.plaintext);
        assert_wrong_secret(&rekeyed, &old_keyring);
        let (released, result) = try_open(&old.with_frames(&frames)[..], &old_keyring);
        assert_eq!(released, b"");
        damage(result);
    }
}

#[test]
fn a_rekey_does_not_launder_damage() {
    let (old, _) = Sealed::with_new_key(2 * CHUNK + 9);
    let (new, _) = Sealed::with_new_key(2 * CHUNK + 9);
    let mut flipped = old.frames.clone();
    flipped[FRAME] ^= 1;
    let cuts = [2 * FRAME, 2 * FRAME + 40].map(|len| (&old.frames[..len], cut_at(len)));
    for (mut frames, expected) in cuts.into_iter().chain([(&flipped[..], bad_frames(1, 1))]) {
        let mut written = Vec::new();
        let transform = Transform::Rekey { old: &old.payload, new: &new.payload };
        assert_eq!(damage(run_serial(&transform, &mut frames, &mut written)), expected);
        assert!(new.frames[..2 * FRAME].starts_with(&written));
    }
}

#[test]
fn a_set_of_recipients_is_one_that_a_header_can_hold() {
    let [x25519, post_quantum] = PAIR_KINDS.map(new_key);
    let symmetric = new_key(KeyKind::Symmetric);
    let mut set = Recipients::default();
    for key in [&x25519, &symmetric, &x25519, &symmetric] {
        set.add(key.0.recipient()).unwrap();
    }
    assert_eq!(set.as_slice().len(), 2);
    assert_eq!(
        set.add(post_quantum.0.recipient()),
        Err(Error::Recipients(RecipientsError::MixedKeys))
    );
    set.add(cheap_recipient(&passphrase())).unwrap();
    assert_eq!(
        set.add(cheap_recipient(&passphrase())),
        Err(Error::Recipients(RecipientsError::SecondPassphrase))
    );

    let more: Vec<_> = (3..256).map(|_| new_key(KeyKind::Symmetric)).collect();
    more.iter().for_each(|key| set.add(key.0.recipient()).unwrap());
    assert_eq!(
        set.add(new_key(KeyKind::Symmetric).0.recipient()),
        Err(Error::Recipients(RecipientsError::TooMany))
    );
    let sealed = Sealed::for_recipients(set.as_slice(), 9);
    assert_eq!(open(&sealed.file(), &keyring(more.last().unwrap())).unwrap(), sealed.plaintext);
}
