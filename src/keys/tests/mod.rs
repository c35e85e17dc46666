//! Keys and passphrases, as people type, save and confuse them.

mod key_file;
mod key_text;
mod pairs;
mod passphrase;
mod ssh;
mod stanzas;

use crate::testing::fixtures::{KeyKind, sample};

/// The samples' secret keys, without a line ending.
fn secret_texts() -> [(KeyKind, String); 3] {
    let text = |name| String::from_utf8(sample(name)).unwrap().trim().to_owned();
    [
        (KeyKind::Symmetric, text("symmetric.key")),
        (KeyKind::X25519, text("x25519.key")),
        (KeyKind::PostQuantum, text("pq.key")),
    ]
}

/// The output of `age-keygen -y` for the two key pairs.
fn public_texts() -> [&'static str; 2] {
    [
        include_str!("../../../tests/public-keys/x25519.txt").trim(),
        include_str!("../../../tests/public-keys/pq.txt").trim(),
    ]
}
