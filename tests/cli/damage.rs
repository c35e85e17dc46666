//! Every possible damage to a small file, and the limits on Argon2's cost.
//! The everyday kinds of damage are in `tests/portable`.

use crate::sandbox::{CHEAP, Sandbox};

#[test]
fn every_changed_byte_and_every_cut_of_a_small_file() {
    let sandbox = Sandbox::with_ciphertext(20);
    let whole = sandbox.read("f.aegis");
    let mut names = Vec::new();
    for index in 0..whole.len() {
        let mut changed = whole.clone();
        changed[index] ^= 1 << (index % 8);
        for (name, bytes) in [("changed", &changed[..]), ("cut", &whole[..index])] {
            names.push(format!("{name}-{index}"));
            sandbox.write(format!("bad/{name}-{index}.aegis"), bytes);
        }
    }
    sandbox.write("old", "precious");
    let script = "for bad in bad/*; do
        aegis-enc decrypt -k k $bad || echo -n $?
        aegis-enc decrypt -k k -f -o old $bad || echo -n $?
        aegis-enc decrypt -k k < $bad || echo -n $?
    done";
    sandbox.sh_refuses(script, 0, "header").prints("444".repeat(names.len()));
}

#[test]
fn argon2_costs_are_limited_both_ways() {
    let sandbox = Sandbox::with_plaintext(100);
    let encrypt = "encrypt --passphrase-file pw f";
    sandbox.refuses(&format!("{encrypt} --kdf-memory 3G"), 5, "--kdf-limit");
    sandbox.refuses(&format!("{encrypt} --kdf-memory 2G --kdf-passes 9"), 5, "--kdf-limit");
    sandbox.sh_refuses(
        &format!("ulimit -v 200000; aegis-enc {encrypt}"),
        1,
        "Argon2 needs 256 MiB",
    );
    sandbox.run(&format!("{encrypt} -k k {CHEAP}")).ok();
    sandbox.refuses("verify --passphrase-file pw --kdf-limit 31K f.aegis", 5, "over the limit");
    // Before the prompt, which would exit 2 for want of a terminal.
    sandbox.refuses("verify --kdf-limit 31K f.aegis", 5, "over the limit");
    sandbox.run("verify --passphrase-file pw -k k --kdf-limit 31K f.aegis").ok();
}
