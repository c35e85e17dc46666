//! The ciphers against published answers, a reference model and libaegis.

mod agreement;
#[cfg(target_arch = "x86_64")]
mod constant_time;
mod libaegis;
mod model;
mod published;

use std::io::{self, Write};

use crate::cipher::{Aead, Backend, BackendKind, Cipher, Message, TagLen, padded};

/// One message, with all that sealing it takes.
#[derive(Clone, Debug)]
struct Case {
    cipher: Cipher,
    tag_len: TagLen,
    key: Vec<u8>,
    nonce: Vec<u8>,
    associated_data: Vec<u8>,
    plaintext: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Sealed {
    ciphertext: Vec<u8>,
    tag: Vec<u8>,
}

pub fn tag_lens(cipher: Cipher) -> &'static [TagLen] {
    if cipher == Cipher::Aegis128 { &[TagLen::Short] } else { &[TagLen::Short, TagLen::Long] }
}

/// Seals `cases`, which share a key, as one batch on every back end, and opens them again.
fn assert_product_gives(cases: &[Case], expected: &[Sealed]) {
    let Case { cipher, tag_len, ref key, .. } = cases[0];
    let lens: Vec<_> = cases.iter().map(|c| (c.associated_data.len(), c.plaintext.len())).collect();
    for backend in Backend::available() {
        let context = format!("{cipher} on {backend}, {tag_len:?} tag, lengths {lens:?}");
        let aead = Aead::new(cipher, backend, key, tag_len);
        let mut buffers: Vec<_> = cases.iter().map(|case| case.plaintext.clone()).collect();
        let mut messages = Vec::new();
        for (case, data) in cases.iter().zip(&mut buffers) {
            let mut message = Message::new(padded(&case.nonce), data);
            message.associated_data = &case.associated_data;
            messages.push(message);
        }
        aead.seal(&mut messages);
        for (message, expected) in messages.iter().zip(expected) {
            assert!(*message.data == *expected.ciphertext, "ciphertext of {context}");
            assert_eq!(message.tag, padded(&expected.tag), "tag of {context}");
        }
        aead.open(&mut messages);
        for (message, case) in messages.iter().zip(cases) {
            assert!(
                message.is_authentic() && *message.data == *case.plaintext,
                "opening {context}"
            );
        }
    }
}

#[test]
fn back_ends_that_this_cpu_lacks_are_reported() {
    /// These CPU features are all that CI may skip.
    const MAY_BE_LACKING: [&str; 4] = ["aesni", "vaes256", "vaes512", "armv8"];
    for kind in BackendKind::ALL {
        match Backend::detect(kind) {
            Some(backend) => assert_eq!(backend.kind(), kind),
            // The test harness would swallow `eprintln!`, so the note is written directly.
            None if MAY_BE_LACKING.contains(&kind.name()) => {
                writeln!(io::stderr(), "skipped: this CPU lacks {}", kind.name()).unwrap();
            }
            None => panic!("the back end {} needs no CPU feature", kind.name()),
        }
    }
    assert_eq!(Backend::available().last().map(Backend::kind), Some(BackendKind::Portable));
    #[cfg(target_arch = "x86_64")]
    let (kind, has_aes) = (BackendKind::AesNi, std::arch::is_x86_feature_detected!("aes"));
    #[cfg(target_arch = "aarch64")]
    let (kind, has_aes) = (BackendKind::Armv8, std::arch::is_aarch64_feature_detected!("aes"));
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    assert_eq!(Backend::detect(kind).is_some(), has_aes);
}
