//! Passphrases from descriptors and devices. Files and variables are in `tests/portable`.

use crate::sandbox::{CHEAP, Sandbox, pattern};

#[test]
fn a_passphrase_may_come_from_a_descriptor_or_a_fifo() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f")).ok();
    for source in ["/dev/fd/3 3< pw", "<(cat pw)"] {
        let arguments = format!("decrypt -c f.aegis --passphrase-file {source}");
        sandbox.run(&arguments).ok().silently().prints(pattern(100));
    }
    sandbox.sh("mkfifo fifo; cat pw > fifo & aegis-enc verify --passphrase-file fifo f.aegis").ok();
}

#[test]
fn an_endless_passphrase_file_is_refused() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.refuses("encrypt --passphrase-file /dev/zero f", 1, "at most 1 MiB");
}

#[test]
fn with_no_terminal_data_is_never_taken_for_a_passphrase() {
    let sandbox = Sandbox::with_plaintext(100);
    let options = "hint: give --passphrase-file, --passphrase-env";
    sandbox.sh_refuses("yes | aegis-enc encrypt -o out", 2, options);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f")).ok();
    sandbox.refuses("decrypt -c f.aegis < pw", 2, options);
    sandbox.refuses("decrypt --passphrase-file - < f.aegis", 2, "only one thing");
    sandbox.refuses("encrypt --passphrase-file /dev/fd/3 < <(cat pw) 3<&0", 2, "only one thing");
    sandbox.refuses("verify --passphrase-file /dev/stdin -k - f.aegis < k", 2, "only one thing");
}
