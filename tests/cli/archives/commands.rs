//! The three commands, as people use them.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{AS_A_USER, assert_same, describe, noise, plain_tar, with_archive};
use crate::attributes::can_set_attribute;
use crate::pty::Pty;
use crate::samples::run_sample_script;
use crate::sandbox::{CHEAP, FILE_SYSTEMS, Sandbox};
use crate::ssh_keys::add_sample_key;
use crate::strace::{Paused, has_strace, injecting};

const NAMES: &str = "t/\nt/empty/\nt/link\nt/notes.txt\nt/sub/\nt/sub/run\nt/sub/twin\n";

#[test]
fn a_folder_goes_to_one_file_and_back_with_one_prompt_each() {
    let sandbox = with_archive();
    let pty =
        Pty::run(&sandbox, &format!("pack {CHEAP} t/")).answer("Passphrase: ", "open sesame now");
    let shown = pty.answer("Confirm passphrase: ", "open sesame now").exits(0);
    assert!(shown.contains("t.tar.zst.aegis: wrote 7 entries"), "{shown}");
    let pty = Pty::run(&sandbox, "unpack t.tar.zst.aegis -C new/place");
    assert!(pty.answer("Passphrase: ", "open sesame now").exits(0).contains("unpacked 7 entries"));
    assert!(sandbox.tree("new/place/t") == sandbox.tree("t"));
    assert_eq!((sandbox.mode("new/place/t/sub/run"), sandbox.mode("new")), (0o750, 0o700));

    sandbox.refuses("pack -k k t", 1, "already exists");
    sandbox.refuses("pack -k k t pw", 2, "-o PATH or -c");
    sandbox.refuses("pack -k k .", 2, "cannot derive a name");
    sandbox.refuses("pack -k k -o b t missing", 1, "missing: cannot open");
    sandbox.refuses("pack -k k -o b t t/sub", 2, "under the same name");
    sandbox.refuses("pack -k k -f -o k t", 1, "would be lost");
    sandbox.refuses("pack -k k -f -o pw t pw", 1, "would be lost");
    sandbox.refuses("unpack -k other a -C out", 3, "wrong");
    sandbox.sh_refuses(
        "aegis-enc encrypt -k k -c pw | aegis-enc list -k k -",
        4,
        "other than a tar",
    );
    Pty::run(&sandbox, "pack -k k -c t").exits(2);
}

#[test]
fn list_shows_the_same_from_the_index_and_from_the_stream() {
    let sandbox = with_archive();
    let words =
        |text: String| text.split(' ').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
    sandbox.sh("chmod 6751 t/sub/run; chmod 1770 t/empty; aegis-enc pack -k k -f -o a t").ok();
    for list in ["aegis-enc list -k k a", "cat a | aegis-enc list -k k -"] {
        sandbox.sh(list).ok().silently().prints(NAMES);
        sandbox.sh(&format!("{list} ./t/sub/ --exclude twin")).ok().prints("t/sub/\nt/sub/run\n");
        sandbox
            .sh(&format!("{list} t/su t/link"))
            .exits(1)
            .says("t/su: is not in the archive")
            .prints("t/link\n");
        let lines = sandbox.sh(&format!("{list} --json t/sub/run t/link")).ok().stdout();
        let lines: Vec<Value> = lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        let mtime: i64 = sandbox.sh("stat -c %Y t/sub/run").stdout().trim().parse().unwrap();
        assert_eq!(
            lines[1],
            json!({"path": "t/sub/run", "type": "file", "size": 10, "mode": 0o6751, "mtime": mtime})
        );
        assert_eq!(
            (&lines[0]["type"], &lines[0]["target"]),
            (&json!("symlink"), &json!("notes.txt"))
        );
        sandbox.write("plain.tar", plain_tar(&sandbox));
        let by_tar = sandbox.sh("TZ=EST5 tar tvf plain.tar").ok().stdout();
        assert_eq!(
            words(sandbox.sh(&format!("export TZ=EST5; {list} -v")).ok().stdout()),
            words(by_tar)
        );
    }
    sandbox.sh_refuses("aegis-enc list -k k a >> a", 1, "would be lost");
    sandbox.write("odd/\u{1b}[2J\n", "");
    sandbox
        .sh("aegis-enc pack -k k -c odd | aegis-enc list -k k -")
        .ok()
        .prints("odd/\nodd/\\x1b[2J\\n\n");
}

