//! Two runs at once never lose the newest contents, wherever one of them is delayed.

use std::process::Stdio;

use crate::processes::session_has_a_sleeper;
use crate::sandbox::{Sandbox, pattern, wait_until};
use crate::signals::start_fed;
use crate::strace::{Paused, has_strace, with_strace};

/// Every call by which a run checks, locks, syncs, names or removes a file.
const CALLS: [&str; 6] = ["statx", "fcntl", "fsync", "linkat", "/^rename", "/^unlink"];

/// Pauses `first` after each of its calls in turn, and runs the script `second` meanwhile.
/// Afterwards "NEW" must be in `f` or `f.aegis`.
fn overlap_everywhere(sandbox: &Sandbox, before: &str, first: &str, second: &str) {
    let mut pauses = 0;
    for call in CALLS {
        for nth in 1.. {
            sandbox.sh(&format!("rm -f f f.aegis log; {before}")).ok();
            let Some(paused) = Paused::after(sandbox, call, nth, first) else { break };
            let mut other = sandbox.command(&[], &format!("({second}) 2> log")).spawn().unwrap();
            // One that must wait for the paused run's lock shows that by sleeping.
            wait_until("the second run", || {
                other.try_wait().unwrap().is_some() || session_has_a_sleeper(other.id())
            });
            let said = paused.resume().stderr();
            other.wait().unwrap();
            // Either of `f` and `f.aegis` may be gone.
            let left = sandbox
                .sh("cat f log || true; aegis-enc decrypt -k k -k other -c f.aegis")
                .stdout();
            assert!(left.contains("NEW"), "`{first}` paused at {call} {nth}: {said}{left}");
            pauses += 1;
        }
    }
    assert!(pauses > 10);
}

const OLD_SEALED: &str = "echo OLD > f; aegis-enc encrypt -k k f";

pub fn rekey_beside_encrypt(sandbox: &Sandbox) {
    let (before, second) =
        (format!("{OLD_SEALED}; echo NEW > f"), "aegis-enc encrypt -k k -f --rm f");
    overlap_everywhere(sandbox, &before, "rekey -k k --new-key other f.aegis", second);
}

#[test]
fn rekey_never_puts_old_contents_back() {
    with_strace(0).inspect(rekey_beside_encrypt);
}

#[test]
fn rekey_never_puts_old_contents_back_where_times_are_coarse() {
    Sandbox::on("exfat", 16).filter(has_strace).inspect(rekey_beside_encrypt);
}

#[test]
fn a_slow_encrypt_never_replaces_a_newer_one() {
    let Some(sandbox) = with_strace(0) else { return };
    let second = "echo NEW > new; mv new f; aegis-enc encrypt -k k -f --rm f";
    overlap_everywhere(&sandbox, OLD_SEALED, "encrypt -k k -f f", second);
}

#[test]
fn opposite_runs_never_remove_both_copies() {
    let Some(sandbox) = with_strace(0) else { return };
    let before = "echo NEW > f; aegis-enc encrypt -k k f";
    let [encrypt, decrypt] = ["encrypt -k k -f --rm f", "decrypt -k k -f --rm f.aegis"];
    overlap_everywhere(&sandbox, before, encrypt, &format!("aegis-enc {decrypt}"));
    overlap_everywhere(&sandbox, before, decrypt, &format!("aegis-enc {encrypt}"));
}

#[test]
fn opposite_batches_never_remove_both_copies() {
    let sandbox = Sandbox::new();
    (0..100).for_each(|number| sandbox.write(format!("t/{number}"), pattern(number)));
    let original = sandbox.tree("t");
    let run = |command| format!("aegis-enc {command} -k k --recursive t -f");
    let (encrypt, decrypt) = (run("encrypt"), run("decrypt"));
    for _ in 0..10 {
        sandbox
            .sh(&format!(
                "{encrypt}; {encrypt} --rm & {decrypt} --rm || true; wait; {decrypt} --rm"
            ))
            .ok();
        assert!(sandbox.tree("t") == original);
    }
}

