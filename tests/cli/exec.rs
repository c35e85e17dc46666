//! `--exec`, in both directions.

use std::io::Write;

use rustix::process::{Pid, Signal, kill_process};

use crate::processes::wait_for_death;
use crate::pty::Pty;
use crate::sandbox::{CHEAP, FRAME, HEADER, SMALL_CHUNKS, Sandbox, pattern};
use crate::signals::start_fed;

/// Like a database client, it commits what it has read once its input ends. It does so from the far
/// end of a pipeline, in an orphan that has a session of its own.
const COMMITTER: &str = "sh -c 'exec 3<&0; (setsid sh -c \"cat <&3 | \
    { echo \\$\\$ > pid; cat > got; touch committed; }\" &); sleep 600'";

#[test]
fn a_programs_output_makes_the_round_trip() {
    for len in [0, 1, 4096, 3 << 20] {
        let sandbox = Sandbox::with_plaintext(len);
        sandbox.run("encrypt -k k -o out --exec cat f").ok().silently();
        sandbox.run("decrypt -k k out --exec cat").ok().silently().prints(pattern(len));
        let piped =
            "aegis-enc encrypt -k k -a --exec cat < f | aegis-enc decrypt -k k --exec cmp - f";
        sandbox.sh(piped).ok().silently();
    }
    let sandbox = Sandbox::with_ciphertext(20_000);
    sandbox.sh("env --ignore-signal=CHLD aegis-enc encrypt -k k -o out --exec true").ok();
    let range = "decrypt -k k f.aegis --offset 5000 --length 10 --exec cat";
    sandbox.run(range).ok().prints(&pattern(5010)[5000..]);
}

#[test]
fn the_rest_of_the_command_line_goes_to_the_program_as_it_is() {
    let sandbox = Sandbox::new();
    let words = "-- -o --help -k '$HOME *' '' --exec";
    sandbox.run(&format!("encrypt -k k -o out --exec printf '[%s]' {words}")).ok();
    sandbox.run("decrypt -k k -c out").ok().prints("[--][-o][--help][-k][$HOME *][][--exec]");
}

#[test]
fn a_failed_producer_never_replaces_a_backup() {
    let sandbox = Sandbox::with_plaintext(3 << 20);
    sandbox.write("old", "precious");
    for (program, message) in [
        ("sh -c 'cat f; exit 7'", "exit status: 7"),
        ("sh -c 'cat f; kill -9 $$'", "SIGKILL"),
        ("sh -c 'cat f; exec >&-; sleep 0.2; exit 3'", "exit status: 3"),
        ("sh -c 'sleep 600 & exit 3'", "exit status: 3"),
        ("false", "exit status: 1"),
        ("no-such-program", "cannot run"),
        ("'cat f'", "as separate words"),
    ] {
        for output in ["-f -o old", "-o new", "-a -j 1 -o new"] {
            sandbox.refuses(&format!("encrypt -k k {output} --exec {program}"), 1, message);
        }
    }
}

#[test]
fn a_failed_producers_stream_is_truncated() {
    for (len, armor) in [(0, ""), (100, ""), (8192, ""), (3 << 20, ""), (100, "-a"), (8192, "-a")] {
        let sandbox = Sandbox::with_plaintext(len);
        let encrypt = format!("encrypt {SMALL_CHUNKS} {armor} > out --exec sh -c 'cat f; exit 1'");
        sandbox.run(&encrypt).exits(1);
        sandbox.run("verify -k k out").exits(4);
    }
}

#[test]
fn a_producer_starts_only_when_it_is_needed_and_ends_when_we_do() {
    let sandbox = Sandbox::new();
    sandbox.refuses("encrypt -k k -o pw --exec touch started", 1, "already exists");
    sandbox.refuses("encrypt -k k -o k -f --exec touch started", 1, "would be lost");
    sandbox.run("encrypt -k k -n -o out --exec touch started").ok();
    assert!(!sandbox.has("started") && !sandbox.has("out"));

    let stubborn =
        "sh -c 'trap \"\" PIPE TERM; sleep 600 & echo $! > pid; head -c 9M /dev/zero; wait'";
    // The header fits, so the run fails only once the program has written its number.
    let script = format!("ulimit -f 100; aegis-enc encrypt -k k -o out --exec {stubborn}");
    sandbox.sh(&script).exits(1).says("too large");
    wait_for_death(&sandbox);
}

