//! The paths beside the main one: armor, a CPU without AES, a cold file, and pipes.

use crate::workshop::{Contender, Workshop};
use crate::{print_head, print_row};

pub fn paths(workshop: &Workshop) {
    workshop.sh("head -c 1G /dev/urandom > plain
        aegis-enc encrypt -k pair -o ours plain; aegis-enc encrypt -k pair -a -o ours.txt plain
        age -R pair.pub -o age plain; age -a -R pair.pub -o age.txt plain; sync -f .");
    print_head("Seconds for 1 GiB", &["aegis-enc", "with `-j1`", "the peer", "times the peer"]);
    let race = |label: &str, rounds, tidy: &str, ours: &str, peer: &str| {
        let ours = |tool: &str| ours.replace("-k pair", &format!("-k pair {tool}"));
        let scripts = [ours(""), ours("-j1"), peer.into()];
        let scripts = scripts.map(|it| Contender::Script(it + " > /dev/null"));
        let seconds = workshop.race(rounds, tidy, scripts);
        let ratio = format!("{:.1}", seconds[2] / seconds[0]);
        print_row(label, seconds.iter().map(|it| format!("{it:.2}")).chain([ratio]));
    };
    for (verb, age, ours, theirs, armored) in [
        ("encrypt", "age -R pair.pub", "plain", "plain", "-a <"),
        ("decrypt", "age -d -i pair", "ours", "age", "<"),
    ] {
        let (tool, text) =
            (format!("aegis-enc {verb} -k pair"), if ours == "ours" { ".txt" } else { "" });
        race(
            &format!("{verb} armor, beside age"),
            5,
            "",
            &format!("{tool} {armored} {ours}{text}"),
            &format!("{age} {armored} {theirs}{text}"),
        );
        race(
            &format!("{verb} on one core without AES, beside age"),
            3,
            "",
            &format!("taskset 1 {tool} --backend portable < {ours}"),
            &format!("GODEBUG=cpu.all=off taskset 1 {age} < {theirs}"),
        );
        race(
            &format!("{verb} a cold file, beside cat"),
            15,
            &format!("dd if={ours} iflag=nocache count=0"),
            &format!("{tool} -c {ours}"),
            &format!("cat {ours}"),
        );
        race(
            &format!("{verb} between pipes, beside cat"),
            15,
            "",
            &format!("cat {ours} | {tool} | cat"),
            &format!("cat {ours} | cat | cat"),
        );
    }
    workshop.sh("rm plain ours* age*");
}

/// The default number of threads beside one thread, with and without a busy loop for each CPU.
pub fn busy(workshop: &Workshop) {
    workshop.sh("head -c 1G /dev/urandom > plain");
    print_head("Seconds for 1 GiB to tmpfs", &["default", "`-j1`"]);
    let output = format!("/dev/shm/aegis-enc-bench-{}", std::process::id());
    let loops =
        "for _ in $(seq $(nproc)); do while :; do :; done & done; trap 'kill $(jobs -p)' EXIT";
    for (label, neighbours) in [("idle", ":"), ("beside busy loops", loops)] {
        let script = |threads| {
            Contender::Script(format!(
                "{neighbours}; aegis-enc encrypt -k key {threads} -o {output} plain"
            ))
        };
        // Some virtual machines give idle memory back to the host, and are slow to regain it.
        let warm = format!("rm -f {output}; cp plain {output}; rm {output}");
        let seconds = workshop.race(11, &warm, ["", "-j1"].map(script));
        print_row(label, seconds.iter().map(|seconds| format!("{seconds:.2}")));
    }
    workshop.sh(&format!("rm plain {output}"));
}