#[test]
fn chosen_entries_are_unpacked_or_printed() {
    let sandbox = with_archive();
    sandbox.run("unpack -k k a -c t/sub/run t/notes.txt").ok().prints("notes\n#!/bin/sh\n");
    // Its contents are stored under its other name.
    sandbox.run("unpack -k k a -c t/sub/twin").ok().prints("notes\n");
    sandbox.run("unpack -k k a -C out t/sub t/none").exits(1).says("t/none: is not in the archive");
    assert!(sandbox.tree("out/t/sub") == sandbox.tree("t/sub") && !sandbox.has("out/t/notes.txt"));
    sandbox
        .sh("cat a | aegis-enc unpack -k k - -C piped t/sub")
        .exits(1)
        .says("hard link to t/notes.txt");
    sandbox
        .sh("cat a | aegis-enc unpack -k k - -c t/sub/twin")
        .exits(1)
        .says("hard link to t/notes.txt");
    sandbox
        .sh("tar -V label -c t | aegis-enc encrypt -k k | aegis-enc unpack -k k -c - t/sub/run")
        .ok()
        .prints("#!/bin/sh\n");
    sandbox.run("unpack -k k a -C some --exclude sub/ --exclude '*.txt'").ok();
    assert_eq!(sandbox.tree("some/t").len(), 2);
    sandbox.sh("truncate -s 5000 t/holes; aegis-enc pack -k k -c t | aegis-enc unpack -k k -c - t/holes").ok().prints([0; 5000]);
}

#[test]
fn one_file_or_a_listing_reads_little_of_a_large_archive() {
    let sandbox = Some(with_archive()).filter(has_strace);
    let Some(sandbox) = sandbox else { return };
    sandbox.write("t/a", noise(1, 40 << 20));
    sandbox.write("t/z", noise(2, 40 << 20));
    sandbox.run("pack -k k -f -o a t").ok();
    for command in ["list -k k a", "unpack -k k -c a t/sub/run"] {
        let log = sandbox
            .sh(&format!("strace -f -o log -e trace=/read aegis-enc {command} > out; cat log"))
            .ok()
            .stdout();
        let read: usize =
            log.lines().filter_map(|it| it.rsplit(' ').next()?.parse::<usize>().ok()).sum();
        assert!((1..5 << 20).contains(&read), "{command} read {read}");
    }
}

#[test]
fn a_dry_run_changes_nothing() {
    let sandbox = with_archive();
    let packed = "pack t\npack t/empty\npack t/link\nwrite t.tar.zst.aegis\n";
    sandbox.refuses("pack -n t --exclude /sub --exclude '*.txt'", 0, "").prints(packed);
    sandbox.refuses("unpack -n -k k a -C out t/sub/run", 0, "").prints("write out/t/sub/run\n");
    sandbox.refuses("unpack -n -k k a t/sub/run", 1, "already exists").prints("");
}

#[test]
fn nothing_is_replaced_without_force_and_existing_directories_keep_their_modes() {
    let sandbox = with_archive();
    sandbox.sh("echo mine > t/notes.txt; chmod 711 t/sub; rm t/sub/run").ok();
    sandbox.run("unpack -k k a").exits(1).says("t/notes.txt: already exists").says("-C DIR");
    assert_eq!((sandbox.read("t/notes.txt"), sandbox.has("t/sub/run")), (b"mine\n".into(), true));
    sandbox.run("unpack -k k -f a").ok().silently();
    assert_eq!((sandbox.read("t/sub/twin"), sandbox.mode("t/sub")), (b"notes\n".into(), 0o711));
    assert_eq!(sandbox.tree("t").len(), 6);
}

