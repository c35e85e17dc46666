//! Seeded random days. Every snapshot restores to exactly its day's tree, or says what it lacks.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use super::{add_key_pair, parts, snapshots};
use crate::archives::{assert_same, describe, noise, seeded};
use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

const DAYS: usize = 14;

/// A tree as it was when its snapshot was made.
struct Day {
    details: String,
    contents: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

struct Life {
    sandbox: Sandbox,
    random: TestRng,
    /// The options that write, and the key file that reads.
    sealing: &'static str,
    key: &'static str,
    days: BTreeMap<String, Day>,
    /// The snapshots up to this one were there when a part was harmed, and so may lack files.
    last_harmed: String,
    /// All that has been run, for the message of a failure.
    log: String,
}

impl Life {
    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn pick(&mut self, choices: &[impl ToString]) -> String {
        choices[self.below(choices.len())].to_string()
    }

    fn sh(&mut self, script: &str) -> Option<i32> {
        let run = self.sandbox.sh(script);
        self.log += &format!("$ {script}\n{}", run.stderr());
        assert!(!run.stderr().contains("panicked"), "{}", self.log);
        run.output.status.code()
    }

    fn any_path(&mut self) -> String {
        format!("t/{}{}", self.pick(&["", "d/", "e/", "d/d/"]), self.pick(&["a", "b", "c", "d"]))
    }

    /// Many of these fail, since their paths are random. That does no harm.
    fn change_the_tree(&mut self) {
        let (one, other, len) =
            (self.any_path(), self.any_path(), self.pick(&[0, 10, 2000, 70_000]));
        // Few seeds, so that contents come back, under any name.
        let seed = self.below(4) as u8;
        self.sandbox.write("noise", noise(seed, len.parse().unwrap()));
        let offset = self.below(1_500_000);
        let script = match self.below(14) {
            11 => format!("cat t/image > {one}"),
            12 => format!("dd if=noise of=t/image oflag=seek_bytes seek={offset} conv=notrunc"),
            13 => format!(
                "{{ head -c {offset} t/image; cat noise; tail -c +{offset} t/image; }} > edited; cat edited > t/image"
            ),
            0..4 => format!("mkdir -p $(dirname {one}); cat noise > {one}"),
            4 => format!(
                "touch -r {one} stamp && printf {seed} | dd conv=notrunc of={one} && touch -r stamp {one}"
            ),
            5 => format!("mv -T {one} {other}"),
            6 => format!("ln -fT {one} {other}"),
            7 => format!("rm -r {one}; mkdir {one}; cp noise {one}/a"),
            8 => format!("rm -r {one}"),
            9 => format!("chmod 7{seed}0 {one}"),
            _ => format!("ln -sT nowhere/{seed} {one}"),
        };
        self.sh(&format!("(set +e; {script}) 2> /dev/null"));
    }

    fn clock(&mut self) -> String {
        format!(
            "NO_FAKE_STAT=1 faketime -f {}",
            self.pick(&["+0d", "+0d", "-400d", "-3d", "+9d", "+900d"])
        )
    }

    fn fault(&mut self) -> String {
        let call = self.pick(&["writev", "fsync", "linkat", "unlinkat", "?renameat,renameat2"]);
        let outcome = self.pick(&["signal=KILL", "error=ENOSPC"]);
        injecting(&format!("{call}:{outcome}:when={}", 1 + self.below(3)))
    }

    fn have_an_accident(&mut self) {
        let (parts, key) = (parts(&self.sandbox), self.key);
        let prune =
            format!("aegis-enc prune -k {key} h --keep-last {} --keep-daily 2", 1 + self.below(3));
        let script = match self.below(12) {
            harm @ 0..2 if !parts.is_empty() => {
                self.last_harmed = snapshots(&self.sandbox).pop().unwrap_or_default();
                let (one, other) = (self.pick(&parts), self.pick(&parts));
                if harm == 0 {
                    format!("rm {one}")
                } else {
                    // The second move fails when the same part was picked twice.
                    format!("mv {one} x; mv {other} {one} || true; mv x {other}")
                }
            }
            2 => "cp state stale".into(),
            3 => "cp stale state".into(),
            4 => format!("aegis-enc rekey -q -k {key} --new-key {key} --recursive h"),
            5 | 6 => format!("{} {prune}", self.clock()),
            7 => format!("{} {prune}", self.fault()),
            _ => return,
        };
        self.sh(&script);
    }

