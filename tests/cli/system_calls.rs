//! The things that only strace can show or cause: the order of syncs, and faults of the disk.

use rustix::process::{Pid, Signal, kill_process_group};

use crate::sandbox::{CHEAP, Sandbox, pattern};
use crate::signals::start_fed;
use crate::strace::{Paused, has_strace, injecting, with_strace};

/// The names of the calls in `traced` that the program makes, in order.
fn calls(sandbox: &Sandbox, traced: &str, arguments: &str) -> Vec<String> {
    let run = sandbox.sh(&format!("strace -qq -e 'trace={traced}' aegis-enc -q {arguments}")).ok();
    run.stderr()
        .lines()
        .map(|line| line.split('(').next().unwrap().replace("at2", "").replace("at", ""))
        .collect()
}

const EIO: &str = if cfg!(target_env = "musl") { "I/O error" } else { "Input/output error" };

#[test]
fn an_output_is_on_disk_before_it_is_named_or_anything_is_removed() {
    let Some(sandbox) = with_strace(100) else { return };
    let order =
        |arguments| calls(&sandbox, "/^(fsync|link|rename|unlink|mkdir)", arguments).join(" ");
    assert_eq!(order("encrypt -k k --no-sync f"), "link");
    assert_eq!(order("encrypt -k k -f --rm f"), "fsync link fsync rename fsync unlink");
    assert_eq!(order("decrypt -k k f.aegis"), "fsync link fsync fsync");
    assert_eq!(order("rekey -k k --new-key other f.aegis"), "fsync link fsync rename fsync");
    // Both new directories, and the one that they were made in.
    let nested = "mkdir mkdir fsync link fsync fsync fsync fsync";
    assert_eq!(order("encrypt -k k --output-dir a/b f"), nested);
}

#[test]
fn a_failed_sync_is_an_error_and_keeps_the_input() {
    let Some(sandbox) = with_strace(100) else { return };
    let encrypt = |nth| {
        format!(
            "{} aegis-enc encrypt -k k -f --rm f",
            injecting(&format!("fsync:error=EIO:when={nth}"))
        )
    };
    sandbox.sh_refuses(&encrypt(1), 1, &format!("cannot sync to disk: {EIO}"));
    for nth in [2, 3] {
        sandbox.sh(&format!("rm -f f.aegis; {}", encrypt(nth))).exits(1).says("cannot sync");
        assert_eq!(sandbox.read("f"), pattern(100));
    }
}

#[test]
fn a_read_error_midway_leaves_nothing_that_verifies() {
    let Some(sandbox) = with_strace(3 << 20) else { return };
    let encrypt =
        format!("{} aegis-enc encrypt -k k f", injecting("preadv,preadv2:error=EIO:when=3"));
    sandbox.sh_refuses(&encrypt, 1, &format!("f: cannot read: {EIO}"));
    sandbox.sh(&format!("{encrypt} -c > partial")).exits(1);
    sandbox.run("verify -k k partial").exits(4).says("truncated");
}

#[test]
fn an_input_that_changes_is_neither_removed_nor_replaced() {
    let Some(sandbox) = with_strace(100) else { return };
    sandbox.run("encrypt -k k -o sealed f").ok();
    for (arguments, input) in
        [("encrypt -f -k k --rm", "f"), ("rekey -k k --new-key other", "sealed")]
    {
        for change in ["echo more >> @", "chmod 640 @", "cp @ copy; mv copy @"] {
            sandbox.sh(&format!("cp {input} it; sleep 0.02")).ok();
            // At its first sync, all has been read.
            let paused = Paused::after(&sandbox, "fsync", 1, &format!("{arguments} it")).unwrap();
            sandbox.sh(&change.replace('@', "it")).ok();
            let changed = sandbox.read("it");
            paused.resume().exits(1).says("so it was kept");
            assert_eq!(sandbox.read("it"), changed);
        }
    }
}

#[test]
fn an_interrupted_rekey_leaves_the_old_file() {
    let Some(sandbox) = with_strace(3 << 20) else { return };
    sandbox.run("encrypt -k k f").ok();
    for (signal, code) in [("TERM", 143), ("KILL", 137)] {
        let strace = injecting(&format!("writev:signal={signal}:when=3"));
        sandbox.sh_refuses(
            &format!("{strace} aegis-enc rekey -k k --new-key other f.aegis; exit $?"),
            code,
            "",
        );
    }
}

#[test]
fn a_killed_batch_resumes_with_nothing_lost() {
    let Some(sandbox) = with_strace(0) else { return };
    for number in 0..30 {
        sandbox.write(format!("tree/{}/{number}", number % 3), pattern(number * 100));
    }
    let original = sandbox.tree("tree");
    let encrypt = "aegis-enc encrypt -k k -j 1 --recursive --skip-existing --rm tree";
    for call in ["writev", "linkat", "fsync", "unlink,unlinkat"] {
        let strace = injecting(&format!("{call}:signal=KILL:when=5"));
        sandbox.sh(&format!("{strace} {encrypt}; exit $?")).exits(137);
    }
    sandbox.sh(encrypt).ok().says("0 failed");
    sandbox
        .run("decrypt -k k --recursive tree/. --output-dir back")
        .ok()
        .says("30 files decrypted");
    assert!(sandbox.tree("back") == original);
}

