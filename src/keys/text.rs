//! Text as people save it.

use encoding_rs::{DecoderResult, UTF_8};
use zeroize::Zeroizing;

/// The most that a key or passphrase file may hold.
pub(crate) const MAX_TEXT_LEN: usize = 1 << 20;

/// Takes UTF-8, or UTF-16 with a byte order mark. `None` for any other encoding.
pub(crate) fn decode(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let mut decoder = UTF_8.new_decoder();
    // The decoder never grows the string, which would leave a copy behind.
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len())?;
    let mut text = Zeroizing::new(String::with_capacity(room));
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    // No key or passphrase holds a zero, so text with one is UTF-32, or UTF-16 with no mark.
    (result == DecoderResult::InputEmpty && !text.contains('\0')).then_some(text)
}

/// Decodes a file of keys, as [`decode`] does. Keys are ASCII, so it does not matter if an old
/// editor has saved the comments in a code page. Such comments are read as Latin-1.
pub(crate) fn decode_keys(bytes: &[u8]) -> Option<Zeroizing<String>> {
    decode(bytes).or_else(|| {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        let mut text = Zeroizing::new(String::with_capacity(2 * bytes.len()));
        let unmarked = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        text.extend(unmarked.iter().copied().map(char::from));
        // Raw bytes can pass for text by chance, but hardly with a word as long as a key.
        let has_long_word =
            bytes.split(|byte| !byte.is_ascii_graphic()).any(|word| word.len() > 40);
        (bytes.iter().all(is_text) && has_long_word).then_some(text)
    })
}
