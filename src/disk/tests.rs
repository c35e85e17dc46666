//! The decisions about names and text that need no files.

use std::ffi::OsStr;

use super::case_folding::{are_equal_by_letter, fold, respell};
use super::text_guard::TextGuard;
use super::{is_own_temporary_name, is_temporary};

#[test]
fn names_fold_alike_if_any_file_system_could_merge_them() {
    for (one, other, may_merge, merges_by_letter) in [
        ("readme", "README", true, true),
        ("caf\u{e9}", "CAFE\u{301}", true, true),
        ("Ma\u{df}e", "Masse", true, false),
        ("cafe", "caf\u{e9}", false, false),
    ] {
        assert_eq!(fold(one.as_ref()) == fold(other.as_ref()), may_merge, "{one}");
        assert_eq!(are_equal_by_letter(one.as_ref(), other.as_ref()), merges_by_letter, "{one}");
    }
}

#[test]
fn a_name_is_respelled_by_an_ascii_letter_if_it_has_one() {
    assert_eq!(respell("\u{e9}b1".as_ref()).as_deref(), Some("\u{e9}B1"));
    assert_eq!(respell("\u{e9}".as_ref()).as_deref(), Some("\u{c9}"));
    assert_eq!(respell("123".as_ref()), None);
}

#[test]
fn only_an_exact_temporary_name_is_known_to_be_ours() {
    for (name, temporary, ours) in [
        (".aegis-tmp-42-0123456789ab", true, true),
        (".aegis-tmp-42-notes", true, false),
        ("aegis-tmp-42-0123456789ab", false, false),
    ] {
        assert_eq!(is_temporary(OsStr::new(name)), temporary, "{name}");
        assert_eq!(is_own_temporary_name(OsStr::new(name)), ours, "{name}");
    }
}

#[test]
fn text_passes_the_guard_wherever_it_is_cut_and_escapes_do_not() {
    let passes = |bytes: &[u8], cut: usize| {
        let mut guard = TextGuard::default();
        guard.admits(&bytes[..cut]) && guard.admits(&bytes[cut..])
    };
    for (bytes, is_text) in [
        ("a\u{20ac}\t\r\n".as_bytes(), true),
        (b"a\x1b[2J", false),
        ("a\u{9b}".as_bytes(), false),
        (b"a\xe2\x28", false),
    ] {
        for cut in 0..=bytes.len() {
            assert_eq!(passes(bytes, cut), is_text, "{bytes:?} cut at {cut}");
        }
    }
}
