//! Histories beside restic and bupstash.

use std::env;

use crate::workshop::{Contender, PUT_OUT_ASIDE, Workshop};
use crate::{print_head, print_row};

const TOOLS: [&str; 3] = ["aegis-enc", "restic", "bupstash"];
const SETTINGS: &str = "export RESTIC_PASSWORD=x RESTIC_CACHE_DIR=$PWD/cache
    export BUPSTASH_KEY=$PWD/bupstash.key BUPSTASH_REPOSITORY=$PWD/bupstash XDG_CACHE_HOME=$PWD/cache";
const START: &str = "rm -rf ours restic bupstash bupstash.key cache state; restic -q -r restic init
    bupstash new-key -o bupstash.key; bupstash init; sync -f .";
pub const OUR_BACKUP: &str = "aegis-enc backup -k key tree --to ours";
const BACK_UP: [&str; 3] =
    [OUR_BACKUP, "restic -q -r restic backup tree", "bupstash put -q tree > last-id"];
const RESTORE: [&str; 3] = [
    "aegis-enc restore -q -k key ours -C out",
    "restic -q -r restic restore latest --target out; sync -f out",
    "mkdir out; bupstash restore -q --into out id=$(cat last-id); sync -f out",
];
/// bupstash has no command for this, so it reads its last snapshot.
const VERIFY: [&str; 3] = [
    "aegis-enc verify -q -k key ours",
    "restic -q -r restic check --read-data",
    "bupstash get -q id=$(cat last-id) > /dev/null",
];
/// Some virtual machines give idle memory back to the host, and are slow to regain it.
pub const WARM_MEMORY: &str = "head -c 1500M /dev/zero > warm; rm warm";

/// Each large file's title, the Python that makes it, and the Python that changes it on `night`.
const LARGE_FILES: [(&str, &str, &str); 3] = [
    (
        "a mailbox; 9 KB cut out and 400 KB appended",
        "open('tree/file', 'wb').write(mail(267_000_000))",
        "old = open('tree/file', 'rb').read(); cut = random.randrange(len(old) - 9000)
open('tree/file', 'wb').write(old[:cut] + old[cut + 9000:] + mail(400_000))",
    ),
    (
        "SQLite, 200,000 rows; 20 of them updated",
        "db = sqlite3.connect('tree/file'); db.execute('create table t (id integer primary key, body text)')
db.executemany('insert into t values (?, ?)', ((n, text(30)) for n in range(200_000))); db.commit()",
        "db = sqlite3.connect('tree/file')
db.executemany('update t set body = ? where id = ?', ((text(30), random.randrange(200_000)) for _ in range(20))); db.commit()",
    ),
    (
        "a random image; 20 blocks of 4 KiB rewritten",
        "open('tree/file', 'wb').write(os.urandom(512 << 20))",
        REWRITE_BLOCKS,
    ),
];
pub const REWRITE_BLOCKS: &str =
    "file = open('tree/file', 'r+b'); blocks = os.path.getsize('tree/file') // 4096
for _ in range(20): file.seek(4096 * random.randrange(blocks)); file.write(os.urandom(4096))
file.close()";
const PYTHON_PRELUDE: &str = "import base64, os, random, sqlite3
words = [base64.b32encode(random.randbytes(8)).decode().lower()[:random.randint(2, 9)] for _ in range(5000)]
def text(count): return ' '.join(random.choices(words, k=count))
def mail(size):
    messages = []
    while size > 0:
        attachment = base64.encodebytes(os.urandom(random.choice([0, 0, 0, 60_000])))
        messages.append(f'From {text(2)}\\nSubject: {text(6)}\\n\\n{text(400)}\\n'.encode() + attachment)
        size -= len(messages[-1])
    return b''.join(messages)";

pub fn python(workshop: &Workshop, code: &str) {
    workshop.sh(&format!("python3 - <<'END'\n{PYTHON_PRELUDE}\n{code}\nEND\nsync -f ."));
}

fn race(workshop: &Workshop, rounds: usize, tidy: &str, scripts: [&str; 3]) -> Vec<f64> {
    let contenders = scripts.map(|script| Contender::Script(format!("{SETTINGS}; {script}")));
    workshop.race(rounds, &format!("{SETTINGS}; {tidy}"), contenders)
}

pub fn print_seconds(label: &str, seconds: &[f64]) {
    print_row(&format!("{label}, seconds"), seconds.iter().map(|seconds| format!("{seconds:.2}")));
}

fn megabytes(workshop: &Workshop) -> Vec<f64> {
    let sizes = workshop.sh("du -sb ours restic bupstash | cut -f1");
    sizes.lines().map(|len| len.parse::<f64>().unwrap() / 1e6).collect()
}

