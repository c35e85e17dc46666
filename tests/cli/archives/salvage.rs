//! Damaged archives.

use std::collections::BTreeSet;

use super::noise;
use crate::sandbox::{HEADER, Sandbox};

const FILES: u8 = 40;
const FILE_LEN: usize = 500_000;
/// The most files that reach into one zstd frame.
const IN_A_FRAME: usize = (4 << 20) / FILE_LEN + 2;

/// With the folder `t`, and its archive `whole`. The file `t/20` is itself an archive's plaintext.
fn with_large_archive() -> Sandbox {
    let sandbox = Sandbox::new();
    (0..FILES).for_each(|number| sandbox.write(format!("t/{number:02}"), noise(number, FILE_LEN)));
    sandbox.write("inner/file", noise(99, FILE_LEN));
    sandbox.sh("aegis-enc pack -k k -c inner | aegis-enc decrypt -k k > t/20; aegis-enc pack -k k -o whole t").ok();
    sandbox
}

/// Checks that all that `command` restores is right. Returns the names of the rest, and what it said.
fn salvage(sandbox: &Sandbox, command: &str) -> (BTreeSet<String>, String) {
    let said = sandbox
        .sh(&format!("rm -rf out; {command} -k k --salvage --no-sync -C out"))
        .exits(6)
        .stderr();
    let (original, restored) = (sandbox.tree("t"), sandbox.tree("out/t"));
    assert!(
        restored.iter().all(|(path, contents)| original.get(path) == Some(contents))
            && !sandbox.has("out/inner")
    );
    let lost = original.keys().filter(|path| !restored.contains_key(*path));
    (lost.map(|path| format!("t/{}", path.display())).collect(), said)
}

#[test]
fn damage_costs_only_the_files_in_its_frame_with_or_without_the_index() {
    let sandbox = with_large_archive();
    let whole = sandbox.read("whole");
    // The third takes a marker with it, so that the search for the next passes the inner archive.
    for at in [HEADER + 5, 6 << 20, (8 << 20) + 2000, 17 << 20] {
        for loses_index in [false, true] {
            sandbox.write("a", &whole);
            sandbox.flip_byte("a", at);
            if loses_index {
                sandbox.flip_byte("a", whole.len() - 1);
            }
            for (command, has_index) in
                [("aegis-enc unpack a", !loses_index), ("cat a | aegis-enc unpack -", false)]
            {
                let (mut lost, said) = salvage(&sandbox, command);
                assert!(!loses_index || lost.remove("t/39"), "{said}");
                assert!((1..=IN_A_FRAME).contains(&lost.len()), "{command} at {at} lost {lost:?}");
                let named = said
                    .lines()
                    .filter_map(|it| it.strip_prefix("aegis-enc: ")?.strip_suffix(": lost"));
                match has_index {
                    true => assert_eq!(named.map(String::from).collect::<BTreeSet<_>>(), lost),
                    false => assert!(said.contains("their names with them"), "{said}"),
                }
            }
        }
    }
}

#[test]
fn without_salvage_damage_stops_the_run_but_not_that_of_a_file_elsewhere() {
    let sandbox = with_large_archive();
    sandbox.flip_byte("whole", 6 << 20);
    sandbox.run("unpack -k k whole -C out").exits(4).says("unpack --salvage");
    assert!(sandbox.tree("out/t").into_iter().eq(sandbox.tree("t").into_iter().take(12)));
    sandbox.run("unpack -k k whole -C most --exclude '1?'").exits(4);
    sandbox.run("unpack -k k -c whole t/30").ok().prints(sandbox.read("t/30"));
    sandbox.run("unpack -k k -c --salvage whole t/13").exits(4).says("nothing could be salvaged");
}

#[test]
fn a_cut_is_noticed_even_if_it_takes_only_the_last_frame() {
    let sandbox = with_large_archive();
    sandbox.sh("head -c 10M whole > a").ok();
    assert_eq!(salvage(&sandbox, "aegis-enc unpack a").0.len(), 20);
    // All of this tar comes before the frame that is missing.
    sandbox.sh("tar -c -b 1024 pw | aegis-enc encrypt -k k | head -c -32 > cut").ok();
    sandbox.run("unpack -k k cut -C small").exits(4).says("truncated");
    sandbox.run("list -k k cut").exits(4).prints("pw\n");
}

#[test]
fn a_plain_tar_loses_only_the_file_whose_data_is_damaged() {
    let sandbox = with_large_archive();
    sandbox.sh("tar -c --sort=name t | aegis-enc encrypt -k k > a").ok();
    sandbox.flip_byte("a", 5 * FILE_LEN + FILE_LEN / 2);
    let (lost, said) = salvage(&sandbox, "aegis-enc unpack a");
    assert!(
        lost == BTreeSet::from(["t/05".into()])
            && said.contains("t/05: lost")
            && !said.contains("their names")
    );
}