#[test]
fn what_is_left_out_is_named_and_the_archive_is_not_in_itself() {
    let sandbox = with_archive();
    sandbox.sh("mkfifo t/fifo").ok();
    if !can_set_attribute(&sandbox.path("t/sub/run"), "trusted.a", b"b") {
        return;
    }
    sandbox.sh("cp k t/key; aegis-enc keygen -q --type x25519 -o t/pair; aegis-enc pubkey t/pair > t/pub").ok();
    for output in ["-o t/a", "-f -o t/a", "-c > t/a"] {
        let run = sandbox.run(&format!("pack -k t/key -R t/pub t {output}")).ok();
        let run = run
            .says("t/fifo: warning: left out")
            .says("run: warning: left out its attribute trusted.a");
        run.says("t/key: warning: it opens").says("t/pair: warning: it opens").never_says("t/pub");
        sandbox.run("list -k k t/a t/a").exits(1).says("not in the archive");
    }
    let copy = "aegis-enc keygen -o new; mkdir u; cp new u/copy; aegis-enc pack -k new u";
    sandbox.sh(copy).ok().says("u/copy: warning: it opens");
    sandbox.run("pack --strict -k k -o b t").exits(1);
    if sandbox.can("mount -t tmpfs tmpfs t/empty && touch t/empty/inside") {
        let list = |option| {
            sandbox
                .sh(&format!("aegis-enc pack -k k -c {option} t | aegis-enc list -k k - t/empty"))
        };
        let (all, one) = (list(""), list("--one-file-system"));
        sandbox.sh("umount t/empty").ok();
        all.prints("t/empty/\nt/empty/inside\n");
        one.prints("t/empty/\n");
    }
}

#[test]
fn an_archive_that_lacks_something_never_replaces_a_whole_one() {
    let sandbox = with_archive();
    if !sandbox.can(&format!("{AS_A_USER} true")) || !has_strace(&sandbox) {
        return;
    }
    let whole = sandbox.read("a");
    sandbox
        .sh(&format!("chmod 0 t/sub/run; {AS_A_USER} aegis-enc pack -k k -f -o a t"))
        .exits(1)
        .says("run: cannot open")
        .says("a.partial");
    sandbox.run("list -k k a.partial").ok().prints(NAMES.replace("t/sub/run\n", ""));

    sandbox.write("t/large", noise(1, 9 << 20));
    for (change, code, message) in
        [("-s 5M", 1, "shrank"), ("-s 10M", 0, "changed while it was read")]
    {
        assert!(sandbox.read("a") == whole);
        let paused = Paused::after(&sandbox, "/^preadv", 1, "pack -k k -f -o a t").unwrap();
        sandbox.sh(&format!("truncate {change} t/large")).ok();
        paused.resume().exits(code).says(message);
    }
    sandbox.run("unpack -k k -c a.partial t/notes.txt").ok().prints("notes\n");
}

#[test]
fn a_user_gets_closed_directories_back_and_no_set_id_bit() {
    let sandbox = with_archive();
    // Only root can pack a directory of mode 0.
    if !sandbox.can(&format!("test $UID = 0; {AS_A_USER} true")) {
        return;
    }
    sandbox
        .sh("chmod 6755 t/sub/run; chmod 0 t/sub; chmod 1555 t; aegis-enc pack -k k -f -o a t")
        .ok();
    sandbox.sh(&format!("{AS_A_USER} aegis-enc unpack -k k a -C out")).ok().silently();
    assert_eq!(
        ["out/t", "out/t/sub", "out/t/sub/run"].map(|it| sandbox.mode(it)),
        [0o1555, 0, 0o755]
    );
    sandbox.sh("cp $(type -p aegis-enc) .; chmod 755 .; setpriv --reuid=65534 ./aegis-enc unpack --same-owner -k k a").exits(2).says("needs root");
}

#[test]
fn a_path_too_long_for_the_system_and_a_huge_hole_cost_nothing() {
    let sandbox = Sandbox::new();
    let descend = "for i in $(seq 25); do mkdir -p $(printf %0200d 0); cd $(printf %0200d 0); done";
    sandbox
        .sh(&format!(
            "mkdir t; cd t; truncate -s 1T holes; echo end >> holes; {descend}; echo deep > f"
        ))
        .ok();
    sandbox.sh("aegis-enc pack -k k -o a t && aegis-enc unpack -k k a -C out && aegis-enc unpack -f -k k a -C out").ok();
    assert!(sandbox.read("a").len() < 10_000);
    sandbox
        .sh(&format!("cd out/t; stat -c %s holes; tail -c 4 holes; {descend}; cat f"))
        .ok()
        .prints("1099511627780\nend\ndeep\n");
}

