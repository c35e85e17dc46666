//! Parity, beside age and par2.

use crate::workshop::{Contender, Workshop};
use crate::{print_head, print_row};

/// Zeroes one sector in each hundred of a file of 1 GiB, at no regular distance.
fn spoil(file: &str) -> String {
    format!(
        "for i in $(seq 0 2620); do
            dd if=/dev/zero of={file} bs=4K seek=$((i * 100 + i * i % 97)) count=1 conv=notrunc status=none
        done"
    )
}

pub fn parity(workshop: &Workshop) {
    workshop.sh(&format!(
        "head -c 1G /dev/urandom > plain; age -R pair.pub plain > age.sealed
        aegis-enc encrypt -k pair --parity 5 -o whole plain; cp whole spoiled; {}",
        spoil("spoiled")
    ));
    print_head("Seconds for 1 GiB at 5%", &["aegis-enc", "the peer", "our peak MiB"]);
    let race = |label: &str, rounds, tidy: &str, scripts: [&str; 2]| {
        workshop.sh(tidy);
        let peak = format!("{:.0}", workshop.peak_mib(scripts[0]));
        let seconds = workshop.race(rounds, tidy, scripts.map(|it| Contender::Script(it.into())));
        print_row(label, seconds.iter().map(|it| format!("{it:.2}")).chain([peak]));
    };
    let write = "aegis-enc encrypt -k pair --parity 5 < plain > /dev/null";
    race("write, beside age with no parity", 7, "", [write, "age -R pair.pub < plain > /dev/null"]);
    let read = "aegis-enc decrypt -k pair < whole > /dev/null";
    race("read, beside age", 7, "", [read, "age -d -i pair < age.sealed > /dev/null"]);
    race(
        "write, beside `par2 create -r5`",
        1,
        "rm -f *.par2",
        [write, "par2 create -qq -r5 plain"],
    );

    // par2 cannot repair scattered sectors at 5%, since each one spoils a block of 512 KiB. So it
    // is given the same amount of damage in one run.
    let tidy = "rm -f plain.1; cp spoiled ours; sync -f .
        dd if=/dev/zero of=plain bs=4K seek=1000 count=2621 conv=notrunc status=none";
    let repairs = ["aegis-enc repair -q ours", "par2 repair -qq plain.par2"];
    race("repair 1% of sectors, beside `par2 repair`", 1, tidy, repairs);
    workshop
        .sh("aegis-enc repair -q ours; cmp ours whole; rm -f plain* whole spoiled ours *.sealed");
}
