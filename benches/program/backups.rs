//! Histories beside restic and borg, on a copy of the folders in the variable `TREE`.

use std::env;

use crate::workshop::{Contender, PUT_OUT_ASIDE, Workshop};
use crate::{print_head, print_row};

const SECRETS: &str = "export RESTIC_PASSWORD=x RESTIC_CACHE_DIR=$PWD/cache BORG_PASSPHRASE=x BORG_BASE_DIR=$PWD/cache";
const BACK_UP: [&str; 3] = [
    "aegis-enc backup -k key tree --to ours",
    "restic -q -r restic backup tree",
    "borg create -C zstd,3 borg::$(date +%s%N) tree",
];
const RESTORE: [&str; 3] = [
    "aegis-enc unpack -k key ours -C out",
    "restic -q -r restic restore latest --target out; sync -f out",
    "mkdir out; cd out; borg extract ../borg::$(borg list --short --last 1 ../borg); sync -f .",
];

fn race(workshop: &Workshop, label: &str, tidy: &str, scripts: [&str; 3]) {
    let contenders = scripts.map(|script| Contender::Script(format!("{SECRETS}; {script}")));
    let seconds = workshop.race(3, &format!("{SECRETS}; {tidy}"), contenders);
    print_row(&format!("{label}, seconds"), seconds.iter().map(|seconds| format!("{seconds:.2}")));
}

fn print_sizes(workshop: &Workshop, label: &str) {
    let sizes = workshop.sh("du -sb ours restic borg | cut -f1");
    print_row(
        &format!("{label}, MB"),
        sizes.lines().map(|len| format!("{:.0}", len.parse::<f64>().unwrap() / 1e6)),
    );
}

pub fn backups(workshop: &Workshop) {
    let source = env::var("TREE").unwrap_or("/usr/share /usr/include".into());
    let facts = workshop.sh(&format!(
        "mkdir tree; cp -a {source} tree; sleep 3
         echo -n $(find tree | wc -l) entries, $(($(du -sb tree | cut -f1) / 1000000)) MB"
    ));
    print_head(&facts, &["aegis-enc", "restic", "borg"]);
    let start = "rm -rf ours restic borg cache; restic -q -r restic init; borg init -e repokey borg 2> /dev/null; sync -f .";
    race(workshop, "first backup", start, BACK_UP);
    if workshop.has_program("vmtouch") {
        race(
            workshop,
            "the same, cold",
            &format!("{start}; vmtouch -qe tree 2> /dev/null"),
            BACK_UP,
        );
    }
    let all = format!("{SECRETS}; {}", BACK_UP.join("; "));
    workshop.sh(&format!("{SECRETS}; {start}; {all}"));
    print_sizes(workshop, "its size");
    race(workshop, "nothing changed", "", BACK_UP);
    // Some virtual machines give idle memory back to the host, and are slow to regain it.
    let warm = "find ours restic borg -type f -exec cat {} + > /dev/null; head -c 2G /dev/zero > warm; rm warm";
    race(workshop, "restore, synced", &format!("{PUT_OUT_ASIDE}; {warm}"), RESTORE);
    for day in 0..30 {
        workshop.sh(&format!(
            "find tree -type f | sort | awk 'NR % 100 == {day}' | while IFS= read -r file; do echo {day} >> \"$file\"; done; {all}"
        ));
    }
    print_sizes(workshop, "after 30 days of appending to 1% of the files");
    workshop.sh("rm -rf tree ours restic borg cache out used-*");
}

pub fn million(workshop: &Workshop) {
    print_head("Small files", &["first, seconds", "MiB", "nothing changed, seconds", "MiB"]);
    for (first, last) in [(1, 100), (101, 1000)] {
        workshop.sh(&format!(
            "for folder in $(seq {first} {last}); do
                 mkdir -p tree/$folder; head -c 50000 /dev/urandom | split -a 3 -b 50 - tree/$folder/file-
             done; sleep 3; sync -f ."
        ));
        let mut cells = Vec::new();
        for tidy in ["rm -rf ours", ""] {
            let seconds = workshop.race(3, tidy, [Contender::Script(BACK_UP[0].into())]);
            workshop.sh(tidy);
            cells.extend([
                format!("{:.2}", seconds[0]),
                format!("{:.0}", workshop.peak_mib(BACK_UP[0])),
            ]);
        }
        print_row(&format!("{last}000"), cells);
    }
    workshop.sh("rm -rf tree ours");
}
