//! Seeded nights with one ordinary mistake, and then a month of `backup` and `prune`. Afterwards the
//! last good version of every file must be in the history, unless a run has failed and said why.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use super::{add_key_pair, snapshots, with_clock};
use crate::archives::{noise, seeded};
use crate::sandbox::{CHEAP, Sandbox};

const NIGHTS_BEFORE: usize = 3;
/// The month passes in steps of this many days, which the rules cannot tell from every night.
const DAYS_IN_A_STEP: usize = 4;
const NIGHTS_AFTER: usize = 8;
const FILES: usize = 30;

#[derive(Clone, Copy, Debug)]
enum Mistake {
    AbsentSource,
    AbsentDestination,
    ForgottenOption,
    WrongClock,
    SecondMachine,
    LostState,
    RotatedDisk,
    RenamedSnapshot,
    PlantedSnapshot,
    EveryFileRewritten,
}

struct Home {
    sandbox: Sandbox,
    random: TestRng,
    /// The options of the nightly backup, and of each secret that must open it.
    writing: String,
    reading: [&'static str; 2],
    day: usize,
    /// The clock, if it is wrong.
    clock: Option<&'static str>,
    has_failed: bool,
    log: String,
}

impl Home {
    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn sh(&mut self, script: &str) {
        let run = self.sandbox.sh(script);
        self.log += &format!("$ {script}\n{}", run.stderr());
        assert!(!run.stderr().contains("panicked"), "{}", self.log);
        if !run.output.status.success() {
            assert!(
                run.stderr().starts_with("aegis-enc: "),
                "a run failed and did not say why:\n{}",
                self.log
            );
            self.has_failed = true;
        }
    }

    fn edit(&mut self) {
        if self.sandbox.has("t/image") {
            let mut image = self.sandbox.read("t/image");
            image.insert(self.below(image.len()), self.day as u8);
            self.sandbox.write("t/image", image);
            let name = format!("t/{}", self.below(FILES));
            self.sandbox.write(&name, format!("{name} on day {}", self.day));
        }
    }

    fn night(&mut self) {
        self.day += DAYS_IN_A_STEP;
        let clock = with_clock(self.clock.unwrap_or(&format!("+{}d", self.day)));
        self.sh(&format!("{clock} aegis-enc backup --no-sync {} t --to h", self.writing));
        self.sh(&format!("{clock} aegis-enc prune {} h --keep-daily 2", self.reading[0]));
    }

    fn make(&mut self, mistake: Mistake) {
        let other_machine = format!(
            "XDG_STATE_HOME=$PWD/other-state {} aegis-enc backup t --to h",
            with_clock(&format!("+{}d", self.day))
        );
        let with_other_files = |command: &str| {
            format!(
                "mv t own; mkdir t; for n in 1 2 3; do echo $n > t/0; {command}; done; rm -r t; mv own t"
            )
        };
        match mistake {
            Mistake::AbsentSource => self.sh("mv t away; mkdir t"),
            Mistake::AbsentDestination => self.sh("mv h away"),
            Mistake::ForgottenOption => {
                self.writing = self.writing.split(" -R ").next().unwrap_or_default().into()
            }
            Mistake::WrongClock => self.clock = Some(["-9000d", "+9000d"][self.below(2)]),
            Mistake::SecondMachine => self
                .sh(&with_other_files(&format!("{other_machine} --host other {}", self.writing))),
            Mistake::LostState => self.sh("rm -r $XDG_STATE_HOME/aegis-enc"),
            Mistake::RotatedDisk => {
                self.sh(&format!(
                    "mv h first; aegis-enc backup {} t --to h --start-over",
                    self.writing
                ));
                self.edit();
                self.night();
                self.sh("mv h second; mv first h");
            }
            Mistake::RenamedSnapshot => {
                self.sh(&format!("mv {0} {0}.conflict", snapshots(&self.sandbox).pop().unwrap()))
            }
            Mistake::PlantedSnapshot => {
                self.sh(&with_other_files(&format!("{other_machine} -R me.pub --start-over")))
            }
            Mistake::EveryFileRewritten => {
                self.sh("for file in t/*; do echo ransom $file > $file; done; rm t/image")
            }
        }
    }