#[test]
fn a_signed_archive_gives_nothing_to_a_reader_who_requires_another_signer() {
    let sandbox = with_archive();
    add_sample_key(&sandbox, "me", "ed25519");
    add_sample_key(&sandbox, "you", "p256");
    sandbox.run("pack -k k --sign me -f -o a t").ok();
    sandbox.refuses("unpack -k k --signer you.pub a -C out", 7, "none of the signers");
    sandbox.run("list -k k --signer me.pub a").ok().prints(NAMES);
}

#[test]
fn each_file_is_whole_or_absent_whatever_ends_the_run_and_on_every_file_system() {
    let source = Sandbox::new();
    (0..40).for_each(|number| {
        source.write(format!("t/{}/{number}", number % 3), noise(number, 150_000))
    });
    source.run("pack -k k -o a t").ok();
    let (original, archive) = (source.tree("t"), source.path("a"));
    for (name, _) in FILE_SYSTEMS {
        let Some(sandbox) = Sandbox::on(name, 300).filter(has_strace) else { continue };
        let unpack = format!("aegis-enc unpack -k k -f {archive:?}");
        for fault in [
            "writev:signal=KILL:when=50",
            "/^(link|rename):signal=TERM:when=9",
            "writev:error=ENOSPC:when=70",
        ] {
            assert!(!sandbox.sh(&format!("{} {unpack}", injecting(fault))).output.status.success());
            for (path, contents) in sandbox.tree("t") {
                match original.get(&path) {
                    Some(whole) => assert!(contents == *whole, "{name}: {path:?} after {fault}"),
                    // Where a file cannot be made without a name, only SIGKILL leaves its temporary one.
                    None if fault.contains("KILL") => {
                        std::fs::remove_file(sandbox.path("t").join(path)).unwrap()
                    }
                    None => panic!("{name}: {path:?} is left after {fault}"),
                }
            }
        }
        // fusefat breaks when it is used by several threads.
        let rival = (name != "fat")
            .then(|| sandbox.command(&[], &unpack).stderr(Stdio::null()).spawn().unwrap());
        sandbox.sh(&unpack);
        rival.into_iter().for_each(|mut rival| _ = rival.wait().unwrap());
        assert!(sandbox.tree("t") == original, "{name}");
    }
}

#[test]
fn names_that_differ_only_in_case_never_replace_each_other() {
    let (source, Some(disk)) = (Sandbox::new(), Sandbox::on("exfat", 16)) else { return };
    source.sh("mkdir t; echo upper > t/A; echo lower > t/a; aegis-enc pack -k k -o a t").ok();
    disk.run(&format!("unpack -k k -f {:?}", source.path("a")))
        .exits(1)
        .says("t/a: already exists");
    assert_eq!(disk.read("t/A"), b"upper\n");
}

#[test]
fn the_frozen_archive_gives_the_tree_that_it_was_made_from() {
    let sandbox = Sandbox::empty();
    if !sandbox.can("test $UID = 0") {
        return;
    }
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");
    run_sample_script(&sandbox, "archive/tree.sh");
    if !can_set_attribute(&sandbox.path("tree/notes.txt"), "user.colour", b"blue") {
        return;
    }
    let unpack = format!("aegis-enc unpack -k '{samples}/symmetric.key' --same-owner");
    let archive = format!("'{samples}/archive/tree.tar.zst.aegis'");
    for (top, command) in
        [("file", format!("{unpack} {archive}")), ("pipe", format!("cat {archive} | {unpack} -"))]
    {
        sandbox.sh(&format!("{command} -C {top}")).ok().silently();
        assert_same(&describe(&sandbox, "tree"), &describe(&sandbox, &format!("{top}/tree")), top);
    }
}
