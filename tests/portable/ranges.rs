//! `--offset`, `--length` and `--salvage`.

use crate::sandbox::{CHUNK, FRAME, HEADER, SMALL_CHUNKS, Sandbox, pattern};

#[test]
fn ranges_match_slices_from_files_pipes_and_armor() {
    // The largest file is over 1 MiB, so the program reads it at offsets.
    for len in [0, CHUNK, 2 * CHUNK + 1, 300 * CHUNK] {
        let sandbox = Sandbox::with_plaintext(len);
        let plaintext = pattern(len);
        sandbox.run(&format!("encrypt {SMALL_CHUNKS} f")).ok();
        sandbox.run(&format!("encrypt {SMALL_CHUNKS} f -a -o text")).ok();
        for offset in [0, 1, CHUNK - 1, CHUNK, len, len + 5 * CHUNK] {
            for length in [0, 1, CHUNK + 1, len] {
                let slice = &plaintext[offset.min(len)..(offset + length).min(len)];
                let decrypt = format!("decrypt -k k --offset {offset} --length {length}");
                sandbox.run(&format!("{decrypt} -c f.aegis")).ok().prints(slice);
                sandbox.run(&format!("{decrypt} -c text")).ok().prints(slice);
                sandbox.pipe(&decrypt, sandbox.read("f.aegis")).ok().prints(slice);
            }
        }
        sandbox.run("decrypt -k k --offset 1 -c f.aegis").ok().prints(&plaintext[len.min(1)..]);
    }
}

#[test]
fn a_truncated_file_never_gives_a_short_success() {
    for frames in [2, 300] {
        let sandbox = Sandbox::with_ciphertext(400 * CHUNK);
        sandbox.write("f.aegis", &sandbox.read("f.aegis")[..HEADER + frames * FRAME]);
        let end = frames * CHUNK;
        for (offset, length) in [(end - 1, 2), (end, 0), (end, 1), (end + 9 * CHUNK, 1)] {
            let decrypt = format!("decrypt -k k --offset {offset} --length {length} -o out");
            sandbox.refuses(&format!("{decrypt} f.aegis"), 4, "truncated");
            let piped = sandbox.changes_nothing(|| sandbox.pipe(&decrypt, sandbox.read("f.aegis")));
            piped.exits(4).says("truncated");
        }
        sandbox.run("decrypt -k k --length 10 -c f.aegis").ok().prints(pattern(10));
    }
}

#[test]
fn salvage_loses_one_chunk_for_each_bad_frame() {
    let sandbox = Sandbox::with_ciphertext(4 * CHUNK + 100);
    let salvage = "decrypt -k k --salvage -f -o out f.aegis";
    let mut expected = pattern(4 * CHUNK + 100);
    sandbox.run(salvage).ok().silently();
    assert!(sandbox.read("out") == expected);

    sandbox.flip_byte("f.aegis", HEADER - 1);
    sandbox.run(salvage).exits(6).says("its checksum is wrong");
    assert!(sandbox.read("out") == expected);

    sandbox.flip_byte("f.aegis", HEADER + FRAME + 5);
    expected[CHUNK..2 * CHUNK].fill(0);
    sandbox.run(&format!("{salvage} -q")).exits(6).says("plaintext bytes 4096-8191");
    assert!(sandbox.read("out") == expected);

    sandbox.flip_byte("f.aegis", HEADER + 4 * FRAME);
    let piped = sandbox.pipe("decrypt -k k --salvage", sandbox.read("f.aegis"));
    piped.exits(6).says("from byte 16384 on").prints(&expected[..4 * CHUNK]);
    sandbox
        .refuses("decrypt -k other --salvage -o none f.aegis", 4, "it does not open")
        .never_says("--salvage");
}

#[test]
fn salvage_finds_the_true_magic_cipher_and_chunk_size() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK + 100);
    let whole = sandbox.read("f.aegis");
    for (bytes, value) in
        [(9..10, 33), (9..10, 0), (10..11, 13), (10..11, 99), (0..8, 0), (0..1, b'?'), (0..11, 0)]
    {
        let mut damaged = whole.clone();
        damaged[bytes].fill(value);
        sandbox.write("bad", &damaged);
        let salvage = "decrypt -k k --salvage";
        for run in [sandbox.run(&format!("{salvage} -c bad")), sandbox.pipe(salvage, &damaged)] {
            let run = run.exits(6);
            run.says("the header is damaged").never_says("zeros").prints(pattern(3 * CHUNK + 100));
        }
    }
    // With the MAC gone too, nothing shows the true chunk size.
    sandbox.flip_byte("f.aegis", 10);
    sandbox.flip_byte("f.aegis", HEADER - 20);
    sandbox.refuses("decrypt -k k --salvage -o out f.aegis", 4, "nothing could be salvaged");
    sandbox.write("old", "age-encryption.org/v1\n");
    sandbox.refuses("decrypt -k k --salvage -o out old", 4, "an age file");
}
