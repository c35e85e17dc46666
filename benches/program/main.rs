//! The whole program beside cat, cp and whichever peers are installed, as Markdown tables.
//!
//! `cargo bench --bench program [-- SECTION]`, with the sections that `main` names. It needs bash,
//! and 8 GiB of disk and of page cache. `streams` also draws docs/speed.svg.

mod archives;
mod backups;
mod chart;
#[path = "../common/mod.rs"]
mod common;
mod first_steps;
mod growth;
mod parity;
mod workshop;

use std::fs;

use common::wanted;
use workshop::{Contender, Workshop};

/// Commands from standard input to standard output.
#[derive(Clone, Copy)]
struct Tool {
    name: &'static str,
    encrypt: &'static str,
    decrypt: &'static str,
}

const OURS: Tool = Tool {
    name: "aegis-enc",
    encrypt: "aegis-enc encrypt -k key",
    decrypt: "aegis-enc decrypt -k key",
};
const PEERS: [Tool; 4] = [
    Tool { name: "age", encrypt: "age -R pair.pub", decrypt: "age -d -i pair" },
    Tool { name: "rage", encrypt: "rage -R pair.pub", decrypt: "rage -d -i pair" },
    Tool {
        name: "gpg",
        encrypt: "gpg --no-permission-warning --homedir . --options gpg.conf -c",
        decrypt: "gpg --no-permission-warning --homedir . --options gpg.conf -d",
    },
    Tool {
        name: "openssl",
        encrypt: "openssl enc -aes-256-ctr -iter 1 -pass file:key",
        decrypt: "openssl enc -aes-256-ctr -iter 1 -pass file:key -d",
    },
];
/// No compression, no agent and the cheapest passphrase hash, so that gpg does only the same work.
const GPG_OPTIONS: &str = "batch\nquiet\nno-autostart\nno-symkey-cache\npinentry-mode loopback
passphrase-file key\ncompress-algo none\ncipher-algo AES256\ns2k-mode 1\n";

/// A title, and how a copy, we and a peer do it. `TOOL` and `IN` are filled in.
const SCENARIOS: [(&str, [&str; 3]); 4] = [
    ("to /dev/null", ["cat IN > /dev/null", "TOOL < IN > /dev/null", "TOOL < IN > /dev/null"]),
    ("to a file", ["cp IN out", "TOOL --no-sync -o out IN", "TOOL < IN > out"]),
    ("to a file, synced", ["cp IN out; sync out", "TOOL -o out IN", "TOOL < IN > out; sync out"]),
    ("between two pipes", ["cat IN | TOOL | cat > /dev/null"; 3]),
];

fn print_row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} |{}", cells.into_iter().map(|it| format!(" {it} |")).collect::<String>());
}

fn print_head(title: &str, columns: &[&str]) {
    println!();
    print_row(title, columns.iter().map(|column| column.to_string()));
    println!("|---|{}", "---|".repeat(columns.len()));
}

