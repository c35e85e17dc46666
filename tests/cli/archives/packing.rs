//! `pack` on sources that are empty, that change, or that hold its output.

use super::{noise, with_archive};
use crate::sandbox::Sandbox;
use crate::strace::{Paused, has_strace};

const REPLACE: &str = "pack -k k -j 1 -f -o a t";

/// Runs `change` while `pack` is reading `t/large`, which comes after `t/early` and before `t/sub`.
fn pack_during(sandbox: &Sandbox, change: &str) -> crate::sandbox::Run {
    let paused = Paused::at_file(sandbox, "/^preadv", "t/large", REPLACE).unwrap();
    sandbox.sh(change).ok();
    paused.resume()
}

fn with_large_file() -> Option<Sandbox> {
    let sandbox = Some(with_archive()).filter(has_strace)?;
    sandbox.write("t/large", noise(1, 9 << 20));
    sandbox.write("t/early/file", "early\n");
    Some(sandbox)
}

#[test]
fn an_empty_source_never_replaces_an_archive() {
    let sandbox = with_archive();
    sandbox.sh("mv t unmounted; mkdir t").ok();
    let clutter =
        "touch t/.DS_Store t/._x t/Thumbs.db; mkdir t/lost+found t/d; touch t/lost+found/#1";
    for prepare in ["true", clutter, "mkdir t/only; touch t/only/left.tmp"] {
        sandbox.sh(prepare).ok();
        for option in ["", "-n"] {
            sandbox.refuses(&format!("{REPLACE} --exclude '*.tmp' {option}"), 1, "nothing to pack");
        }
    }
    sandbox.sh("rm -r t/only; cp a t/inside").ok();
    sandbox.refuses("pack -k k -f -o t/inside t", 1, "nothing to pack");
    sandbox.sh("rm t/inside").ok();
    sandbox.run("pack -k k -o new t").ok().says("t: warning: no file to pack");
    let both = sandbox.run("pack -k k -f -o a t unmounted").ok();
    both.says("t: warning: no file to pack").never_says("unmounted");
}

#[test]
fn a_source_that_goes_meanwhile_never_replaces_an_archive() {
    for change in ["rm -r t", "rm -r t/*", "mv t away; mkdir t"] {
        let Some(sandbox) = with_large_file() else { return };
        let old = sandbox.read("a");
        pack_during(&sandbox, change).exits(1).says("removed or emptied").says("a.partial");
        assert!(sandbox.read("a") == old, "{change}");
    }
}

#[test]
fn what_is_moved_meanwhile_is_packed_under_its_new_name() {
    for (change, moved) in [
        ("mv t/sub t/renamed", "t/renamed/run"),
        ("mv t/sub t/early", "t/early/sub/run"),
        ("mv t/sub/run t/early", "t/early/run"),
        ("mv t/sub/run t/early/file", "t/early/file"),
        ("mv t/early t/old; mv t/sub/run t/sub/file; mv t/sub t/early", "t/early/file"),
        ("mkdir t/a-new; mv t/sub/run t/a-new", "t/a-new/run"),
    ] {
        let Some(sandbox) = with_large_file() else { return };
        pack_during(&sandbox, change).ok();
        sandbox.sh("cat a | aegis-enc unpack -k k -C out -").ok();
        assert_eq!(sandbox.read(&format!("out/{moved}")), b"#!/bin/sh\n", "{change}");
    }
}

#[test]
fn a_file_that_has_only_anothers_number_or_has_changed_is_no_hard_link() {
    let Some(sandbox) = Sandbox::on("ext4", 100).filter(has_strace) else { return };
    sandbox.write("t/large", noise(1, 9 << 20));
    let reuse =
        "was=$(stat -c %i t/a); rm t/a outside; echo NEW > t/b; test $(stat -c %i t/b) = $was
        touch -d @0 t/b; ln t/b t/sub/new";
    let rewrite = "echo NEW > t/a; touch -d @0 t/a; mv outside t/sub/new";
    for change in [reuse, rewrite] {
        sandbox.sh("rm -rf t/[ab] t/sub; mkdir t/sub; echo OLD > t/a; touch -d @0 t/a; ln t/a outside; sync -f .").ok();
        pack_during(&sandbox, &format!("set -e; {change}")).ok();
        sandbox.run("unpack -k k -c a t/sub/new").ok().prints("NEW\n");
    }
}

