//! Armor: a whole file as Base64 between two marker lines, streamed in constant memory.

mod decode;
mod encode;
mod parse;

pub(super) use decode::ArmorDecoder;
pub(super) use encode::ArmorEncoder;

const BEGIN: &[u8] = b"-----BEGIN AEGIS ENCRYPTED FILE-----";
const END: &[u8] = b"-----END AEGIS ENCRYPTED FILE-----";
