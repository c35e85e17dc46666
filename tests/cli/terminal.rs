//! Prompts, progress and output on a real pseudo-terminal.

use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern, wait_until};

const TYPED: &str = "open sesame";

fn with_passphrase_file() -> Sandbox {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} --rm f")).ok();
    sandbox
}

#[test]
fn encrypting_asks_twice_and_echoes_nothing() {
    let sandbox = Sandbox::with_plaintext(100);
    let pty = Pty::run(&sandbox, &format!("encrypt {CHEAP} f")).expect("Passphrase");
    assert!(!pty.echoes());
    let shown = pty.answer(": ", "cafe\u{301} noir").answer("Confirm", "caf\u{e9} noir").exits(0);
    assert!(
        !shown.contains("noir") && shown.contains("wrote f.aegis, and kept the input"),
        "{shown}"
    );
    sandbox
        .sh("P='caf\u{e9} noir' aegis-enc decrypt --passphrase-env P -c f.aegis")
        .ok()
        .prints(pattern(100));
}

#[test]
fn a_bad_new_passphrase_writes_nothing() {
    let sandbox = Sandbox::with_plaintext(100);
    let encrypt = || Pty::run(&sandbox, "encrypt f").expect("Passphrase: ");
    assert!(
        Pty::run(&sandbox, "encrypt f")
            .answer("Passphrase", "one")
            .answer("Confirm", "two")
            .exits(1)
            .contains("do not match")
    );
    for (keys, message) in [
        (&b"\n"[..], "is empty"),
        (b"\x04", "no passphrase"),
        (b"caf\xe9\n", "not UTF-8"),
        (b"a\tb\n", "control character"),
    ] {
        let mut pty = encrypt();
        pty.press(keys);
        pty.expect(message).exits(1);
    }
    assert!(!sandbox.has("f.aegis"));
}

#[test]
fn decrypting_allows_three_tries() {
    let sandbox = with_passphrase_file();
    let two_wrong = || {
        let pty = Pty::run(&sandbox, "decrypt f.aegis").answer("Passphrase: ", "wrong");
        pty.expect("Try again").answer("Passphrase: ", "").expect("Try again")
    };
    two_wrong().answer("Passphrase: ", "wrong").expect("wrong passphrase or key").exits(3);
    assert!(!sandbox.has("f"));
    assert!(!two_wrong().answer("Passphrase: ", TYPED).exits(0).contains(TYPED));
    assert_eq!(sandbox.read("f"), pattern(100));
}

#[test]
fn echo_comes_back_after_a_signal_at_the_prompt() {
    let sandbox = with_passphrase_file();
    let prompting = || {
        let mut pty = Pty::sh(&sandbox, "exec aegis-enc decrypt f.aegis").expect("Passphrase: ");
        pty.press("half typed");
        pty
    };
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
        let pty = prompting();
        pty.signal(signal);
        pty.exits(128 + signal.as_raw());
    }
    let mut pty = prompting();
    pty.press("\x03");
    assert!(!pty.exits(130).contains("half"));
}

#[test]
fn two_prompts_in_one_pipeline_take_turns() {
    let sandbox = Sandbox::with_plaintext(100);
    let encrypt = format!("aegis-enc encrypt {CHEAP}");
    let mut pty = Pty::sh(&sandbox, &format!("cat f | {encrypt} | {encrypt} > twice"));
    for _ in 0..2 {
        for prompt in ["Passphrase: ", "Confirm passphrase: "] {
            pty = pty.expect(prompt);
            thread::sleep(Duration::from_millis(100));
            assert!(!pty.has_shown("assphrase"), "the other prompt did not wait");
            pty.press(format!("{TYPED}\n"));
        }
    }
    assert!(!pty.exits(0).contains(TYPED));
    let pty = Pty::sh(&sandbox, "cat twice | aegis-enc decrypt | aegis-enc decrypt | cmp - f");
    pty.answer("Passphrase: ", TYPED).answer("Passphrase: ", TYPED).exits(0);
}

#[test]
fn a_batch_prompts_once_and_a_key_that_opens_not_at_all() {
    let sandbox = Sandbox::new();
    (0..20).for_each(|number| sandbox.write(format!("tree/{number}"), pattern(number)));
    let pty = Pty::run(&sandbox, &format!("encrypt -p -k k {CHEAP} --rm --recursive tree"));
    pty.answer("Passphrase: ", TYPED)
        .answer("Confirm", TYPED)
        .expect("20 files encrypted")
        .exits(0);
    Pty::run(&sandbox, "verify --recursive tree").answer("Passphrase: ", TYPED).exits(0);
    Pty::run(&sandbox, "verify -p -k k --recursive tree").expect("20 files verified").exits(0);
}

#[test]
fn a_protected_key_is_asked_for_by_name() {
    let sandbox = Sandbox::with_plaintext(100);
    let pty = Pty::run(&sandbox, &format!("keygen -p --type x25519 {CHEAP} -o me.key"));
    pty.answer("new key: ", TYPED).answer("Confirm", TYPED).expect("Public key: age1").exits(0);
    let pty = Pty::run(&sandbox, "encrypt -k me.key f").answer("key file me.key: ", "wrong");
    pty.answer("key file me.key: ", TYPED).exits(0);
    sandbox.run("verify -k me.key --key-passphrase-file pw f.aegis").ok();
}