#[test]
fn a_rewrite_that_keeps_the_size_and_time_gets_a_warning() {
    let Some(sandbox) = with_large_file() else { return };
    let rewrite = "touch -r t/large was; sleep 0.02; echo x | dd of=t/large conv=notrunc; touch -r was t/large";
    pack_during(&sandbox, rewrite).ok().says("t/large: warning: it changed");
    let paused =
        Paused::at_file(&sandbox, "/^preadv", "t/large", "encrypt -k k -j 1 t/large").unwrap();
    sandbox.sh(rewrite).ok();
    paused.resume().ok().says("t/large: warning: it changed");
}

#[test]
fn only_an_encrypted_file_is_replaced_inside_a_source() {
    let sandbox = with_archive();
    let mail = "{ echo Dear all; aegis-enc encrypt -k k -a -c pw; } > t/mail";
    sandbox.sh(&format!("ln -s t alias; cp pw t/b.partial; {mail}")).ok();
    for output in
        ["-o t/notes.txt", "-o alias/sub/run", "-o t/link", "-o t/mail", "-c >> t/sub/run"]
    {
        sandbox.refuses(&format!("pack -k k -f t {output}"), 1, "is not an encrypted file");
    }
    sandbox
        .sh("aegis-enc pack -k k -o t/b t && truncate -s 20 t/b && aegis-enc pack -k k -f -o t/b t")
        .ok();
    sandbox.run("unpack -k k -c t/b t/b.partial").ok().prints("open sesame\n");
    // Only this other name of the file is replaced, so the file belongs in the archive.
    sandbox.sh("ln t/sub/run outside; aegis-enc pack -k k -f -o outside t").ok();
    sandbox.run("unpack -k k -c outside t/sub/run").ok().prints("#!/bin/sh\n");
}

#[test]
fn patterns_come_from_files_as_people_save_them_and_caches_are_left_out() {
    let sandbox = Sandbox::new();
    for name in [
        "t/a",
        "t/b.log",
        "t/keep.log",
        "t/cache/big",
        "t/cache/d/e",
        "t/fake/CACHEDIR.TAG",
        "t/fake/f",
    ] {
        sandbox.write(name, name);
    }
    sandbox.write("t/cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    let text = "\u{feff}*.log\r\n\r\n# a comment\r\n/a";
    sandbox.write("utf8", text);
    sandbox.write("utf16", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox
        .sh("aegis-enc encrypt -k k --recursive t --output-dir m; aegis-enc pack -k k -o all t")
        .ok();
    for file in ["utf8", "utf16"] {
        let options = format!("--exclude '!keep.log' --exclude-from {file}");
        let kept = "t/cache/CACHEDIR.TAG\nt/fake/CACHEDIR.TAG\nt/fake/f\nt/keep.log\n";
        let pack =
            format!("aegis-enc pack -k k -c {options} --exclude-caches t | aegis-enc list -k k -");
        sandbox.sh(&format!("{pack} | grep -v /$")).ok().prints(kept);
        let encrypt = format!("aegis-enc encrypt -n --recursive {options} --exclude-caches t");
        sandbox.sh(&format!("{encrypt} | sed 's/write //; s/.aegis//'")).ok().prints(kept);
        sandbox
            .run(&format!("verify -k k --recursive {options} --exclude-caches m/t/cache"))
            .ok()
            .says("1 file verified");
        sandbox
            .sh(&format!("aegis-enc list -k k {options} all | grep log"))
            .ok()
            .prints("t/keep.log\n");
    }
    sandbox.write("latin1", b"caf\xe9\n");
    sandbox.refuses("pack -k k --exclude-from latin1 t", 2, "must be UTF-8");
    sandbox.refuses("pack -k k --exclude-from missing t", 1, "missing: cannot open");
}

#[test]
fn thousands_of_patterns_take_little_memory_and_keep_their_order() {
    let sandbox = Sandbox::new();
    let script =
        "mkdir t; touch t/{1..300} t/{7,8}xqx; seq -f '*%g*q?' 3000 > patterns; ulimit -v 600000
        aegis-enc pack -n --exclude-from patterns --exclude '!7*' t | grep q";
    sandbox.sh(script).ok().prints("pack t/7xqx\n");
}

#[test]
fn a_tree_may_be_deeper_than_there_are_descriptors() {
    let sandbox = Sandbox::new();
    let script = "set -e; mkdir t; (cd t; for _ in {1..300}; do echo x > f; mkdir d; cd d; done); ulimit -n 64
        aegis-enc pack -k k -o a t; aegis-enc unpack -k k a -C out; diff -r t out/t
        aegis-enc encrypt -q -k k --recursive t --output-dir m; test $(find m -type f | wc -l) = 300";
    sandbox.sh(script).ok().silently();
}
