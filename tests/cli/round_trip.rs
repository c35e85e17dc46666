//! What goes in comes out.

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
            let pipe = format!(
                "cat f | aegis-enc encrypt {SMALL_CHUNKS} {armor} | aegis-enc decrypt -k k"
            );
            sandbox.sh(&pipe).ok().silently().prints(pattern(len));
        }
    }
}

#[test]
fn every_cipher_opens_on_the_portable_back_end() {
    let sandbox = Sandbox::with_plaintext(5 * CHUNK + 7);
    for cipher in ["128", "128L", "128x2", "128X4", "256", "256x2", "256x4"] {
        sandbox.run(&format!("encrypt {SMALL_CHUNKS} -f --cipher AEGIS-{cipher} f")).ok();
        let named = format!("aegis-{}", cipher.to_lowercase());
        assert_eq!(sandbox.run("inspect --json f.aegis").json()["cipher"], named);
        sandbox
            .sh("AEGIS_ENC_BACKEND=portable aegis-enc decrypt -v -k k -c f.aegis")
            .ok()
            .says(&format!("/s, {named}, portable"))
            .prints(sandbox.read("f"));
    }
}

#[test]
fn any_number_of_threads_and_any_chunk_size() {
    let sandbox = Sandbox::with_plaintext((17 << 20) + 123);
    for (chunk_size, threads) in [("4k", 1), ("4k", 40), ("64KB", 2), ("1MiB", 7), ("16M", 64)] {
        let encrypt = format!("aegis-enc encrypt -k k --chunk-size {chunk_size} -j {threads}");
        let decrypt = format!("aegis-enc decrypt -k k -j {threads}");
        sandbox.sh(&format!("{encrypt} --no-sync -f f && cat f.aegis | {decrypt} | cmp - f")).ok();
        sandbox.sh(&format!("cat f | {encrypt} --no-sync > g && {decrypt} -c g | cmp - f")).ok();
    }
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
fn no_two_files_share_a_key_stream() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh(&format!("cp f g && aegis-enc encrypt --passphrase-file pw {CHEAP} f g")).ok();
    let [f, g] = ["f.aegis", "g.aegis"].map(|name| sandbox.read(name));
    assert_ne!(f[f.len() - 132..][..16], g[g.len() - 132..][..16]);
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

#[test]
fn endless_white_space_ends() {
    let sandbox = Sandbox::new();
    for start in ["", "-----BEGIN AEGIS ENCRYPTED FILE-----"] {
        let script = format!("aegis-enc decrypt -k k < <(echo '{start}'; yes ' ')");
        sandbox.sh_refuses(&script, 4, "endless white space");
    }
}

#[test]
fn memory_does_not_grow_with_the_stream_or_the_threads() {
    let sandbox = Sandbox::new();
    if !sandbox.can("/usr/bin/time true") {
        return;
    }
    for (options, most_mib) in [("-j 2", 16), ("-j 2 -a", 16), ("-j 500 --chunk-size 16M", 96)] {
        let timed = "/usr/bin/time -f %M aegis-enc";
        let script = format!(
            "head -c 200M /dev/zero | {timed} encrypt -k k {options} | {timed} decrypt -k k {} | wc -c",
            options.split(" -").next().unwrap()
        );
        let peaks = sandbox.sh(&script).ok().prints("209715200\n").stderr();
        let peaks: Vec<u32> = peaks.lines().map(|kib| kib.parse().unwrap()).collect();
        assert!(peaks.len() == 2 && peaks.iter().all(|kib| *kib < most_mib << 10), "{peaks:?}");
    }
}
