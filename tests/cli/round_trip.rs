//! Long streams take bounded time and memory. The plain round trips are in `tests/portable`.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use crate::sandbox::Sandbox;

#[test]
fn endless_white_space_ends() {
    let sandbox = Sandbox::new();
    for start in ["", "-----BEGIN AEGIS ENCRYPTED FILE-----"] {
        let script = format!("aegis-enc decrypt -k k < <(echo '{start}'; yes ' ')");
        sandbox.sh_refuses(&script, 4, "endless white space");
    }
}

/// The most memory that a running process has used. The figure from `wait4` will not do, because
/// it includes the memory of the test process that the child was forked from.
fn peak_memory_kib(child: &Child) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak: &str = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn memory_does_not_grow_with_the_stream_or_the_threads() {
    const LEN: u64 = 200 << 20;
    let sandbox = Sandbox::new();
    let start = |line: String, input: Stdio| -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aegis-enc"));
        command.args(line.split_whitespace()).current_dir(sandbox.path("")).env_clear();
        command.stdin(input).stdout(Stdio::piped()).spawn().unwrap()
    };
    for (threads, options, max_mib) in [(2, "", 16), (2, "-a", 16), (500, "--chunk-size 16M", 96)] {
        let mut encrypt = start(format!("encrypt -k k -j {threads} {options}"), Stdio::piped());
        let ciphertext = Stdio::from(encrypt.stdout.take().unwrap());
        let mut decrypt = start(format!("decrypt -k k -j {threads}"), ciphertext);
        let mut output = decrypt.stdout.take().unwrap();
        let counter = thread::spawn(move || io::copy(&mut output, &mut io::sink()).unwrap());

        let mut input = encrypt.stdin.take().unwrap();
        io::copy(&mut io::repeat(0).take(LEN), &mut input).unwrap();
        // Both processes are still running here, because their input has not ended.
        let peaks: [u64; 2] = [peak_memory_kib(&encrypt), peak_memory_kib(&decrypt)];
        drop(input);

        assert!(encrypt.wait().unwrap().success());
        assert!(decrypt.wait().unwrap().success());
        assert_eq!(counter.join().unwrap(), LEN);
        assert!(peaks.iter().all(|kib| *kib < max_mib << 10), "{peaks:?} KiB with {options:?}");
    }
}
