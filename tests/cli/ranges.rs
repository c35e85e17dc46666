//! Ranges of a sparse file, and salvage of edited armor. The other tests are in `tests/portable`.

use crate::sandbox::{CHUNK, SMALL_CHUNKS, Sandbox, pattern};

#[test]
fn a_range_does_not_read_the_rest_of_a_huge_file() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK);
    // A hole, which would take minutes to read.
    if sandbox.can("truncate -s 4T f.aegis") {
        sandbox.run("decrypt -k k --length 5K -c f.aegis").ok().prints(pattern(5120));
        let far = "decrypt -k k --offset 3T --length 1 -c f.aegis";
        sandbox.run(far).exits(4).says(&format!("plaintext bytes {}-", 3_u64 << 40));
    }
}

#[test]
fn salvage_goes_past_damaged_armor() {
    let sandbox = Sandbox::with_plaintext(2 * CHUNK + 100);
    sandbox.run(&format!("encrypt {SMALL_CHUNKS} -a f")).ok();
    let mut expected = sandbox.read("f");
    let salvage =
        |spoil| sandbox.sh(&format!("{spoil} f.aegis | aegis-enc decrypt -k k --salvage"));
    salvage("sed '$d'").exits(6).says("before the END line").prints(&expected);
    salvage("sed '$r f.aegis'").exits(6).says("a second block").prints(&expected);
    expected[..CHUNK].fill(0);
    for wrong in ["!", "=", "-", "é"] {
        let run = sandbox.sh(&format!(
            "sed '10s/[^A]/{wrong}/' f.aegis | tee bad | aegis-enc decrypt -k k --salvage"
        ));
        run.exits(6).says("line 10").says("bytes 0-").prints(&expected);
    }
    sandbox.sh("sed -i '100s/[^A]/!/' bad").ok();
    sandbox.refuses("verify -k k bad", 4, "damaged: plaintext bytes 0-8191").says("line 10");
}