fn streams(workshop: &Workshop, tools: &[Tool]) {
    workshop.sh("head -c 1G /dev/urandom > plain");
    for Tool { name, encrypt, .. } in tools {
        workshop.sh(&format!("{encrypt} < plain > {name}.sealed"));
    }
    workshop.sh(&format!("{} < aegis-enc.sealed | cmp - plain", OURS.decrypt));
    let names: Vec<&str> = ["cat, cp"].into_iter().chain(tools.iter().map(|it| it.name)).collect();
    print_head("Seconds for 1 GiB", &names);

    let mut panels = Vec::new();
    for (title, [copy, ours, peer]) in SCENARIOS {
        for direction in ["encrypt", "decrypt"] {
            let script = |tool: &Tool| {
                let (command, input) = match direction {
                    "encrypt" => (tool.encrypt, "plain".into()),
                    _ => (tool.decrypt, format!("{}.sealed", tool.name)),
                };
                let form = if tool.name == OURS.name { ours } else { peer };
                form.replace("IN", &input).replace("TOOL", command)
            };
            // Some virtual machines give idle memory back to the host, and are slow to regain it.
            let warm_memory = "rm -f out; sync -f .; cp plain out; rm out";
            let tidy = if copy.contains("out") { warm_memory } else { "" };
            let copy = copy.replace("IN", "plain").replace("TOOL", "cat");
            let scripts = [copy].into_iter().chain(tools.iter().map(script));
            let seconds = workshop.race(7, tidy, scripts.map(Contender::Script));
            print_row(&format!("{direction} {title}"), seconds.iter().map(|it| format!("{it:.3}")));
            panels.extend((direction == "encrypt").then_some((title, seconds)));
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/speed.svg");
    fs::write(path, chart::draw("Seconds to encrypt 1 GiB", &names, &panels)).unwrap();

    print_head("Seconds for 1 GiB", &["decrypt to /dev/null", "verify", "encrypt", "rekey"]);
    let scripts = [
        "aegis-enc decrypt -k key -o /dev/null aegis-enc.sealed",
        "aegis-enc verify -k key aegis-enc.sealed",
        "aegis-enc encrypt -k key -f -o out plain",
        "aegis-enc rekey -q -k key --new-key key out",
    ];
    let seconds = workshop.race(7, "sync -f .", scripts.map(|it| Contender::Script(it.into())));
    print_row("outputs synced, replacing a file", seconds.iter().map(|it| format!("{it:.3}")));
    workshop.sh("rm -f plain out *.sealed");
}

fn tiny(workshop: &Workshop, tools: &[Tool]) {
    workshop.sh("head -c 100 /dev/urandom > tiny");
    let names: Vec<&str> = tools.iter().map(|tool| tool.name).collect();
    print_head("Milliseconds for 100 bytes", &names);
    let contenders = tools.iter().map(|tool| Contender::Filter(tool.encrypt, "tiny"));
    let seconds = workshop.race(201, "", contenders);
    print_row("encrypt to /dev/null", seconds.iter().map(|it| format!("{:.2}", it * 1e3)));
}

fn signed(workshop: &Workshop) {
    let gpg = "gpg --homedir gnupg --batch --quiet --compress-algo none --trust-model always";
    workshop.sh(&format!(
        "head -c 1G /dev/urandom > plain; ssh-keygen -q -N '' -t ed25519 -f id; mkdir -m 700 gnupg
        {gpg} --passphrase '' --quick-generate-key me future-default"
    ));
    let rows = [
        (
            "sign",
            [
                "aegis-enc encrypt -k pair --sign id".into(),
                PEERS[0].encrypt.into(),
                format!("{gpg} -r me --sign --encrypt"),
            ],
        ),
        (
            "check",
            [
                "aegis-enc decrypt -k pair --signer id.pub".into(),
                PEERS[0].decrypt.into(),
                format!("{gpg} -d"),
            ],
        ),
    ];
    rows[0]
        .1
        .iter()
        .enumerate()
        .for_each(|(i, it)| drop(workshop.sh(&format!("{it} < plain > {i}.sealed"))));
    print_head(
        "Seconds for 1 GiB to /dev/null",
        &["aegis-enc", "age, unsigned", "gpg", "our peak MiB"],
    );
    for (label, commands) in &rows {
        let input = |i| if *label == "sign" { "plain".into() } else { format!("{i}.sealed") };
        let scripts = [0, 1, 2].map(|i| format!("{} < {} > /dev/null", commands[i], input(i)));
        let peak = workshop.peak_mib(&scripts[0]);
        let seconds = workshop.race(7, "", scripts.map(Contender::Script));
        print_row(label, seconds.iter().map(|it| format!("{it:.2}")).chain([format!("{peak:.1}")]));
    }
    workshop.sh("gpgconf --homedir gnupg --kill all; rm plain *.sealed");
}

fn memory(workshop: &Workshop) {
    print_head("Peak MiB, between pipes", &["encrypt", "decrypt"]);
    for (size, threads, chunk) in [(1, 2, "64K"), (10, 2, "64K"), (1, 500, "64K"), (1, 500, "16M")]
    {
        let timed = |log| format!("/usr/bin/time -f %M -o {log} aegis-enc -q");
        let peaks = workshop.sh(&format!(
            "head -c {size}G /dev/zero | {} encrypt -k key -j {threads} --chunk-size {chunk} |
            {} decrypt -k key -j {threads} > /dev/null; cat first second",
            timed("first"),
            timed("second"),
        ));
        let mib = |kib: &str| format!("{:.1}", kib.parse::<f64>().unwrap() / 1024.0);
        print_row(
            &format!("{size} GiB, `-j {threads} --chunk-size {chunk}`"),
            peaks.lines().map(mib),
        );
    }
}

fn main() {
    let workshop = Workshop::new();
    workshop.sh(&format!(
        "aegis-enc keygen -o key; aegis-enc keygen -q --type x25519 -o pair
        aegis-enc pubkey pair > pair.pub; echo -n '{GPG_OPTIONS}' > gpg.conf"
    ));
    let installed = PEERS.into_iter().filter(|peer| workshop.has_program(peer.name));
    let tools: Vec<Tool> = [OURS].into_iter().chain(installed).collect();
    if wanted("streams") {
        streams(&workshop, &tools);
    }
    if wanted("tiny") {
        tiny(&workshop, &tools);
    }
    let has_all = |programs: &[&str]| programs.iter().all(|it| workshop.has_program(it));
    if wanted("folder") && has_all(&["go", "rsync"]) {
        first_steps::folder(&workshop);
    }
    if wanted("passphrase") && has_all(&["argon2"]) {
        first_steps::passphrase(&workshop);
    }
    if wanted("keys") && has_all(&["age", "ssh-keygen"]) {
        first_steps::keys(&workshop);
    }
    if wanted("signed") && has_all(&["age", "gpg", "ssh-keygen", "/usr/bin/time"]) {
        signed(&workshop);
    }
    if wanted("archives") && has_all(&["age", "zstd", "/usr/bin/time"]) {
        archives::archives(&workshop);
    }
    if wanted("backups") && has_all(&["restic", "bupstash"]) {
        backups::backups(&workshop);
    }
    if wanted("pieces") && has_all(&["restic", "bupstash", "python3"]) {
        backups::pieces(&workshop);
    }
    if wanted("search") && has_all(&["restic", "bupstash", "/usr/bin/time"]) {
        backups::search(&workshop);
    }
    if wanted("growth") && has_all(&["python3", "/usr/bin/time"]) {
        growth::growth(&workshop);
    }
    if wanted("terabyte") && has_all(&["python3", "zstd", "/usr/bin/time"]) {
        growth::terabyte(&workshop);
    }
    if wanted("age") && has_all(&["python3"]) {
        growth::age(&workshop);
    }
    if wanted("parity") && has_all(&["age", "par2", "/usr/bin/time"]) {
        parity::parity(&workshop);
    }
    if wanted("memory") && workshop.has_program("/usr/bin/time") {
        memory(&workshop);
    }
}