    fn contents_of(&self, directory: &str) -> BTreeSet<Vec<u8>> {
        self.sandbox.tree(directory).into_values().flatten().collect()
    }

    /// The contents of every file that `secret` can restore from any snapshot.
    fn restorable(&self, secret: &str) -> BTreeSet<Vec<u8>> {
        let script = format!(
            "rm -rf out; mkdir out; for snapshot in h/*.snapshot.aegis; do
            aegis-enc restore --no-sync {secret} $snapshot -C out/${{snapshot#h/}} || true; done"
        );
        self.sandbox.sh(&script).ok();
        self.contents_of("out")
    }
}

fn live_through(mistake: Mistake, seed: u8, writing: &str, reading: [&'static str; 2]) {
    let Some(sandbox) = Some(Sandbox::new()).filter(|sandbox| sandbox.can("type faketime")) else {
        return;
    };
    add_key_pair(&sandbox);
    sandbox
        .sh("aegis-enc keygen -q --type x25519 -o you.key; aegis-enc pubkey you.key > you.pub")
        .ok();
    (0..FILES).for_each(|number| sandbox.write(format!("t/{number}"), format!("file {number}")));
    sandbox.write("t/image", noise(seed, 1_200_000));
    let log = format!("{mistake:?}, seed {seed}\n");
    let mut home = Home {
        sandbox,
        random: seeded(seed),
        writing: writing.into(),
        reading,
        day: 0,
        clock: None,
        has_failed: false,
        log,
    };
    for _ in 0..NIGHTS_BEFORE {
        home.edit();
        home.night();
    }
    assert!(!home.has_failed, "{}", home.log);
    let before = home.contents_of("t");
    home.make(mistake);
    let nights_with_wrong_clock = 1 + home.below(NIGHTS_AFTER);
    for night in 1..=NIGHTS_AFTER {
        home.edit();
        home.night();
        home.clock = home.clock.filter(|_| night < nights_with_wrong_clock);
    }

    let must_fail = matches!(
        mistake,
        Mistake::AbsentSource
            | Mistake::AbsentDestination
            | Mistake::ForgottenOption
            | Mistake::RenamedSnapshot
    );
    assert!(home.has_failed || !must_fail, "{}", home.log);
    // Even after a failure, putting the mistake right must show that nothing good was lost.
    let last_good = match mistake {
        Mistake::AbsentDestination => {
            home.sh("mv away h");
            before
        }
        Mistake::AbsentSource | Mistake::ForgottenOption | Mistake::EveryFileRewritten => before,
        _ if home.has_failed && !must_fail => before,
        _ => home.contents_of("t"),
    };
    for secret in reading {
        assert!(last_good.is_subset(&home.restorable(secret)), "{secret}:\n{}", home.log);
    }
}

/// Set PROPTEST_CASES, up to 255, for a longer search.
fn live_through_each_mistake(writing: &str, reading: [&'static str; 2]) {
    use Mistake::*;
    for seed in
        0..std::env::var("PROPTEST_CASES").map_or(1, |cases| cases.parse().unwrap_or(u8::MAX))
    {
        for mistake in [
            AbsentSource,
            AbsentDestination,
            ForgottenOption,
            WrongClock,
            SecondMachine,
            LostState,
            RotatedDisk,
            RenamedSnapshot,
            PlantedSnapshot,
            EveryFileRewritten,
        ] {
            live_through(mistake, seed, writing, reading);
        }
    }
}

#[test]
fn with_a_passphrase_and_a_public_key() {
    live_through_each_mistake(
        &format!("--passphrase-file pw {CHEAP} -R me.pub"),
        ["--passphrase-file pw", "-k me.key"],
    );
}

#[test]
fn with_two_public_keys() {
    live_through_each_mistake("-R me.pub -R you.pub", ["-k me.key", "-k you.key"]);
}
