//! Decrypting gives back the bytes that were encrypted.

use crate::sandbox::{CHEAP, CHUNK, FRAME, HEADER, SMALL_CHUNKS, Sandbox, pattern};

#[test]
fn sizes_around_a_chunk_as_files_pipes_and_armor() {
    for len in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
        let sandbox = Sandbox::with_ciphertext(len);
        let frames = len / CHUNK * FRAME + len % CHUNK + 32;
        assert_eq!(sandbox.read("f.aegis").len(), HEADER + frames);
        sandbox.run("decrypt -k k f.aegis").ok().silently();
        assert_eq!(sandbox.read("f"), pattern(len));
        for armor in ["", "--armor"] {
            let encrypt = format!("encrypt {SMALL_CHUNKS} {armor}");
            let sealed = sandbox.pipe(&encrypt, pattern(len)).ok().silently();
            sandbox.pipe("decrypt -k k", sealed.bytes()).ok().silently().prints(pattern(len));
        }
    }
}

#[test]
fn standard_input_may_be_a_file() {
    for len in [0, 1000, (1 << 20) + 1] {
        let sandbox = Sandbox::with_plaintext(len);
        sandbox.redirect("encrypt -k k -o sealed", "f").ok();
        sandbox.redirect("decrypt -k k", "sealed").ok().prints(pattern(len));
    }
}

#[test]
fn every_cipher_opens_on_the_portable_back_end() {
    let writer = Sandbox::with_plaintext(5 * CHUNK + 7);
    let mut reader = Sandbox::new();
    reader.set_variable("AEGIS_ENC_BACKEND", "portable");
    for cipher in ["128", "128L", "128x2", "128X4", "256", "256x2", "256x4"] {
        writer.run(&format!("encrypt {SMALL_CHUNKS} -f --cipher AEGIS-{cipher} f")).ok();
        let name = format!("aegis-{}", cipher.to_lowercase());
        assert_eq!(writer.run("inspect --json f.aegis").json()["cipher"], name);
        reader.write("f.aegis", writer.read("f.aegis"));
        let run = reader.run("decrypt -v -k k -c f.aegis").ok();
        run.says(&format!("/s, {name}, portable")).prints(writer.read("f"));
    }
}

#[test]
fn any_number_of_threads_and_any_chunk_size() {
    let plaintext = pattern((17 << 20) + 123);
    let sandbox = Sandbox::new();
    sandbox.write("f", &plaintext);
    for (chunk_size, threads) in [("4k", 1), ("4k", 40), ("64KB", 2), ("1MiB", 7), ("16M", 64)] {
        let encrypt = format!("encrypt -k k --chunk-size {chunk_size} -j {threads} --no-sync");
        let decrypt = format!("decrypt -k k -j {threads}");
        sandbox.run(&format!("{encrypt} -f f")).ok();
        sandbox.pipe(&decrypt, sandbox.read("f.aegis")).ok().prints(&plaintext);
        sandbox.pipe_to_file(&encrypt, &plaintext, "g").ok();
        sandbox.run(&format!("{decrypt} -c g")).ok().prints(&plaintext);
    }
}

#[test]
fn no_two_files_share_a_key_stream() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.write("g", pattern(100));
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f g")).ok();
    let first = sandbox.read("f.aegis");
    let second = sandbox.read("g.aegis");
    let payload_start = first.len() - 132;
    assert_ne!(first[payload_start..][..16], second[payload_start..][..16]);
}

#[test]
fn the_defaults_are_those_of_the_manual() {
    let sandbox = Sandbox::with_plaintext(10);
    sandbox.run("encrypt --passphrase-file pw f").ok().silently();
    let claims = sandbox.run("inspect --json f.aegis").json();
    assert_eq!((&claims["cipher"], &claims["chunk_size"]), (&"aegis-256x4".into(), &65536.into()));
    assert!(sandbox.run("inspect f.aegis").stdout().contains("256 MiB, 3 passes, 4 lanes"));
    sandbox.run("decrypt --passphrase-file pw -o - f.aegis").ok().prints(pattern(10));
}

#[test]
fn armor_is_read_by_every_command_as_people_save_it() {
    let sandbox = Sandbox::with_plaintext(3 * CHUNK);
    sandbox.run(&format!("encrypt {SMALL_CHUNKS} -a f")).ok();
    let text = String::from_utf8(sandbox.read("f.aegis")).unwrap().replace('\n', " \r\n  ");
    let utf16: Vec<u8> =
        format!("\u{feff}\r\n{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("f.aegis", utf16);
    sandbox.run("verify -k k f.aegis").ok();
    let claims = sandbox.run("inspect --json f.aegis").ok().json();
    assert_eq!(
        (&claims["armored"], &claims["plaintext_size"]),
        (&true.into(), &(3 * CHUNK).into())
    );
    sandbox.run("rekey -k k --new-key other f.aegis").ok();
    sandbox.run("decrypt -k other -c f.aegis").ok().prints(pattern(3 * CHUNK));
}
