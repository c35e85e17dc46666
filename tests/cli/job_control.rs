//! The prompt under an interactive shell's job control.

use crate::processes::wait_for_death;
use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox};

/// An interactive bash, and a command that prompts once and writes its process number to `pid`.
fn shell() -> (Sandbox, Pty, &'static str) {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f")).ok();
    let bash = "HISTFILE= PS1='ready> ' exec bash --norc --noediting -b -i";
    let pty = Pty::sh(&sandbox, bash).expect("ready> ");
    (sandbox, pty, "sh -c 'echo $$ > pid; exec aegis-enc verify f.aegis'")
}

#[test]
fn the_passphrase_is_not_echoed_after_a_stop() {
    for stop in ["", "TSTP", "STOP"] {
        let (sandbox, mut pty, verify) = shell();
        pty.press(format!("{verify}\n"));
        pty = pty.expect("Passphrase: ");
        match stop {
            "" => pty.press("\x1a"),
            signal => drop(sandbox.sh(&format!("kill -{signal} $(cat pid)")).ok()),
        }
        pty = pty.expect("Stopped").expect("ready> ");
        assert!(pty.echoes());
        pty.press("bg\n");
        let pty = pty.answer("Stopped", "fg").answer("Passphrase: ", "open sesame");
        assert!(!pty.expect("intact").answer("ready> ", "exit").exits(0).contains("sesame"));
    }
}

#[test]
fn a_background_prompt_blocks_no_other_and_can_be_killed() {
    for is_started_in_background in [true, false] {
        let (sandbox, mut pty, verify) = shell();
        if is_started_in_background {
            pty.press(format!("{verify} &\n"));
        } else {
            pty.press(format!("{verify}\n"));
            pty = pty.expect("Passphrase: ");
            sandbox.sh("kill -STOP $(cat pid)").ok();
        }
        pty =
            pty.answer("Stopped", "aegis-enc verify f.aegis").answer("Passphrase: ", "open sesame");
        // The job must not put back the settings that it saw.
        pty = pty.expect("intact").answer("ready> ", "stty -echo; kill %1");
        wait_for_death(&sandbox);
        assert!(!pty.echoes());
        pty.press("stty echo; exit 0\n");
        pty.exits(0);
    }
}

#[test]
fn timeout_ends_a_prompt() {
    let sandbox = Sandbox::with_plaintext(100);
    Pty::sh(&sandbox, "timeout 1 aegis-enc encrypt f; exit $?").exits(124);
}
