//! `pack`, `list` and `unpack`.

mod commands;
mod histories;
pub mod hostile;
mod other_tars;
mod packing;
mod rights;
mod salvage;
mod unpacking;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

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

/// All that an archive keeps of the tree at `path`, as text. `time` is a format of `find`'s.
pub fn describe(sandbox: &Sandbox, path: &str, time: &str) -> String {
    let script = format!(
        "cd {path}; each() {{ find . \"$@\" -print0 | sort -z; }}
        find . -printf '%p %y %m %U:%G {time} %l\\0' | sort -z
        each -type f | xargs -0r stat -c '%n %h %s'
        each -type f | xargs -0r cksum
        each ! -type l | xargs -0 getfattr -d -e hex"
    );
    sandbox
        .sh(&script)
        .ok()
        .output
        .stdout
        .escape_ascii()
        .to_string()
        .replace("\\x00", "\n")
        .replace("\\n", "\n")
}

#[track_caller]
pub fn assert_same(one: &str, other: &str, what: &str) {
    let difference = one.lines().zip(other.lines()).find(|(one, other)| one != other);
    assert!(one == other, "{what}: {difference:?}");
}