/// Backs up `tree` on a first night and five more, before each of which `change` is called.
fn compare(workshop: &Workshop, title: &str, change: &dyn Fn(usize)) {
    const NIGHTS: usize = 5;
    print_head(title, &TOOLS);
    print_seconds("first backup", &race(workshop, 3, &format!("{START}; {WARM_MEMORY}"), BACK_UP));
    workshop.sh(&format!("{SETTINGS}; {START}; {}", BACK_UP.join("; ")));
    let first_sizes = megabytes(workshop);
    print_row("its size, MB", first_sizes.iter().map(|size| format!("{size:.0}")));
    let mut nightly = [0.0; 3];
    for night in 0..NIGHTS {
        change(night);
        for (mean, seconds) in nightly.iter_mut().zip(race(workshop, 1, "", BACK_UP)) {
            *mean += seconds / NIGHTS as f64;
        }
    }
    print_seconds("a night", &nightly);
    let sizes = megabytes(workshop).into_iter().zip(first_sizes);
    print_row("added in five nights, MB", sizes.map(|(now, first)| format!("{:.1}", now - first)));
    print_seconds(
        "restore, synced",
        &race(workshop, 3, &format!("{PUT_OUT_ASIDE}; {WARM_MEMORY}"), RESTORE),
    );
    print_seconds("verify", &race(workshop, 3, "", VERIFY));
    workshop.sh("rm -rf tree ours restic bupstash cache state out used-*");
}

/// A copy of the folders in the variable `TREE`, with one large video.
pub fn backups(workshop: &Workshop) {
    let source = env::var("TREE").unwrap_or("/usr/share /usr/include".into());
    let facts = workshop.sh(&format!(
        "mkdir tree; cp -a {source} tree; head -c 300M /dev/urandom > tree/video; touch -d yesterday tree/video; sleep 3
         echo -n $(find tree | wc -l) entries, $(($(du -sb tree | cut -f1) / 1000000)) MB"
    ));
    compare(workshop, &format!("{facts}; 1% of the files appended to"), &|night| {
        workshop.sh(&format!(
            "find tree -type f ! -name video | sort | awk 'NR % 100 == {night}' |
                while IFS= read -r file; do echo {night} >> \"$file\"; done; sync -f ."
        ));
    });
}

pub fn pieces(workshop: &Workshop) {
    for (title, make, change) in LARGE_FILES {
        workshop.sh("mkdir tree");
        python(workshop, make);
        let megabytes = workshop.sh("echo -n $(($(stat -c %s tree/file) / 1000000))");
        compare(workshop, &format!("{megabytes} MB: {title}"), &|_| python(workshop, change));
    }
}

/// 100 snapshots of 30,000 files, of which 1% change each night.
pub fn search(workshop: &Workshop) {
    workshop.sh(&format!(
        "{SETTINGS}; {START}
        for folder in $(seq 300); do mkdir -p tree/$folder; seq 100 | split -l 1 - tree/$folder/file-; done
        echo 1 > tree/150/Budget.ods; find tree -exec touch -d yesterday {{}} +
        for night in $(seq 100); do
            for folder in $(seq 300); do echo $night >> tree/$folder/file-a$(tr 0-9 a-j <<< ${{night: -1}}); done
            {}; {}
        done",
        BACK_UP[0], BACK_UP[1]
    ));
    print_head("100 snapshots of 30,000 files", &["aegis-enc", "restic", "our peak MiB"]);
    let ids = workshop.sh(&format!("{SETTINGS}; restic -r restic snapshots -c | awk '/^[0-9a-f]+  / {{ print $1 }}' | tail -n 2 | xargs"));
    for (label, ours, theirs) in [
        ("find by a pattern", "--find '*budget*'", "find -i '*budget*'"),
        (
            "the versions of one path",
            "--snapshots tree/150/Budget.ods",
            "find /tree/150/Budget.ods",
        ),
        ("last night's changes", "--changes", &format!("diff {}", ids.trim())),
    ] {
        let ours = format!("aegis-enc list -k key ours {ours} > /dev/null");
        let scripts = [ours.clone(), format!("{SETTINGS}; restic -r restic {theirs} > /dev/null")];
        let seconds = workshop.race(3, "", scripts.map(Contender::Script));
        let cells = seconds.iter().map(|seconds| format!("{seconds:.2}"));
        print_row(
            &format!("{label}, seconds"),
            cells.chain([format!("{:.0}", workshop.peak_mib(&ours))]),
        );
    }
    workshop.sh("rm -rf tree ours restic bupstash cache state");
}
