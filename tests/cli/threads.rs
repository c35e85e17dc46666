//! Trees large enough for helper threads give the same result with any number of them.

use crate::archives::{assert_same, describe};
use crate::attributes::set_attribute;
use crate::sandbox::{Sandbox, pattern};

/// A thousand files in `t`, a few of them too large to wait in memory.
fn fill(sandbox: &Sandbox) {
    for number in 0..1000 {
        let len = if number % 97 == 0 { 200_000 } else { number };
        sandbox.write(format!("t/{}/{number:03}", number / 300), pattern(len));
    }
}

#[test]
fn unpack_gives_the_same_tree_with_any_threads_and_descriptors() {
    let Some(sandbox) = Sandbox::on("ext4", 200) else { return };
    fill(&sandbox);
    set_attribute(&sandbox.path("t/2/600"), "user.note", b"kept");
    let prepare = "ln t/0/001 t/0/002-twin; ln t/0/097 t/3/twin; chmod 640 t/1/*0
        aegis-enc pack -k k -o a t";
    sandbox.sh(prepare).ok();
    let original = describe(&sandbox, "t");
    for (limit, options) in
        [("-n 1024", "-j 1"), ("-n 140", "-j 4"), ("-Sn 20", "-j 4"), ("-n 256", "-j 2 --no-sync")]
    {
        let unpack = format!("aegis-enc unpack -k k a -C out {options}");
        let script = format!("rm -rf out; ulimit {limit}; {unpack} && {unpack} --force");
        sandbox.sh(&script).ok().silently();
        assert_same(&original, &describe(&sandbox, "out/t"), &script);
    }
}

#[test]
fn unpack_on_a_full_disk_says_so_once_and_names_only_whole_files() {
    let Some(sandbox) = Sandbox::on("ext4", 40) else { return };
    fill(&sandbox);
    let leave = "$(($(df -B1 --output=avail . | tail -n1) - 2000000))";
    sandbox.sh(&format!("aegis-enc pack -k k -o a t; sync -f .; fallocate -l {leave} filler")).ok();
    let unpack = "unpack -k k -j 4 a -C out";
    let said = sandbox.run(unpack).exits(1).stderr();
    assert_eq!(said.matches("No space").count(), 1, "{said}");
    let (original, restored) = (sandbox.tree("t"), sandbox.tree("out/t"));
    assert!(restored.len() > 10 && restored.len() < original.len());
    assert!(restored.iter().all(|(path, contents)| original.get(path) == Some(contents)));

    sandbox.sh(&format!("rm filler; aegis-enc {unpack} --skip-existing")).ok();
    assert!(sandbox.tree("out/t") == original);
}

#[test]
fn update_finds_each_stale_output_among_many() {
    let sandbox = Sandbox::new();
    fill(&sandbox);
    let update = "encrypt -k k --recursive --update t --output-dir m";
    sandbox.sh(&format!("touch -d 2020-02-02 t/*/*; aegis-enc {update} --no-sync")).ok();
    let spoil = "set -e; echo more >> t/0/000; rm m/t/0/127.aegis; truncate -s -1 m/t/0/128.aegis
        aegis-enc rekey -k k --new-key other --preserve m/t/1/555.aegis
        touch -d 2021-01-01 t/3/999";
    sandbox.sh(spoil).ok();
    let stale = ["0/000", "0/127", "0/128", "1/555", "3/999"];
    let wanted: String = stale.iter().map(|name| format!("write m/t/{name}.aegis\n")).collect();
    for threads in ["-j 1", "-j 3", ""] {
        sandbox.run(&format!("{update} --dry-run {threads}")).ok().prints(&wanted);
    }
}
