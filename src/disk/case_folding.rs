//! Which names a file system may take for the same.

use std::ffi::OsStr;

use unicode_normalization::UnicodeNormalization;

/// The form that two names share if any file system takes them for one name.
///
/// ext4 and APFS fold case fully, so that "ß" equals "ss". Other file systems keep such names
/// apart, so equal forms only show that two names may be the same.
pub(crate) fn fold(name: &OsStr) -> String {
    let mut folded = String::with_capacity(name.len());
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        if chunk.valid().is_ascii() {
            folded.extend(chunk.valid().chars().map(|letter| letter.to_ascii_uppercase()));
        } else {
            // The capital "ẞ" becomes "SS" only by way of its lower case.
            let lower = chunk.valid().nfd().flat_map(char::to_lowercase);
            folded.extend(lower.flat_map(char::to_uppercase).nfc());
        }
        // No name holds a zero, so names in a legacy encoding stay apart from all others.
        folded.extend(chunk.invalid().iter().flat_map(|byte| ['\0', char::from(*byte)]));
    }
    folded
}

/// Changes a letter's case, unless its other case has several letters.
fn map_one<I: ExactSizeIterator<Item = char>>(letter: char, map: fn(char) -> I) -> char {
    let mut mapped = map(letter);
    if mapped.len() == 1 { mapped.next().unwrap_or(letter) } else { letter }
}

/// Whether two names are equal where case is folded letter by letter, as on NTFS and exFAT.
pub(super) fn are_equal_by_letter(one: &OsStr, other: &OsStr) -> bool {
    let upper = |name: &OsStr| -> String {
        name.to_string_lossy().nfc().map(|letter| map_one(letter, char::to_uppercase)).collect()
    };
    upper(one) == upper(other)
}

/// The name with one letter in the other case. ASCII goes first, since everyone agrees on it.
pub(super) fn respell(name: &OsStr) -> Option<String> {
    let name = name.to_str()?;
    let other = |letter: char| {
        if letter.is_lowercase() {
            map_one(letter, char::to_uppercase)
        } else {
            map_one(letter, char::to_lowercase)
        }
    };
    let letter = name.chars().filter(|letter| other(*letter) != *letter).min()?;
    Some(name.replace(letter, other(letter).encode_utf8(&mut [0; 4])))
}
