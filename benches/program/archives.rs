//! `pack`, `list` and `unpack` beside the pipeline of tar, zstd and age.

use crate::workshop::{Contender, Workshop};
use crate::{print_head, print_row};

/// Moved, because ext4 searches past each freshly deleted inode when it makes a file.
const CLEAR: &str =
    "if test -e out; then find out -size +1M -delete; mv out $(mktemp -u used-XXXXXX); fi
    mkdir out; rm -f new; sync -f .";

pub fn archives(workshop: &Workshop) {
    workshop.sh("mkdir noise; head -c 1200M /dev/urandom | split -b 150M - noise/; echo small > noise/ad-small");
    print_head("Archives", &["aegis-enc", "tar, zstd and age"]);
    let race = |label: &str, scripts: [String; 2]| {
        let seconds = workshop.race(5, CLEAR, scripts.map(Contender::Script));
        print_row(&format!("{label}, seconds"), seconds.iter().map(|it| format!("{it:.2}")));
    };
    for (label, tree) in [("/usr/include", "/usr/include"), ("1.2 GB of noise", "noise")] {
        let pack = |ours: &str, theirs: &str| {
            [
                format!("aegis-enc pack -R pair.pub -f --no-sync -o {ours} {tree}"),
                format!("tar c {tree} | zstd -T0 | age -R pair.pub > {theirs}"),
            ]
        };
        pack("ours", "theirs").iter().for_each(|script| drop(workshop.sh(script)));
        race(&format!("pack {label}"), pack("new", "new"));
        let sizes = workshop.sh("stat -c %s ours theirs");
        print_row(
            "its size, MB",
            sizes.lines().map(|it| format!("{:.2}", it.parse::<f64>().unwrap() / 1e6)),
        );
        race(
            "unpack it",
            [
                "aegis-enc unpack -k pair --no-sync ours -C out".into(),
                "age -d -i pair theirs | zstd -d | tar x -C out".into(),
            ],
        );
    }

    print_head("Milliseconds in that 1.2 GB", &["by the index", "through the stream"]);
    for (label, command) in
        [("list", "list -k pair IN"), ("one small file", "unpack -k pair -c IN noise/ad-small")]
    {
        let scripts = [command.replace("IN", "ours"), command.replace("IN", "<(cat ours)")];
        let seconds =
            workshop.race(5, "", scripts.map(|it| Contender::Script(format!("aegis-enc {it}"))));
        print_row(label, seconds.iter().map(|it| format!("{:.0}", it * 1e3)));
    }

    print_head("Peak MiB on two threads", &["pack", "list", "unpack"]);
    let peaks = |label: &str, tree: &str| {
        workshop.sh(CLEAR);
        let commands = [
            &format!("pack -j 2 -k key -o new {tree}"),
            "list -k key new > /dev/null",
            "unpack -j 2 -k key --no-sync new -C out",
        ];
        print_row(
            label,
            commands.map(|it| format!("{:.0}", workshop.peak_mib(&format!("aegis-enc {it}")))),
        );
    };
    peaks("that 1.2 GB", "noise");
    for (first, last) in [(1, 20), (21, 200)] {
        workshop.sh(&format!(
            "for folder in $(seq {first} {last}); do
                mkdir -p many/$folder; head -c 1000K /dev/urandom | split -a 3 -b 1K - many/$folder/
            done"
        ));
        peaks(&format!("{last},000 files"), "many");
    }
    workshop.sh("rm -rf noise many out new ours theirs used-*");
}
