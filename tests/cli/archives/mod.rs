//! `pack`, `list` and `unpack`.

mod commands;
mod description;
mod histories;
pub mod hostile;
mod other_tars;
mod packing;
mod rights;
mod salvage;
mod unpacking;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub use self::description::describe;
use crate::sandbox::Sandbox;

/// Without these powers, root is held to modes like anyone else.
pub const AS_A_USER: &str = "setpriv --bounding-set=-dac_override,-dac_read_search,-fowner";

pub fn seeded(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

/// Bytes that zstd stores as they are.
pub fn noise(seed: u8, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    seeded(seed).fill_bytes(&mut bytes);
    bytes
}

/// With a small folder `t`, and its archive `a`.
fn with_archive() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t/notes.txt", "notes\n");
    sandbox.write("t/sub/run", "#!/bin/sh\n");
    let script =
        "chmod 750 t/sub/run; ln -s notes.txt t/link; ln t/notes.txt t/sub/twin; mkdir t/empty";
    sandbox.sh(&format!("umask 022; {script}; aegis-enc pack -k k -o a t")).ok().silently();
    sandbox
}

/// The tar inside the archive `a`.
fn plain_tar(sandbox: &Sandbox) -> Vec<u8> {
    let compressed: Vec<u8> = sandbox.run("decrypt -k k -c a").ok().output.stdout;
    zstd::decode_all(&compressed[..]).unwrap()
}

/// Whether the tar that `script` calls is installed. If not, says that the test is skipped.
fn has_its_tar(sandbox: &Sandbox, script: &str) -> bool {
    !script.contains("bsdtar") || sandbox.can("type bsdtar")
}

#[track_caller]
pub fn assert_same(one: &str, other: &str, what: &str) {
    let difference = one.lines().zip(other.lines()).find(|(one, other)| one != other);
    assert!(one == other, "{what}: {difference:?}");
}
