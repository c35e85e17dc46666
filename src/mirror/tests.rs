//! The decisions of a mirror that need no files.

use std::time::{Duration, UNIX_EPOCH};

use super::output_spec::{has_changed_since, has_same_keys};
use super::plan::is_other_spelling;
use crate::key_diff::{KeyDiff, SignerDiff};
use crate::keys::{PASSPHRASE, SYMMETRIC};
use crate::os::{FileKind, Stat};

fn file(modified: Duration, changed: i64) -> Stat {
    Stat {
        kind: FileKind::Regular,
        id: None,
        len: 1,
        links: 1,
        mode: 0o644,
        modified: Some(UNIX_EPOCH + modified),
        changed: (changed, 0),
    }
}

#[test]
fn change_times_show_an_edit_that_kept_the_modification_time() {
    let round = Duration::from_secs(100);
    let exact = Duration::new(100, 5);
    for (case, modified, input_changed, renamed_at, output_changed, expected) in [
        ("untouched", exact, 200, None, 300, false),
        ("edited after the output was written", exact, 400, None, 300, true),
        ("the mirror has no change times", exact, 400, None, 100, false),
        ("a folder with fixed times was renamed", round, 200, Some((400, 0)), 300, true),
        ("that rename came before the output", round, 200, Some((250, 0)), 300, false),
        ("an exact time identifies the file", exact, 200, Some((400, 0)), 300, false),
    ] {
        let input = file(modified, input_changed);
        let output = file(modified, output_changed);
        assert_eq!(has_changed_since(&input, renamed_at, &output), expected, "{case}");
    }
}

#[test]
fn only_an_untried_passphrase_may_be_unknown_in_a_current_output() {
    let diff_with = |change: fn(&mut KeyDiff)| {
        let mut diff = KeyDiff {
            kept: Default::default(),
            added: Default::default(),
            lost: Default::default(),
            unknown: Default::default(),
            signer: SignerDiff::Same,
        };
        change(&mut diff);
        diff
    };
    assert!(has_same_keys(&diff_with(|diff| diff.kept.add(&SYMMETRIC, 1))));
    assert!(has_same_keys(&diff_with(|diff| diff.unknown.add(&PASSPHRASE, 1))));
    assert!(!has_same_keys(&diff_with(|diff| diff.unknown.add(&SYMMETRIC, 1))));
    assert!(!has_same_keys(&diff_with(|diff| diff.added.add(&SYMMETRIC, 1))));
    assert!(!has_same_keys(&diff_with(|diff| diff.lost.add(&PASSPHRASE, 1))));
    assert!(!has_same_keys(&diff_with(|diff| diff.signer = SignerDiff::Lost)));
}

#[test]
fn names_are_respelled_only_if_they_differ_in_case_or_accent_form() {
    for (name, other, expected) in
        [("a", "A", true), ("é", "e\u{301}", true), ("a", "a", false), ("a", "b", false)]
    {
        assert_eq!(is_other_spelling(name.as_ref(), other.as_ref()), expected, "{name} {other}");
    }
}
