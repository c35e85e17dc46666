//! Run under valgrind by `.ci/constant-time`, which judges the outcome.

#![allow(unsafe_code)]

use std::hint::black_box;

use crate::cipher::{Aead, Backend, BackendKind, Cipher, Message, TagLen};

const RUNNING_ON_VALGRIND: usize = 0x1001;
const MAKE_MEM_UNDEFINED: usize = 0x4d43_0001;
const MAKE_MEM_DEFINED: usize = 0x4d43_0002;

fn client_request(request: usize, address: usize, len: usize) -> usize {
    let arguments = [request, address, len, 0, 0, 0];
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns, so a CPU changes only its flags. Valgrind
    // knows the sequence, reads `arguments` and answers in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") answer,
        );
    }
    answer
}

fn mark<T: ?Sized>(request: usize, value: &mut T) {
    let len = size_of_val(value);
    client_request(request, std::ptr::from_mut(value).expose_provenance(), len);
}

fn keyed(cipher: Cipher, backend: Backend, tag_len: TagLen) -> Aead {
    let mut key = vec![7; cipher.key_len()];
    mark(MAKE_MEM_UNDEFINED, &mut key[..]);
    Aead::new(cipher, backend, &key, tag_len)
}

/// Seals and opens one batch, with the first message forged if there are several.
fn seal_and_open(aead: &Aead, count: usize, len: usize) {
    let mut secret = vec![1; len];
    mark(MAKE_MEM_UNDEFINED, &mut secret[..]);
    let mut buffers = vec![secret.clone(); count];
    let mut messages: Vec<_> = buffers.iter_mut().map(|data| Message::new([2; 32], data)).collect();
    for message in &mut messages {
        message.associated_data = &secret;
        // A file's nonces are derived from its key.
        mark(MAKE_MEM_UNDEFINED, &mut message.nonce);
    }
    aead.seal(&mut messages);
    messages[0].tag[0] ^= u8::from(count > 1);
    aead.open(&mut messages);
    for (index, message) in messages.iter_mut().enumerate() {
        mark(MAKE_MEM_DEFINED, message);
        assert_eq!(message.is_authentic(), count == 1 || index > 0);
    }
}

#[test]
#[ignore = "needs valgrind: run .ci/constant-time"]
fn ciphers() {
    assert_ne!(client_request(RUNNING_ON_VALGRIND, 0, 0), 0, "not under valgrind");
    let mut opened = 0;
    for kind in [BackendKind::Portable, BackendKind::AesNi] {
        let backend = Backend::detect(kind).expect("this check needs AES-NI");
        for cipher in Cipher::ALL {
            for &tag_len in super::tag_lens(cipher) {
                let aead = keyed(cipher, backend, tag_len);
                for len in [0, 1, 15, 16, 33, 127, 128, 129, 4096, 9001] {
                    for count in [1, 5] {
                        seal_and_open(&aead, count, len);
                        opened += count;
                    }
                    if cipher.has_mac() {
                        let mut data = vec![3; len];
                        mark(MAKE_MEM_UNDEFINED, &mut data[..]);
                        black_box(aead.mac([2; 32], &data));
                    }
                }
            }
        }
    }
    println!("messages opened: {opened}");
}

/// The index is a tag, so this also shows that memcheck follows the key through the cipher.
#[test]
#[ignore = "needs valgrind: run .ci/constant-time"]
fn planted_table_look_up() {
    assert_ne!(client_request(RUNNING_ON_VALGRIND, 0, 0), 0, "not under valgrind");
    let tag = keyed(Cipher::Aegis256, Backend::PORTABLE, TagLen::Long).mac([0; 32], &[]);
    black_box(black_box(&[0_u8; 256])[usize::from(tag[0])]);
}
