//! Damaged and foreign files exit 4, say where, and release only verified plaintext.

use crate::sandbox::{CHUNK, FRAME, HEADER, Sandbox, pattern};

/// Checks a named output, an existing one, and standard output.
#[track_caller]
fn assert_damaged(sandbox: &Sandbox, bytes: &[u8], message: &str, prefix_len: usize) {
    sandbox.write("bad.aegis", bytes);
    sandbox.write("old", "precious");
    sandbox.refuses("decrypt -k k bad.aegis", 4, message);
    sandbox.refuses("decrypt -k k -f -o old bad.aegis", 4, message);
    let redirected = sandbox.changes_nothing(|| sandbox.redirect("decrypt -k k", "bad.aegis"));
    redirected.exits(4).says(message).prints(pattern(prefix_len));
}

#[test]
fn cuts_name_their_place() {
    let sandbox = Sandbox::with_ciphertext(2 * CHUNK + 100);
    let whole = sandbox.read("f.aegis");
    assert_damaged(&sandbox, &whole[..HEADER - 1], "truncated inside the header", 0);
    for frame in 0..3 {
        let start = HEADER + frame * FRAME;
        let byte = frame * CHUNK;
        let missing = format!("the plaintext from byte {byte} on is missing");
        assert_damaged(&sandbox, &whole[..start], &missing, byte);
        let inside_tag = (start + FRAME).min(whole.len()) - 5;
        let place = format!("at its end: plaintext from byte {byte} on");
        assert_damaged(&sandbox, &whole[..inside_tag], &place, byte);
    }
}

#[test]
fn frames_swapped_repeated_foreign_or_added() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK + 100);
    let ours = sandbox.read("f.aegis");
    let theirs = Sandbox::with_ciphertext(4 * CHUNK).read("f.aegis");
    let (header, frames) = ours.split_at(HEADER);
    let [a, b, c, last] = frames.chunks(FRAME).collect::<Vec<_>>()[..] else { panic!() };
    let second = "damaged: plaintext bytes 4096-8191";
    let foreign = &theirs[HEADER + FRAME..][..FRAME];
    for middle in [[c, b], [a, c], [foreign, c]] {
        assert_damaged(&sandbox, &[header, a, &middle.concat(), last].concat(), second, CHUNK);
    }
    for added in [&b"\n"[..], &ours] {
        assert_damaged(&sandbox, &[&ours, added].concat(), " 12288", 3 * CHUNK);
    }
}

#[test]
fn other_formats_are_named() {
    let sandbox = Sandbox::with_ciphertext(300);
    let ours = sandbox.read("f.aegis");
    let powershell: Vec<u8> =
        [0xff, 0xfe].into_iter().chain(ours.iter().flat_map(|it| [*it, 0])).collect();
    let without_cr: Vec<u8> = ours.iter().copied().filter(|byte| *byte != b'\r').collect();
    for (bytes, message) in [
        (&b""[..], "it is empty"),
        (b"age-encryption.org/v1\n-> X25519 abc\n", "an age file"),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n", "an age file"),
        (b"-----BEGIN PGP MESSAGE-----\n\njA0E\n", "gpg"),
        (b"\x8c\x0d\x04\x09\x03\x02abcdefgh\xff", "gpg"),
        (b"Salted__12345678abcdefgh", "openssl"),
        (&powershell, "PowerShell"),
        (&without_cr, "text-mode"),
        (b"Dear diary, nothing happened.\n", "not an aegis-enc file"),
    ] {
        assert_damaged(&sandbox, bytes, message, 0);
    }
}

#[test]
fn a_wrong_secret_leaves_everything_ready_for_the_right_one() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.write("old", "precious");
    sandbox.refuses("decrypt -k other f.aegis", 3, "f.aegis: wrong passphrase or key");
    sandbox.refuses("decrypt --passphrase-file pw -f -o old f.aegis", 3, "1 symmetric key");
    sandbox.run("decrypt -k k f.aegis").ok();
}

#[test]
fn verify_lists_every_damaged_range() {
    let sandbox = Sandbox::with_ciphertext(6 * CHUNK + 100);
    sandbox.run("verify -k k f.aegis").ok().silently().prints("");
    for frame in [1, 3, 4, 6] {
        sandbox.flip_byte("f.aegis", HEADER + frame * FRAME + 9);
    }
    sandbox
        .refuses("verify -q -k k f.aegis", 4, "damaged: plaintext bytes 4096-8191")
        .says("damaged: plaintext bytes 12288-20479")
        .says("plaintext from byte 24576 on")
        .prints("");
}
