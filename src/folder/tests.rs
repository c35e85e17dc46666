//! The decisions about folders that need no files.

use std::path::Path;

use super::pack::stored_name;
use super::{Excludes, InputKind, is_clutter};

#[test]
fn patterns_match_as_in_git_and_an_encrypted_file_goes_by_its_plain_name() {
    use InputKind::{Ciphertext, Plaintext};
    for (patterns, path, kind, expected) in [
        ("*.log", "a/b.log", Plaintext, true),
        ("/b.log", "a/b.log", Plaintext, false),
        ("a/./b", "a/b", Plaintext, true),
        ("*.log !keep.log", "keep.log", Plaintext, false),
        ("cache/", "cache", Plaintext, false),
        ("cache/", "cache/file", Plaintext, true),
        ("{a,b}", "a", Plaintext, false),
        ("[[:digit:]]x", "7x", Plaintext, true),
        ("caf\u{e9}", "cafe\u{301}", Plaintext, true),
        ("*.log", "b.log.aegis", Ciphertext, true),
        ("*.log", "b.log.aegis", Plaintext, false),
    ] {
        let lines: Vec<String> = patterns.split(' ').map(String::from).collect();
        let excludes = Excludes::new(&lines, false).unwrap();
        let is_excluded =
            excludes.matches_path_or_ancestor(path.as_ref(), false, kind, Path::new(""));
        assert_eq!(is_excluded, expected, "{patterns} on {path}");
    }
}

#[test]
fn a_stored_name_cannot_lead_out_of_its_directory() {
    for (path, stored) in
        [("/a/b", "a/b"), ("./a/", "a"), ("a/../b/c", "b/c"), ("..", "."), ("/", ".")]
    {
        assert_eq!(stored_name(path.as_ref()), stored.as_bytes(), "{path}");
    }
}

#[test]
fn clutter_is_known_in_any_case() {
    for (name, expected) in
        [(".DS_Store", true), ("._photo", true), (".Trash-1000", true), (".profile", false)]
    {
        assert_eq!(is_clutter(name.as_ref()), expected, "{name}");
    }
}
