//! Standard input and output of every kind, and inputs that do not hold still.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use crate::sandbox::{CHUNK, FRAME, HEADER, SMALL_CHUNKS, Sandbox, pattern};

#[test]
fn files_whose_size_is_made_up() {
    let sandbox = Sandbox::new();
    for path in ["/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/online"] {
        if sandbox.can(&format!("test -r {path}")) {
            let script = format!("aegis-enc encrypt -k k -c {path} | aegis-enc decrypt -k k");
            sandbox.sh(&script).ok().silently().prints(fs::read(path).unwrap());
        }
    }
}

#[test]
fn descriptors_are_used_where_they_stand() {
    for len in [100, 3 << 20] {
        let sandbox = Sandbox::with_plaintext(len);
        let skip = "dd bs=1 count=7 status=none of=/dev/null";
        for (input, output) in
            [("", "-c"), ("/dev/stdin", "-o /dev/stdout"), ("/dev/fd/3 3<&0", "-o /dev/fd/4 4>&1")]
        {
            let script = format!(
                "({skip}; printf 1234567; aegis-enc encrypt -k k {input} {output}; cat) < f > sealed
                printf old > out
                ({skip}; aegis-enc decrypt -k k {input} {output}; printf end) < sealed >> out"
            );
            sandbox.sh(&script).ok().silently();
            assert!(sandbox.read("out") == [b"old", &pattern(len)[7..], b"end"].concat());
        }
    }
}

#[test]
fn a_read_error_seals_no_last_frame() {
    let sandbox = Sandbox::new();
    sandbox.refuses("encrypt -k k -o out < .", 1, "standard input: is a directory");
    // Nothing is mapped at address 0.
    sandbox.refuses("encrypt -k k -o out /proc/self/mem", 1, "cannot");
    let write_only = sandbox.refuses("encrypt -k k 0> /dev/null", 1, "standard input: cannot read");
    assert!(write_only.output.stdout.len() <= HEADER);
}

#[test]
fn a_slow_pipe_gets_each_full_frame_at_once() {
    let sandbox = Sandbox::new();
    let script = format!("aegis-enc encrypt {SMALL_CHUNKS} | timeout 100 aegis-enc decrypt -k k");
    let mut command = sandbox.command(&[], &script);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    // Far enough for the other threads to have started.
    for chunk in pattern(600 * CHUNK).chunks(CHUNK) {
        input.write_all(chunk).unwrap();
        let mut echoed = [0; CHUNK];
        output.read_exact(&mut echoed).unwrap();
        assert!(echoed == chunk);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn damage_is_reported_though_the_pipe_stalls() {
    let sandbox = Sandbox::with_ciphertext(1000 * CHUNK);
    sandbox.flip_byte("f.aegis", HEADER + 899 * FRAME);
    let mut command = sandbox.command(&[], "timeout 100 aegis-enc decrypt -k k -j 4 -o out 2> log");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(&sandbox.read("f.aegis")[..HEADER + 900 * FRAME]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(4));
}

#[test]
fn non_blocking_pipes_are_waited_for() {
    let sandbox = Sandbox::with_ciphertext(1 << 20);
    let ((their_input, mut input), (mut output, their_output)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    rustix::io::ioctl_fionbio(&their_input, true).unwrap();
    rustix::io::ioctl_fionbio(&their_output, true).unwrap();
    let command = &mut sandbox.command(&[], "exec aegis-enc decrypt -k k");
    let mut child = command.stdin(their_input).stdout(their_output).spawn().unwrap();
    command.stdin(Stdio::null()).stdout(Stdio::null());

    let (sealed, mut opened) = (sandbox.read("f.aegis"), Vec::new());
    thread::scope(|scope| {
        // Late on both sides, so that it meets an empty pipe and then a full one.
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(200));
            input.write_all(&sealed).unwrap();
        });
        thread::sleep(Duration::from_millis(400));
        output.read_to_end(&mut opened).unwrap();
    });
    assert!(child.wait().unwrap().success() && opened == pattern(1 << 20));
}

#[test]
fn a_closed_pipe_ends_the_program_silently() {
    let sandbox = Sandbox::with_ciphertext(100);
    for command in
        ["decrypt -k k -c f.aegis", "encrypt -k k -c pw", "completions zsh", "inspect f.aegis"]
    {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        // A sibling test's child may hold the reader until it execs.
        crate::sandbox::wait_until("the pipe to close", || (&writer).write(b"x").is_err());
        let mut command = sandbox.command(&[], &format!("exec aegis-enc {command}"));
        let output = command.stdout(writer).output().unwrap();
        assert_eq!((output.status.signal(), &output.stderr[..]), (Some(libc::SIGPIPE), &[][..]));
    }
}

/// Encrypts `f` to a pipe, and calls `change` on it while the program waits to write.
fn encrypt_while(sandbox: &Sandbox, change: impl FnOnce(File)) -> (Option<i32>, String) {
    let mut command = sandbox.command(&[], "exec aegis-enc encrypt -q -k k -j 4 -c f");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 1000];
    child.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
    change(File::options().append(true).open(sandbox.path("f")).unwrap());
    let output = child.wait_with_output().unwrap();
    sandbox.write("f.aegis", [&start[..], &output.stdout].concat());
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn an_input_that_grows_gives_a_valid_file_and_a_warning() {
    let sandbox = Sandbox::with_plaintext((6 << 20) + 5);
    let (code, said) = encrypt_while(&sandbox, |mut file| file.write_all(&[7; 200_000]).unwrap());
    assert!(code == Some(0) && said.contains("changed while it was read"), "{said}");
    sandbox.run("decrypt -k k -c f.aegis").ok().prints(sandbox.read("f"));
}

#[test]
fn an_input_that_shrinks_gives_an_error_and_no_valid_file() {
    let sandbox = Sandbox::with_plaintext(6 << 20);
    let (code, said) = encrypt_while(&sandbox, |file| file.set_len(4 << 20).unwrap());
    assert!(code == Some(1) && said.contains("shrank"), "{said}");
    sandbox.run("verify -k k f.aegis").exits(4);
}

#[test]
fn a_closed_standard_input_or_output_is_an_error() {
    let sandbox = Sandbox::with_ciphertext(100);
    for arguments in [
        "encrypt -k k -f -o f.aegis <&-",
        "encrypt -k k -c pw >&-",
        "decrypt -k k -c f.aegis >&-",
        "keygen >&-",
    ] {
        sandbox.refuses(arguments, 1, "Bad file descriptor");
    }
}

#[test]
fn a_non_blocking_standard_error_loses_no_line() {
    let sandbox = Sandbox::with_ciphertext(4000 * CHUNK);
    let mut damaged = sandbox.read("f.aegis");
    (0..2000).for_each(|pair| damaged[HEADER + 2 * pair * FRAME] ^= 1);
    sandbox.write("f.aegis", damaged);
    let (mut messages, theirs) = io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&theirs, true).unwrap();
    let mut child =
        sandbox.command(&[], "exec aegis-enc verify -k k f.aegis").stderr(theirs).spawn().unwrap();
    // The lines are more than the pipe holds, so the program meets a full one.
    thread::sleep(Duration::from_millis(500));
    let mut said = String::new();
    messages.read_to_string(&mut said).unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), said.matches("damaged: plaintext").count()),
        (Some(4), 2000)
    );
}
