//! Pasting into the terminal, and sharing it with other programs.

use std::thread;
use std::time::Duration;

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern, wait_until};

/// Stands for the shell, which gets whatever a command leaves unread.
const THEN_THE_SHELL: &str = "echo ended; read line; echo \"shell got [$line]\"";

fn wait_for_our_line_editor(pty: &Pty) {
    wait_until("the terminal's own editing to be off", || !pty.echoes());
}

#[test]
fn typed_text_has_lines_of_any_length_and_can_be_edited() {
    let sandbox = Sandbox::new();
    let long = "0123456789".repeat(1000);
    let mut pty = Pty::run(&sandbox, "encrypt -k k -o out").expect("Ctrl-D");
    wait_for_our_line_editor(&pty);
    for piece in long.as_bytes().chunks(1000) {
        pty.press(piece);
        pty = pty.expect(str::from_utf8(piece).unwrap());
    }
    pty.press("\noops\x15one twö\x7fo thre\x17three\x16\x04\x04\x04");
    pty.exits(0);
    sandbox.run("decrypt -k k -c out").ok().prints(format!("{long}\none two three\x04"));
}

#[test]
fn a_line_that_the_terminal_cut_before_we_started_is_refused() {
    let sandbox = Sandbox::new();
    let mut pty =
        Pty::sh(&sandbox, "until test -e go; do sleep 0.01; done; aegis-enc encrypt -k k -o out");
    pty.press("x".repeat(5000) + "\n\x04");
    let pty = pty.expect("\n");
    sandbox.write("go", "");
    pty.expect("too long for the terminal").exits(1);
    assert!(!sandbox.has("out"));
}

#[test]
fn pasted_armor_is_read_to_its_end_before_the_prompt() {
    let sandbox = Sandbox::with_plaintext(1000);
    let armor = sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} -ac f")).ok().stdout();
    for (paste, habit) in [
        (armor.clone(), "\x04"),
        (armor.trim_end().into(), ""),
        (format!("Hello,\n{armor}Regards\n"), ""),
    ] {
        let mut pty = Pty::sh(&sandbox, &format!("aegis-enc decrypt -f -o out; {THEN_THE_SHELL}"));
        wait_for_our_line_editor(&pty);
        pty.press(paste);
        let pty = pty.answer("Passphrase: ", &format!("{habit}open sesame"));
        assert!(!pty.answer("ended", "").expect("got []").exits(0).contains("Try again"));
        assert_eq!(sandbox.read("out"), pattern(1000));
    }
}

#[test]
fn a_hidden_prompt_erases_whole_characters_and_drops_the_rest_of_a_paste() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f")).ok();
    for typed in ["open sesam€\x7fe", "open sesamx\x08e", "open sesame\nrm -r photos\nspare code"]
    {
        let script = format!("stty -iutf8; aegis-enc verify f.aegis; {THEN_THE_SHELL}");
        let pty = Pty::sh(&sandbox, &script).answer("Passphrase: ", typed);
        pty.answer("ended", "").expect("got []").exits(0);
    }
}

#[test]
fn another_programs_prompt_in_the_pipeline_gets_its_own_answer() {
    let sandbox = Sandbox::new();
    let ssh = "read -sp 'password: ' typed < /dev/tty; echo $typed";
    let encrypt = format!("aegis-enc encrypt {CHEAP} -f -o out");
    let wait = "until test -e go; do sleep 0.01; done";
    let our_prompt = "[aegis-enc] Passphrase: ";
    for is_ours_first in [true, false] {
        sandbox.sh("rm -f go").ok();
        let mut pty = if is_ours_first {
            Pty::sh(&sandbox, &format!("({wait}; {ssh}) | {encrypt}")).expect(our_prompt)
        } else {
            Pty::sh(&sandbox, &format!("({ssh}) | ({wait}; {encrypt})")).expect("password: ")
        };
        sandbox.write("go", "");
        if is_ours_first {
            pty = pty.expect("password: ");
        }
        // A person takes a moment to read a prompt.
        thread::sleep(Duration::from_secs(1));
        pty.press("hunter2\n");
        let pty = pty.answer(our_prompt, "open sesame").answer("Confirm", "open sesame");
        assert!(!pty.exits(0).contains("hunter2"));
        sandbox.run("decrypt --passphrase-file pw -c out").ok().prints("hunter2\n");
    }
    let pty = Pty::sh(&sandbox, &format!("echo | {encrypt}")).answer(our_prompt, "one");
    pty.answer("Confirm", "two").expect("--exec").exits(1);
}

#[test]
fn progress_shows_in_the_foreground_or_on_request() {
    let sandbox = Sandbox::new();
    sandbox.write("slow", "for _ in 1 2 3 4; do head -c 1M /dev/zero; sleep 0.4; done");
    let encrypt = "aegis-enc encrypt -k k -f -o out";
    let shown = Pty::sh(&sandbox, &format!("{encrypt} --exec sh slow")).exits(0);
    assert!(shown.contains("iB/s"), "{shown}");
    for (option, is_shown) in [("", false), ("--progress", true)] {
        let script = format!("set -m; sh slow | {encrypt} {option} & wait");
        assert_eq!(Pty::sh(&sandbox, &script).exits(0).contains("MiB"), is_shown);
    }
    sandbox.run("encrypt -k k -f -o out --progress --exec sh slow").ok().says("MiB");
}