    fn back_up(&mut self) {
        let backup = format!("aegis-enc backup {} t --to h", self.sealing);
        let status = match self.below(6) {
            0 | 1 => {
                let fault = self.fault();
                self.sh(&format!("{fault} {backup}"))
            }
            2 => self.sh(&format!("{backup} & aegis-enc prune -k {} h --keep-last 5 & {backup} || status=$?; wait; exit ${{status-0}}", self.key)),
            _ => {
                let clock = self.clock();
                let status = self.sh(&format!("{clock} {backup}"));
                assert_eq!(status, Some(0), "{}", self.log);
                status
            }
        };
        let details = describe(&self.sandbox, "t");
        for path in snapshots(&self.sandbox) {
            self.days.entry(path).or_insert_with(|| Day {
                details: details.clone(),
                contents: self.sandbox.tree("t"),
            });
        }
        if status == Some(0) {
            let newest = snapshots(&self.sandbox).pop().unwrap();
            assert_same(&self.days[&newest].details, &details, &self.log);
            // Two parts of one length that trade places show only when they are read.
            let is_hidden = !self.check(&newest) && self.log.contains("mv x h/");
            if is_hidden {
                self.sh(&format!("{backup} --full"));
                return self.back_up();
            }
            assert!(self.check(&newest), "exit 0, and the data is not there:\n{}", self.log);
        }
    }

    /// Returns whether the snapshot is whole.
    fn check(&self, snapshot: &str) -> bool {
        let (day, log) = (&self.days[snapshot], format!("{snapshot}\n{}", self.log));
        let run = self.sandbox.sh(&format!(
            "rm -rf out; aegis-enc unpack --no-sync -k {} {snapshot} -C out",
            self.key
        ));
        if run.output.status.success() {
            assert_same(&day.details, &describe(&self.sandbox, "out/t"), &log);
            return true;
        }
        let (run, restored) = (run.exits(4), self.sandbox.tree("out/t"));
        assert!(
            restored.iter().all(|(path, contents)| day.contents.get(path) == Some(contents)),
            "{log}"
        );
        for path in day.contents.keys().filter(|path| !restored.contains_key(*path)) {
            assert!(
                run.stderr().contains(&format!("t/{}: lost", path.display())),
                "{path:?} of {log}"
            );
        }
        false
    }
}

/// Set PROPTEST_CASES, up to 255, for a longer search.
fn live(sealing: &'static str, key: &'static str) {
    for seed in
        0..std::env::var("PROPTEST_CASES").map_or(3, |cases| cases.parse().unwrap_or(u8::MAX))
    {
        let sandbox = Sandbox::new();
        if !has_strace(&sandbox) || !sandbox.can("type faketime") {
            return;
        }
        add_key_pair(&sandbox);
        fs::create_dir_all(sandbox.path("t/d/d")).unwrap();
        sandbox.write("t/kept", noise(9, 30_000));
        sandbox.write("t/image", noise(8, 1_500_000));
        let (random, log) = (seeded(seed), format!("seed {seed}\n"));
        let mut life = Life {
            sandbox,
            random,
            sealing,
            key,
            days: BTreeMap::new(),
            last_harmed: String::new(),
            log,
        };
        for day in 1..=DAYS {
            for _ in 0..life.below(7) {
                life.change_the_tree();
            }
            life.back_up();
            life.have_an_accident();
            if day % 7 == 0 {
                for snapshot in snapshots(&life.sandbox) {
                    let is_whole = life.check(&snapshot);
                    assert!(
                        is_whole || snapshot <= life.last_harmed || life.log.contains("mv x h/"),
                        "{snapshot}\n{}",
                        life.log
                    );
                    let verified = life.sandbox.run(&format!("verify -k {key} {snapshot}"));
                    assert!(
                        is_whole || !verified.output.status.success(),
                        "{snapshot}\n{}",
                        life.log
                    );
                }
            }
        }
    }
}

#[test]
fn with_a_secret_key() {
    live("-k k", "k");
}

#[test]
fn with_a_public_key() {
    live("-R me.pub --state state", "me.key");
}
