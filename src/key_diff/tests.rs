use super::diff::Presence::{self, Absent, Present, Unknown};
use super::diff::{Evidence, KeyDiff, SignerDiff};
use crate::keys::{PASSPHRASE, SYMMETRIC, X25519_PAIR};

/// The numbers of keys kept, added, lost and unknown, for a file with `slots` public keys.
fn counts(slots: usize, wanted: &[Presence], marked: usize, opened: usize) -> [usize; 4] {
    let evidence = Evidence {
        slots: vec![Some(&X25519_PAIR); slots],
        wanted: wanted.iter().map(|presence| (&X25519_PAIR, *presence)).collect(),
        marked_for_others: vec![&X25519_PAIR; marked],
        opened_by_others: vec![&X25519_PAIR; opened],
        signer: SignerDiff::Same,
    };
    let diff = KeyDiff::from_evidence(&evidence);
    [diff.kept, diff.added, diff.lost, diff.unknown].map(|slots| slots.total())
}

#[test]
fn a_key_is_unknown_only_while_a_slot_could_be_its_own() {
    assert_eq!(counts(2, &[Present, Present], 0, 0), [2, 0, 0, 0]);
    assert_eq!(counts(2, &[Present, Unknown], 0, 0), [1, 0, 0, 1]);
    assert_eq!(counts(2, &[Present, Unknown, Unknown], 0, 0), [1, 1, 0, 1]);
    assert_eq!(counts(2, &[Present, Absent], 0, 0), [1, 1, 1, 0]);
    assert_eq!(counts(2, &[Unknown], 0, 0), [0, 0, 1, 1]);
    assert_eq!(counts(2, &[Present, Unknown], 1, 0), [1, 1, 1, 0]);
    assert_eq!(counts(2, &[Unknown, Unknown], 0, 1), [0, 1, 1, 1]);
    assert_eq!(counts(2, &[Unknown, Unknown], 1, 1), [0, 1, 1, 1]);
}

#[test]
fn a_key_never_stands_for_a_slot_of_another_type() {
    let evidence = Evidence {
        slots: vec![Some(&PASSPHRASE), None],
        wanted: vec![(&SYMMETRIC, Unknown)],
        ..Evidence::default()
    };
    let diff = KeyDiff::from_evidence(&evidence);
    assert_eq!(diff.lost.to_string(), "1 passphrase, 1 unknown secret");
    assert_eq!(diff.added.to_string(), "1 symmetric key");
}