#[test]
fn a_program_inherits_what_it_would_from_the_shell_but_no_secret() {
    let sandbox = Sandbox::new();
    let report = "sh -c 'ulimit -Sc; ulimit -Hc; grep \"^Sig[IB]\" /proc/self/status; \
        ls /proc/self/fd; env | grep -e SECRET -e KEPT; umask; cat'";
    let before = "ulimit -Sc $(ulimit -Hc); trap '' HUP; export KEPT=1; exec 7< pw";
    let direct = sandbox.sh(&format!("{before}; {report} < /dev/null")).ok().stdout();
    assert!(direct.contains("KEPT") && direct.contains("\n7\n"));
    for secret in [
        format!("SECRET=x aegis-enc encrypt --passphrase-env SECRET {CHEAP} -k k"),
        "aegis-enc encrypt -k /dev/fd/8 8< k".into(),
        "aegis-enc encrypt -k /proc/self/fd/8 8< k".into(),
        "aegis-enc encrypt -k <(cat k)".into(),
        "aegis-enc encrypt -k - < k".into(),
    ] {
        sandbox.sh(&format!("{before}; {secret} -f -o out --exec {report}")).ok();
        assert_eq!(sandbox.run("decrypt -k k -c out").ok().stdout(), direct, "{secret}");
    }
    sandbox.run("encrypt -k k -o empty --exec true").ok();
    let decrypt = format!("{before}; aegis-enc decrypt -k /dev/fd/8 8< k empty --exec {report}");
    assert_eq!(sandbox.sh(&decrypt).ok().stdout(), direct);
}

#[test]
fn a_program_can_use_the_terminal_after_our_prompts() {
    let sandbox = Sandbox::new();
    let asks = "sh -c 'printf \"Its turn: \" > /dev/tty; read it < /dev/tty; echo $it; cat'";
    let pty = Pty::run(&sandbox, &format!("encrypt {CHEAP} -o out < /dev/null --exec {asks}"));
    pty.answer("assphrase: ", "x").answer("assphrase: ", "x").answer("Its turn: ", "hi").exits(0);
    let pty = Pty::run(&sandbox, &format!("decrypt out > got --exec {asks}"));
    pty.answer("assphrase: ", "x").answer("Its turn: ", "ho").exits(0);
    assert_eq!(sandbox.read("got"), b"ho\nhi\n");

    // Echo is back on, though the program was killed at a prompt.
    let hides = "sh -c 'stty -echo; echo Ready > /dev/tty; read it'";
    let pty = Pty::run(&sandbox, &format!("encrypt -k k -o new --exec {hides}")).expect("Ready");
    pty.signal(Signal::TERM);
    pty.exits(128 + 15);
}

#[test]
fn a_consumer_is_not_started_on_a_damaged_file() {
    let sandbox = Sandbox::with_ciphertext(3 << 20);
    sandbox.refuses("decrypt -k other f.aegis --exec touch started", 3, "wrong");
    sandbox.sh("head -c -1 f.aegis > cut; aegis-enc decrypt -k k -c f.aegis | aegis-enc encrypt -k k -a | head -n -9 > text").ok();
    sandbox.flip_byte("f.aegis", HEADER + 700 * FRAME);
    for input in ["f.aegis", "cut", "text", "< cut", "/dev/fd/5 5< cut"] {
        sandbox.refuses(&format!("decrypt -k k {input} --exec touch started"), 4, "");
    }
}