#[test]
fn rekey_asks_for_the_new_passphrase_only_after_the_right_old_one() {
    let sandbox = with_passphrase_file();
    let rekey = || Pty::run(&sandbox, &format!("rekey {CHEAP} f.aegis"));
    let shown = (0..3).fold(rekey(), |pty, _| pty.answer("Old passphrase: ", "wrong")).exits(3);
    assert!(!shown.contains("New"));
    rekey()
        .answer("Old passphrase: ", TYPED)
        .answer("New passphrase: ", "new")
        .answer("Confirm", "new")
        .exits(0);
    sandbox.sh("P=new aegis-enc verify --passphrase-env P f.aegis").ok();
}

#[test]
fn only_text_is_written_to_a_terminal() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh(r"echo héllo | aegis-enc encrypt -k k -o text; printf 'a\e[2J' | aegis-enc encrypt -k k -o sly").ok();
    for output in ["-c", "-o /dev/tty", "-o /dev/stdout"] {
        // With no key, so that a prompt would come first if the check were late.
        Pty::run(&sandbox, &format!("encrypt {output} pw")).expect("ciphertext is binary").exits(2);
        Pty::run(&sandbox, &format!("encrypt -k k {output} -a pw"))
            .expect("-----END AEGIS")
            .exits(0);
        Pty::run(&sandbox, &format!("decrypt -k k {output} text")).expect("héllo").exits(0);
        for file in ["f.aegis", "sly"] {
            let shown = Pty::run(&sandbox, &format!("decrypt -k k {output} {file}")).exits(1);
            assert!(
                shown.starts_with(&format!("aegis-enc: {file}: the plaintext is not text")),
                "{shown}"
            );
        }
    }
    Pty::run(&sandbox, "encrypt -k k -c -f pw").expect("AEGIS\r").exits(0);
    Pty::run(&sandbox, "decrypt -k k -c -f sly").expect("a\x1b[2J").exits(0);
}

#[test]
fn a_bare_command_shows_examples_and_typed_text_can_be_encrypted() {
    let sandbox = Sandbox::new();
    for command in ["encrypt", "decrypt", "verify", "inspect", "pubkey"] {
        Pty::run(&sandbox, command).expect(&format!("  aegis-enc {command} ")).exits(2);
    }
    let mut pty = Pty::run(&sandbox, "encrypt -k k -a").answer("Ctrl-D", "a note");
    // Long enough for a progress bar, which must keep out of the typing.
    thread::sleep(Duration::from_millis(700));
    pty.press("more\n\x04");
    assert!(!pty.expect("more").expect("-----BEGIN").exits(0).contains("B/s"));
}

#[test]
fn the_bar_shows_for_a_long_job_and_is_cleared_before_an_error() {
    let sandbox = Sandbox::with_ciphertext(8 << 20);
    sandbox.flip_byte("f.aegis", 8 << 20);
    let slow_reader =
        "(sleep 1.2; head -c 2M; until test -e go; do sleep 0.01; done; cat) > /dev/null";
    let mut pty =
        Pty::sh(&sandbox, &format!("aegis-enc decrypt --progress -k k -c f.aegis | {slow_reader}"));
    wait_until("the bar", || pty.has_shown("/s"));
    let pty = pty.expect(" left");
    sandbox.write("go", "");
    let shown = pty.exits(4);
    let (before, after) = shown.split_once("aegis-enc: f.aegis: damaged").unwrap();
    assert!(before.ends_with("\x1b[2K"), "{before:?}");
    assert!(after.ends_with("\x1b[2K") || after.ends_with("intact\r\n"), "{after:?}");

    for script in [
        format!("aegis-enc decrypt -k k --length 4M -c f.aegis | {slow_reader}"),
        format!("aegis-enc encrypt -q -k k < f.aegis | {slow_reader}"),
        "aegis-enc encrypt -k k -o /dev/null pw".into(),
    ] {
        assert_eq!(Pty::sh(&sandbox, &script).exits(0), "");
    }
}

#[test]
fn ctrl_c_at_the_prompt_stops_the_calling_script_too() {
    let sandbox = Sandbox::with_plaintext(100);
    let script = "exec bash -c 'aegis-enc encrypt f; rm f'";
    let mut pty = Pty::sh(&sandbox, script).expect("Passphrase: ");
    pty.press("\x03");
    pty.exits(130);
    assert!(sandbox.has("f"));
}

#[test]
fn a_typed_line_can_be_edited_and_is_never_echoed() {
    let sandbox = with_passphrase_file();
    let pty = Pty::run(&sandbox, "verify --passphrase-file - f.aegis");
    assert!(!pty.answer("Passphrase: ", "oops\x15open sesamx\x7fe").exits(0).contains("sesam"));
}

#[test]
fn a_long_job_on_the_portable_back_end_says_once_why_it_is_slow() {
    let sandbox = Sandbox::new();
    let encrypt = "aegis-enc encrypt -k k --backend portable -o /dev/null";
    let long = format!("(head -c 1M /dev/zero; sleep 0.7; head -c 1M /dev/zero) | {encrypt}");
    assert_eq!(Pty::sh(&sandbox, &long).exits(0).matches("this is slow because").count(), 1);
    sandbox.sh(&long).ok().silently();
}
