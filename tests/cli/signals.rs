//! Real signals, midway through real work.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{Sandbox, pattern};

/// Returns once the program has taken in more than a pipe holds, and so has written some.
pub fn start_fed(sandbox: &Sandbox, script: &str, input: &[u8]) -> Child {
    let mut child = sandbox.command(&[], script).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(input).unwrap();
    child
}

#[test]
fn no_signal_leaves_a_partial_output_or_harms_an_old_one() {
    let sandbox = Sandbox::with_ciphertext(4 << 20);
    sandbox.write("old", "precious");
    let (before, most) = (sandbox.tree(""), &sandbox.read("f.aegis")[..3 << 20]);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        for arguments in
            ["decrypt -o new", "decrypt -f -o old", "encrypt -o new", "encrypt -f -o old"]
        {
            let script = format!("exec aegis-enc {arguments} -k k");
            let mut child = start_fed(&sandbox, &script, most);
            let _still_open = child.stdin.take();
            kill_process(Pid::from_child(&child), signal).unwrap();
            assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
            assert!(sandbox.tree("") == before, "{arguments}, {signal:?}");
        }
    }
}

#[test]
fn nohup_still_works() {
    let (sandbox, plaintext) = (Sandbox::new(), pattern(3 << 20));
    let mut child =
        start_fed(&sandbox, "trap '' HUP; exec aegis-enc encrypt -k k -o out", &plaintext);
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    assert!(child.wait().unwrap().success());
    sandbox.run("decrypt -k k -c out").ok().prints(plaintext);
}

#[test]
fn core_dumps_are_off() {
    let script = "ulimit -c $(ulimit -Hc); exec aegis-enc encrypt -k k -o /dev/null";
    let sandbox = Sandbox::new();
    let mut child = start_fed(&sandbox, script, &pattern(3 << 20));
    let _still_open = child.stdin.take();
    let limits = fs::read_to_string(format!("/proc/{}/limits", child.id())).unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(core.split_whitespace().collect::<Vec<_>>(), ["0", "0", "bytes"]);
    kill_process(Pid::from_child(&child), Signal::ABORT).unwrap();
    assert!(!child.wait().unwrap().core_dumped());
}
