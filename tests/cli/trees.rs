//! Many files at once.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{CHEAP, Sandbox, pattern};

fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    let names: [&[u8]; 6] =
        [b"empty", b".hidden", b".git/config", b"a b/-c/\xff\n", b"x.tar.gz", b"end."];
    for (number, name) in names.into_iter().enumerate() {
        sandbox.write(OsStr::from_bytes(&[b"tree/", name].concat()), pattern(number * 30_000));
    }
    sandbox.write("tree/large", pattern(5 << 20));
    sandbox.sh("mkdir -p tree/nothing/inside").ok();
    sandbox
}

#[test]
fn a_tree_survives_through_output_directories() {
    let sandbox = with_tree();
    sandbox
        .run("encrypt -k k --recursive tree --output-dir deep/sealed")
        .ok()
        .says("7 files encrypted");
    sandbox.run("verify -q -k k --recursive deep").ok().silently();
    assert_eq!(sandbox.run("inspect --json --recursive deep").ok().stdout().lines().count(), 7);
    sandbox
        .run("rekey -k k --new-key other --recursive deep")
        .ok()
        .says("removed 7 keys")
        .says("7 files rekeyed");
    sandbox.run("decrypt -k other --recursive deep/sealed/tree/ --output-dir back").ok();
    assert!(sandbox.tree("back/tree") == sandbox.tree("tree"));
    assert_eq!(sandbox.mode("back/tree"), 0o700);
}

#[test]
fn a_tree_survives_in_place_under_one_salt() {
    let sandbox = with_tree();
    let original = sandbox.tree("tree");
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} --rm --recursive tree")).ok();
    assert!(!sandbox.has("tree/large"));
    // The passphrase slot's cost and salt.
    let [one, another] =
        ["tree/large.aegis", "tree/empty.aegis"].map(|it| sandbox.read(it)[18..40].to_vec());
    assert_eq!(one, another);
    sandbox.run("decrypt --passphrase-file pw --rm --recursive tree").ok();
    assert!(sandbox.tree("tree") == original);
}

#[test]
fn a_walk_skips_and_counts_what_is_not_its_to_take() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox
        .sh("ln -s f link; ln -s . loop; mkfifo fifo; mkdir out; touch old.aegis out/stale")
        .ok();
    let run = sandbox.run("encrypt -v -k k --recursive . --output-dir out").ok();
    run.says("3 files encrypted (176 B), 6 skipped, 0 failed")
        .says("./k: skipped: it holds a secret");
    let made: Vec<_> = sandbox.tree("out").into_keys().collect();
    assert_eq!(made, ["f.aegis", "other.aegis", "pw.aegis", "stale"].map(std::path::PathBuf::from));
    sandbox.run("verify -k k --recursive out").ok().says("3 files verified (176 B), 1 skipped");
}

#[test]
fn colliding_outputs_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh("mkdir -p a/d b/d c/x.aegis; touch a/f a/d/g b/d/g c/x; ln -s a link").ok();
    for inputs in [
        "pw f f",
        "pw f ./f",
        "a/f link/f",
        "pw f a/f --output-dir out",
        "--recursive a/d b/d --output-dir out",
        "--recursive c --output-dir out",
    ] {
        sandbox.refuses(&format!("encrypt -k k -f {inputs}"), 1, "the output of two inputs");
    }
    sandbox.sh("mkdir -p out/a; ln -s ../../b out/a/d").ok();
    sandbox.refuses("encrypt -k k -f --recursive a --output-dir out", 1, "out/a/d: is in the way");
}

#[test]
fn skip_existing_leaves_input_and_output_alone() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.write("f.aegis", "earlier");
    sandbox
        .run("encrypt -k k --skip-existing --rm f pw")
        .ok()
        .says("1 file encrypted (12 B), 1 skipped")
        .says("f: warning: not removed");
    assert!(sandbox.has("f") && sandbox.read("f.aegis") == b"earlier" && !sandbox.has("pw"));
}

#[test]
fn a_failure_does_not_stop_the_rest_and_the_worst_is_the_exit_code() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh(&format!("aegis-enc encrypt -k other -o 3 pw; aegis-enc encrypt --passphrase-file pw {CHEAP} -o 5 k; cp pw 4")).ok();
    for (files, code) in [("3", 3), ("3 5", 5), ("5 1 3", 1), ("3 1 4 5", 4)] {
        let arguments =
            format!("verify -q -k k --passphrase-file pw --kdf-limit 1K {files} f.aegis");
        let failed = files.split(' ').count();
        sandbox
            .run(&arguments)
            .exits(code)
            .says(&format!("1 file verified (100 B), 0 skipped, {failed} failed"));
    }
}

#[test]
fn joined_plaintexts_keep_their_order_and_stop_at_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.sh("for it in {10..40}; do echo $it | aegis-enc encrypt -k k --no-sync -o $it.aegis; done; cp pw bad").ok();
    let all: String = (10..=40).map(|number| format!("{number}\n")).collect();
    sandbox.run("decrypt -k k -c *.aegis").ok().prints(all);
    for (second, code) in [("bad", 4), ("missing", 1)] {
        let run = sandbox.run(&format!("decrypt -k k -c 10.aegis {second} 11.aegis")).exits(code);
        run.prints("10\n");
    }
}

#[test]
fn many_files_need_few_descriptors() {
    let sandbox = Sandbox::new();
    (0..600).for_each(|number| {
        sandbox.write(format!("tree/{}/{number}", number % 100), pattern(number))
    });
    let script =
        "ulimit -n 256; aegis-enc encrypt -k k -j 500 --recursive tree --output-dir sealed &&
        aegis-enc decrypt -k k --no-sync --recursive sealed/tree --output-dir back";
    sandbox.sh(script).ok().says("600 files decrypted");
    assert!(sandbox.tree("back/tree") == sandbox.tree("tree"));
}

#[test]
fn a_glob_that_matches_earlier_outputs_does_not_stop_the_rest() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox
        .sh("mkdir -p d/out; cp f d/a; cp f d/b; touch d/out/old; aegis-enc encrypt -k k d/a")
        .ok();
    sandbox.run("encrypt -k k --recursive d/* --output-dir d/out").ok().says("3 files encrypted");
    sandbox.run("encrypt -k k d/a d/a.aegis d/b").exits(1).says("2 files encrypted");
    sandbox.sh("rm d/b; aegis-enc decrypt -k k d/a d/b.aegis").exits(2).says("1 file decrypted");
}
