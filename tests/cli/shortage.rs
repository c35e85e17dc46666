//! A batch that runs short of descriptors, memory or space narrows and goes on.

use crate::sandbox::{Sandbox, pattern};
use crate::strace::{injecting, with_strace};

fn fill(sandbox: &Sandbox, files: usize, len: usize) {
    (0..files).for_each(|number| sandbox.write(format!("t/{number}"), pattern(len + number)));
}

fn round_trip(sandbox: &Sandbox, prefix: &str) {
    let original = sandbox.tree("t");
    for command in
        ["encrypt --rm", "rekey --new-key other", "verify -k other", "decrypt -k other --rm"]
    {
        let script = format!("{prefix} aegis-enc {command} -k k --recursive t");
        sandbox.sh(&script).ok().says("0 skipped, 0 failed");
    }
    assert!(sandbox.tree("t") == original);
}

#[test]
fn few_descriptors_and_little_memory_are_enough() {
    let sandbox = Sandbox::new();
    fill(&sandbox, 200, 200_000);
    sandbox.write("t/large", pattern(5 << 20));
    for limit in ["-n 64", "-n 12", "-v 40000", "-v 400000", "-d 20000"] {
        round_trip(&sandbox, &format!("ulimit {limit};"));
    }
}

#[test]
fn room_for_one_more_file_is_enough() {
    for name in ["tmpfs", "ext4"] {
        for (files, len, free_mb) in [(30, 2_700_000, 9), (100, 500_000, 2)] {
            let Some(sandbox) = Sandbox::on(name, 110) else { continue };
            fill(&sandbox, files, len);
            let leave = format!("$(($(df -B1 --output=avail . | tail -n1) - {free_mb}000000))");
            sandbox.sh(&format!("sync -f .; fallocate -l {leave} filler")).ok();
            round_trip(&sandbox, "");
        }
    }
}

#[test]
fn a_shortage_at_any_step_is_tried_again() {
    let Some(sandbox) = with_strace(0) else { return };
    fill(&sandbox, 70, 100);
    for fault in ["writev:error=EDQUOT:when=9", "linkat:error=ENOSPC:when=9"] {
        let encrypt = format!("{} aegis-enc encrypt -k k -j 2 -f --recursive t", injecting(fault));
        sandbox.sh(&encrypt).ok().says("70 files encrypted");
    }
}

#[test]
fn a_full_disk_fails_only_what_cannot_fit() {
    let Some(sandbox) = Sandbox::on("tmpfs", 4) else { return };
    fill(&sandbox, 20, 100);
    sandbox.write("t/10", pattern(3 << 20));
    sandbox
        .run("encrypt -k k --rm --recursive t")
        .exits(1)
        .says("No space")
        .says("19 files encrypted");
    assert!(sandbox.has("t/10") && !sandbox.has("t/10.aegis"));
}