#[test]
fn without_unnamed_files_a_temporary_one_is_cleaned_up() {
    let Some(sandbox) = with_strace(4 << 20) else { return };
    // Unnamed files are linked through /proc, so this makes it do without them.
    let hiding = format!("{} -P /proc/self/fd", injecting("%%stat:error=ENOENT"));
    sandbox
        .sh(&format!(
            "{hiding} aegis-enc encrypt -k k f && {hiding} aegis-enc decrypt -f -k k f.aegis"
        ))
        .ok();
    assert!(sandbox.read("f") == pattern(4 << 20) && sandbox.mode("f") == 0o600);
    sandbox.sh_refuses(
        &format!("head -c 1M f.aegis | {hiding} aegis-enc decrypt -k k -o out"),
        4,
        "truncated",
    );

    let before = sandbox.tree("");
    let script = format!("exec {hiding} aegis-enc decrypt -k k -o out");
    let mut child = start_fed(&sandbox, &script, &sandbox.read("f.aegis")[..3 << 20]);
    let _still_open = child.stdin.take();
    assert!(sandbox.tree("").keys().any(|name| name.to_string_lossy().starts_with(".aegis-tmp-")));
    kill_process_group(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    assert!(sandbox.tree("") == before);
}

#[test]
fn a_ciphertexts_size_reserves_no_more_than_64_mib() {
    let Some(sandbox) = with_strace(1 << 20) else { return };
    let script = "aegis-enc encrypt -k k f && truncate -s 1T f.aegis &&
        strace -qq -e trace=fallocate aegis-enc decrypt -k k -o out f.aegis";
    let log = sandbox.sh(script).exits(4).stderr();
    let reserved =
        log.lines().filter_map(|line| line.strip_prefix("fallocate(")?.split([' ', ')']).nth(3));
    assert_eq!(reserved.map(|len| len.parse::<u64>().unwrap()).sum::<u64>(), 64 << 20);
}

#[test]
fn small_inputs_start_no_threads_and_none_is_ever_needed() {
    let Some(sandbox) = with_strace(1 << 20) else { return };
    sandbox.write("big", pattern(5 << 20));
    let threads = |arguments| calls(&sandbox, "/^clone", arguments).len();
    assert_eq!(threads("encrypt -k k -j 4 f"), 0);
    // The first helper may finish the work before the next is started.
    assert!((1..=3).contains(&threads("encrypt -k k -j 4 big")));
    let starved = format!("{} aegis-enc", injecting("/^clone:error=EAGAIN"));
    let script = format!(
        "{starved} encrypt --passphrase-file pw {CHEAP} -c big | {starved} decrypt --passphrase-file pw"
    );
    sandbox.sh(&script).ok().prints(pattern(5 << 20));
}

#[test]
fn an_unreadable_file_in_a_tree_is_reported_before_any_prompt() {
    let Some(sandbox) = with_strace(100) else { return };
    sandbox.sh("mkdir tree && mv f tree").ok();
    // With no terminal, reaching the prompt would exit 2.
    let denying = format!("{} -P tree/f", injecting("/^open:error=EACCES"));
    let encrypt = format!("{denying} aegis-enc encrypt --recursive tree");
    sandbox.sh_refuses(&encrypt, 1, "tree/f: cannot open: Permission denied");
}

#[test]
fn a_failed_close_publishes_nothing() {
    let Some(sandbox) = with_strace(100) else { return };
    // The first close after the last write is the one that asks for held-back errors.
    let encrypt = "encrypt -k k --no-sync f";
    let order = calls(&sandbox, "close,writev", encrypt);
    sandbox.sh("rm f.aegis").ok();
    let before = &order[..order.iter().rposition(|call| call == "writev").unwrap()];
    let nth = before.iter().filter(|call| *call == "close").count() + 1;
    let failing = injecting(&format!("close:error=ENOSPC:when={nth}"));
    sandbox.sh_refuses(
        &format!("{failing} aegis-enc {encrypt}"),
        1,
        "f.aegis: cannot write: No space",
    );
}

#[test]
fn calls_that_a_system_lacks_are_done_without() {
    let Some(sandbox) = with_strace(5 << 20) else { return };
    for fault in [
        "faccessat2:error=EPERM",
        "statx:error=EPERM",
        "fsync:error=EOPNOTSUPP",
        "fsync:error=ENOSYS",
        // The third is the directory's.
        "fsync:error=EBADF:when=3",
        "fallocate,ftruncate:error=EOPNOTSUPP",
    ] {
        let run = format!("{} aegis-enc", injecting(fault));
        sandbox
            .sh(&format!("{run} encrypt -k k --rm f && {run} decrypt -k k --rm f.aegis"))
            .ok()
            .silently();
        assert!(sandbox.read("f") == pattern(5 << 20));
    }
}

fn with_large_tree(file_system: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::on(file_system, 40).filter(has_strace)?;
    (0..100).for_each(|number| sandbox.write(format!("t/{number}"), pattern(number)));
    Some(sandbox)
}

#[test]
fn a_large_batch_shares_its_syncs_and_keeps_their_order() {
    let order = |sandbox: &Sandbox, options| {
        let arguments = format!("encrypt -k k -j 1 --recursive t {options}");
        let mut order = calls(sandbox, "/^(fsync|syncfs|link|rename|unlink)", &arguments);
        order.dedup();
        order.join(" ")
    };
    let Some(sandbox) = with_large_tree("ext4") else { return };
    assert_eq!(order(&sandbox, ""), "syncfs fsync link syncfs fsync");
    assert_eq!(
        order(&sandbox, "-f --rm"),
        "syncfs fsync link syncfs fsync rename syncfs fsync unlink"
    );
    // FUSE answers syncfs without asking its server.
    let Some(sandbox) = with_large_tree("bindfs") else { return };
    assert!(!order(&sandbox, "--rm").contains("syncfs"));
}

#[test]
fn a_group_that_fails_or_is_killed_loses_nothing() {
    let Some(sandbox) = with_large_tree("ext4") else { return };
    let original = sandbox.tree("t");
    let encrypt = "aegis-enc encrypt -k k -j 1 -f --rm --recursive t";
    let failing = |fault| format!("{} {encrypt}; exit $?", injecting(fault));
    sandbox.sh_refuses(&failing("syncfs:error=EIO:when=1"), 1, "100 failed");
    for (fault, code) in [
        ("syncfs:error=EIO:when=2", 1),
        ("syncfs:signal=KILL:when=2", 137),
        ("linkat:signal=KILL:when=50", 137),
        ("/^rename:signal=TERM:when=50", 143),
        ("/^unlink:signal=KILL:when=50", 137),
    ] {
        sandbox.sh(&failing(fault)).exits(code);
        // Only SIGKILL may leave temporary files, and they are whole.
        let tidy =
            "find t -name '.aegis-tmp-*' | xargs -r sh -c 'aegis-enc verify -k k $@ && rm $@' sh";
        sandbox.sh(if code == 137 { tidy } else { "" }).ok();
        sandbox.run("decrypt -k k -f --rm --recursive t").ok();
        assert!(sandbox.tree("t") == original, "{fault}");
        sandbox.run("encrypt -k k --recursive t").ok();
    }
}

#[test]
fn a_small_file_in_a_tree_takes_at_most_fourteen_system_calls() {
    let Some(sandbox) = with_large_tree("ext4") else { return };
    (0..300).for_each(|number| sandbox.write(format!("more/{number}"), pattern(100 * number)));
    // A debug build checks each descriptor with `fcntl` before closing it.
    let count = |arguments: &str| calls(&sandbox, "!fcntl,brk,mmap,munmap,mremap", arguments).len();
    for (verb, few, many) in [("encrypt", "t", "more"), ("decrypt", "encrypt/t", "encrypt/more")] {
        let run = |tree: &str| count(&format!("{verb} -k k -j 1 --recursive {tree} -C {verb}"));
        let for_each_file = (run(many) - run(few)) as f64 / 200.0;
        assert!(for_each_file <= 14.1, "{verb}: {for_each_file}");
    }
}

#[test]
fn files_that_change_after_the_listing_are_handled_through_a_directory_handle_too() {
    let Some(sandbox) = with_large_tree("ext4") else { return };
    let arguments = "encrypt -k k -j 1 --recursive t -C out";
    let paused = Paused::after(&sandbox, "mkdirat", 1, arguments).unwrap();
    let changes = "rm t/50 t/51; mkfifo t/50; ln -s ../pw t/51; echo saved > new; mv new t/52
        echo more >> t/53; echo foreign > out/t/54.aegis";
    sandbox.sh(&format!("mkdir -p out/t; {changes}")).ok();
    paused.resume().exits(1).says("3 failed");
    assert!(!sandbox.has("out/t/50.aegis") && !sandbox.has("out/t/51.aegis"));
    assert_eq!(sandbox.read("out/t/54.aegis"), b"foreign\n");
    sandbox
        .sh("for n in 52 53; do aegis-enc decrypt -k k -c out/t/$n.aegis | cmp - t/$n; done")
        .ok();
}

#[test]
fn an_output_directory_that_is_replaced_during_the_run_fails_it() {
    let Some(sandbox) = with_large_tree("ext4") else { return };
    let arguments = "encrypt -k k -j 1 --no-sync --recursive t -C out";
    let paused = Paused::after(&sandbox, "linkat", 10, arguments).unwrap();
    sandbox.sh("mv out moved; mkdir -p out/t").ok();
    paused.resume().exits(1).says("out: was moved or removed");
}