#[test]
fn a_consumer_never_sees_the_end_of_a_cut_stream() {
    let sandbox = Sandbox::with_ciphertext(4 << 20);
    let most = &sandbox.read("f.aegis")[..3 << 20];
    let script = format!("exec aegis-enc decrypt -k k 2> /dev/null --exec {COMMITTER}");
    for signal in [None, Some(Signal::TERM), Some(Signal::HUP), Some(Signal::INT)].repeat(10) {
        let mut child = start_fed(&sandbox, &script, most);
        let mut input = child.stdin.take().unwrap();
        match signal {
            Some(signal) => kill_process(Pid::from_child(&child), signal).unwrap(),
            None => drop(input.write_all(&[0; 2 * FRAME])),
        }
        let _still_open = signal.map(|_| input);
        assert_eq!(child.wait().unwrap().code(), signal.is_none().then_some(4));
        wait_for_death(&sandbox);
        assert!(!sandbox.has("committed"), "{signal:?}");
    }
    // The same program does commit a whole stream.
    let whole = COMMITTER.replace("sleep 600", "until test -e committed; do sleep 0.01; done");
    sandbox.sh(&format!("cat f.aegis | aegis-enc decrypt -k k --exec {whole}")).ok();
    assert!(sandbox.read("got") == pattern(4 << 20));
}

#[test]
fn a_consumer_must_succeed_and_read_everything() {
    for len in [100, 3 << 20] {
        let sandbox = Sandbox::with_ciphertext(len);
        for (program, message) in [
            ("sh -c 'cat > /dev/null; exit 4'", "exit status: 4"),
            ("sh -c 'exit 3'", "exit status: 3"),
            ("sh -c 'exec 3<&0; sleep 600 <&3 & exit 3'", "exit status: 3"),
            ("true", "without reading all"),
            ("dd bs=1 count=99 status=none", "without reading all"),
            ("sh -c 'exec <&-; sleep 0.1'", "without reading all"),
            ("./k", "cannot run"),
        ] {
            sandbox.refuses(&format!("decrypt -k k f.aegis --exec {program}"), 1, message);
        }
    }
}

#[test]
fn options_that_exec_rules_out() {
    let sandbox = Sandbox::with_ciphertext(100);
    for options in ["--salvage", "--rm", "-o out", "-c", "f.aegis", "--sparse"] {
        sandbox.refuses(&format!("decrypt -k k f.aegis {options} --exec cat"), 2, "--exec");
    }
    for options in ["pw", "--rm", "--preserve", "--output-dir d"] {
        sandbox.refuses(&format!("encrypt -k k {options} --exec true"), 2, "--exec");
    }
    sandbox.refuses("encrypt -k k -o out --exec", 2, "--exec");
}

#[test]
fn an_age_file_gets_a_command_that_converts_it() {
    let sandbox = Sandbox::with_plaintext(100_000);
    if !sandbox.can("age-keygen -o key.txt && age-keygen -y key.txt > me.pub && type age") {
        return;
    }
    sandbox.sh("age -R me.pub -o old.age f; age -a -R me.pub -o 'no suffix' f").ok();
    sandbox.sh("cp old.age named.aegis").ok();
    for (arguments, converted) in [
        ("decrypt -k key.txt old.age", "old.aegis"),
        ("decrypt 'no suffix'", "'no suffix.aegis'"),
        ("verify -k k named.aegis", "named.aegis.aegis"),
        ("inspect old.age", "old.aegis"),
        ("rekey -k k --new-key other old.age", "old.aegis"),
        ("decrypt -k k < old.age", "old.aegis"),
    ] {
        let said = sandbox.refuses(arguments, 4, "--exec age -d -i key.txt").stderr();
        sandbox.sh(said.split('`').nth(1).unwrap()).ok();
        sandbox.run(&format!("decrypt -k key.txt -c {converted}")).ok().prints(pattern(100_000));
        sandbox.sh(&format!("rm {converted}")).ok();
    }

    let pty = Pty::sh(
        &sandbox,
        "age -p -a -o key.age key.txt; age -R me.pub f | aegis-enc encrypt -R me.pub -o f.aegis",
    );
    pty.answer("passphrase", "old").answer("Confirm", "old").exits(0);
    sandbox.refuses("encrypt -R key.age -o x f", 1, "--exec age -d key.age");
    let said = sandbox.refuses("verify -k key.age f.aegis", 1, "--exec age -d key.age").stderr();
    let pty = Pty::sh(&sandbox, said.split('`').nth(1).unwrap());
    let pty = pty.answer("assphrase: ", "open sesame").answer("assphrase: ", "open sesame");
    pty.answer("Enter passphrase", "old").exits(0);
    sandbox.run("verify -k key.aegis --key-passphrase-file pw f.aegis").ok();
}