#[test]
fn an_input_is_kept_if_its_output_has_gone() {
    let Some(sandbox) = with_strace(100) else { return };
    let paused = Paused::after(&sandbox, "fsync", 3, "encrypt -k k --rm f").unwrap();
    sandbox.run("encrypt -k k -f -o f.aegis pw").ok();
    paused.resume().exits(1).says("f: its output was replaced or removed");
    assert!(sandbox.has("f"));
}

#[test]
fn of_two_streams_to_one_file_both_are_kept() {
    let (sandbox, slow) = (Sandbox::new(), pattern(3 << 20));
    sandbox.run("encrypt -k k -o out pw").ok();
    let child = start_fed(&sandbox, "aegis-enc encrypt -k k -f -o out 2> log", &slow);
    sandbox.sh("echo quick | aegis-enc encrypt -k k -f -o out").ok();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
    let read_both = "aegis-enc decrypt -k k -c out $(grep -o 'conflict-.*aegis' log)";
    sandbox.sh(read_both).ok().prints([&b"quick\n"[..], &slow].concat());
}

#[test]
fn a_run_says_when_it_waits_for_a_stopped_one() {
    let Some(sandbox) = with_strace(100) else { return };
    sandbox.run("encrypt -k k f").ok();
    let paused = Paused::after(&sandbox, "/^rename", 1, "encrypt -k k -f f").unwrap();
    let mut command = sandbox.command(&[], "aegis-enc rekey -k k --new-key other f.aegis 2>> log");
    sandbox.write("log", "");
    let mut waiting = command.stdin(Stdio::null()).spawn().unwrap();
    wait_until("the notice", || {
        sandbox.read("log").ends_with(b"another run that is changing it\n")
    });
    drop(paused);
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn the_locks_of_flock_do_not_block_us() {
    let sandbox = Sandbox::with_plaintext(100);
    let script = "aegis-enc encrypt -k k f && locked='flock . flock f flock f.aegis aegis-enc' &&
        $locked encrypt -k k -f --rm f && $locked rekey -k k --new-key other f.aegis &&
        $locked decrypt -k other -f --rm f.aegis";
    sandbox.sh(script).ok();
    assert_eq!(sandbox.read("f"), pattern(100));
}

#[test]
fn a_file_swapped_after_the_listing_is_neither_waited_for_nor_followed() {
    let Some(sandbox) = with_strace(100) else { return };
    for swap in
        ["rm t/d/b; mkfifo t/d/b", "ln -sf ../../secret/b t/d/b", "rm -r t/d; ln -s ../secret t/d"]
    {
        sandbox.sh("rm -rf t out; mkdir -p t/d secret; cp f t/a; cp f t/d/b; cp pw secret/b").ok();
        let encrypt = "encrypt -k k --recursive t --output-dir out";
        let paused = Paused::after(&sandbox, "linkat", 1, encrypt).unwrap();
        sandbox.sh(swap).ok();
        paused
            .resume()
            .exits(1)
            .says("t/d/b: cannot open: it was replaced by a link or special file");
        assert!(sandbox.has("out/t/a.aegis") && !sandbox.has("out/t/d/b.aegis"));
    }
}

#[test]
fn a_directory_swapped_for_a_fifo_is_not_waited_for() {
    let Some(sandbox) = with_strace(100) else { return };
    sandbox.sh("mkdir d; mv f d").ok();
    let paused = Paused::after(&sandbox, "fsync", 1, "encrypt -k k --rm d/f").unwrap();
    sandbox.sh("mv d e; mkfifo d").ok();
    paused.resume().exits(1);
    assert!(sandbox.has("e/f"));
}

#[test]
fn a_file_moved_over_the_output_is_kept_even_with_its_size_and_date() {
    let Some(sandbox) = Sandbox::on("ext4", 16).filter(has_strace) else { return };
    sandbox.sh("echo old > out; echo new > twin; touch -d 2020-01-01 out twin").ok();
    let paused = Paused::after(&sandbox, "fsync", 1, "encrypt -k k -f -o out pw").unwrap();
    sandbox.sh("mv twin out").ok();
    paused.resume().exits(1).says("was written by something else");
    assert_eq!(sandbox.read("out"), b"new\n");
}
