//! Armor: a whole file as Base64 between two marker lines, streamed in constant memory.

mod decode;
mod encode;
mod parse;
#[cfg(test)]
mod tests;

pub(super) use decode::ArmorDecoder;
pub(super) use encode::ArmorEncoder;

pub(crate) const BEGIN: &[u8] = b"-----BEGIN AEGIS ENCRYPTED FILE-----";
pub(crate) const END: &[u8] = b"-----END AEGIS ENCRYPTED FILE-----";
const LINE_LEN: usize = 64;
/// Armor holds only ciphertext, so its Base64 need not run in constant time, unlike the Base64 of
/// keys.
const BASE64: base64_simd::Base64 = base64_simd::STANDARD;
