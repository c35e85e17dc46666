//! How a history's costs grow with its size and its age.

use crate::backups::{OUR_BACKUP, REWRITE_BLOCKS, WARM_MEMORY, print_seconds, python};
use crate::workshop::{Contender, Workshop};
use crate::{print_head, print_row};

const NO_HISTORY: &str = "rm -rf ours state";

/// The seconds and the peak MiB of one run of `command`. The seconds in brackets are the program's own CPU
/// time, which leaves out the kernel and the disk.
fn cost(workshop: &Workshop, command: &str) -> [String; 2] {
    let figures = workshop
        .sh(&format!("/usr/bin/time -f '%e (%U) %M' -o cost {command} > /dev/null; cat cost"));
    let (seconds, kib) = figures.trim().rsplit_once(' ').unwrap();
    [seconds.into(), format!("{:.0}", kib.parse::<f64>().unwrap() / 1024.0)]
}

fn print_costs(workshop: &Workshop, label: &str, change: &dyn Fn()) {
    // The untimed backup brings the files back into the page cache, which some virtual machines empty.
    workshop.sh(&format!("{NO_HISTORY}; {OUR_BACKUP}; {NO_HISTORY}; sync -f ."));
    let mut cells = Vec::from(cost(workshop, OUR_BACKUP));
    change();
    let verify = "aegis-enc verify -q -k key ours";
    let compare = format!("{verify} --against tree");
    for command in [OUR_BACKUP, "aegis-enc restore -k key ours -c", verify, &compare] {
        cells.extend(cost(workshop, command));
    }
    print_row(label, cells);
}

pub fn growth(workshop: &Workshop) {
    let runs = ["first backup", "a night", "restore -c", "verify", "verify --against"];
    print_head("Seconds and peak memory", runs.map(|run| [run, "MiB"]).as_flattened());
    for mib in [400, 4000] {
        workshop.sh(&format!("mkdir -p tree; head -c {mib}M /dev/urandom > tree/file"));
        print_costs(workshop, &format!("one file of {mib} MiB"), &|| {
            python(workshop, REWRITE_BLOCKS)
        });
    }
    workshop.sh("rm tree/file");
    for (first, last) in [(1, 100), (101, 1000)] {
        python(
            workshop,
            &format!(
                "for folder in range({first}, {last} + 1):
    os.mkdir(f'tree/{{folder}}')
    for number in range(1000):
        path = f'tree/{{folder}}/file-{{number}}'
        with open(path, 'wb') as file: file.write(os.urandom(50))
        os.utime(path, ns=(0, random.randrange(10 ** 18)))"
            ),
        );
        print_costs(workshop, &format!("{last}000 small files"), &|| {
            drop(workshop.sh("date > tree/log"))
        });
    }
    workshop.sh(&format!("rm -rf tree; {NO_HISTORY}"));
}

/// A real snapshot of a sparse terabyte is given made-up pieces in place of its hole.
pub fn terabyte(workshop: &Workshop) {
    workshop.sh(&format!(
        "mkdir tree; head -c 2M /dev/urandom > tree/a; truncate -s 1000000000000 tree/file
        touch -d yesterday tree/*; sleep 1; {OUR_BACKUP}; aegis-enc decrypt -k key -c ours/*.snapshot.aegis | zstd -d > lines"
    ));
    python(
        workshop,
        r#"import json
lines = open('lines').readlines(); part = json.loads(lines[-1])['parts'][0]['name']
with open('lines', 'w') as output:
    output.writelines(lines[:-2])
    left = 10 ** 12; offset = 0
    while left:
        size = min(left, 1 << 20, (128 << 10) + int(random.expovariate(1 / (128 << 10))))
        output.write(f'{{"type":"piece","size":{size},"part":"{part}","offset":{offset},"hash":"{random.randbytes(16).hex()}"}}\n')
        left -= size; offset = (offset + size + 600) % (254 << 20)
    output.write(lines[-1])"#,
    );
    workshop.sh(
        "zstd -1 < lines | aegis-enc encrypt -k key -f -o ours/*.snapshot.aegis; date > tree/log",
    );
    print_head("A terabyte's pieces", &["seconds", "peak MiB"]);
    print_row("a night", cost(workshop, OUR_BACKUP));
    print_row("list", cost(workshop, "aegis-enc list -k key ours"));
    print_row("prune", cost(workshop, "aegis-enc prune -n -k key ours --keep-last 1"));
    println!(
        "\nIts snapshot has {} MB.",
        workshop.sh("echo -n $(($(stat -c %s ours/000002*.snapshot.aegis) / 1000000))")
    );
    workshop.sh(&format!("rm -rf tree lines; {NO_HISTORY}"));
}

/// An image is rewritten in place for 300 nights, of which `prune` keeps the last 7.
pub fn age(workshop: &Workshop) {
    let restore = || {
        let script = Contender::Script("aegis-enc restore -k key ours -C out".into());
        workshop.race(5, &format!("rm -rf out; sync -f .; {WARM_MEMORY}"), [script])[0]
    };
    let megabytes = || workshop.sh("echo -n $(($(du -sb ours | cut -f1) / 1000000))");
    workshop.sh(&format!("mkdir tree; head -c 256M /dev/urandom > tree/file; {OUR_BACKUP}"));
    let first_seconds = restore();
    let first_size = megabytes();
    let night = format!("{OUR_BACKUP} && aegis-enc prune -k key ours --keep-last 7");
    let indented = REWRITE_BLOCKS.replace('\n', "\n    ");
    python(
        workshop,
        &format!("for night in range(300):\n    {indented}\n    assert os.system('{night}') == 0"),
    );
    print_head("An image of 268 MB", &["after one night", "after 300"]);
    print_seconds("restore, synced", &[first_seconds, restore()]);
    print_row("the history, MB", [first_size, megabytes()]);
    workshop.sh(&format!("cmp tree/file out/tree/file; rm -rf tree out; {NO_HISTORY}"));
}
