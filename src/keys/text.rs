//! Decoding text files in the encodings that editors and shells write.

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

/// Decodes a file of keys. Keys are ASCII, so a comment in an old code page may be garbled freely.
/// Returns `None` for binary data, such as a raw key.
pub(crate) fn decode_keys(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder.max_utf8_buffer_length(bytes.len())?;
    let mut text = Zeroizing::new(String::with_capacity(capacity));
    let (_, _, is_garbled) = decoder.decode_to_string(bytes, &mut text, true);
    let is_control = |letter: char| letter.is_ascii_control() && !letter.is_ascii_whitespace();
    let is_binary = text.contains('\0') || is_garbled && text.contains(is_control);
    (!is_binary).then_some(text)
}
