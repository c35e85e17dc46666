//! The events of the work on a history, in words.

use super::{JobReport, Reporter};
use crate::cli::messages::Work;
use crate::history::{FullBackupReason, HistoryEvent, HistorySink};
use crate::name::{Name, escape_bytes};
use crate::plural::count;

const KEEP_THE_STATE: &str = "keep the state between runs, with one --state FILE for each disk; \
    a writer that has a secret key can instead --sign every run, or give --trust-unsigned";

impl HistorySink for Reporter<'_> {
    fn on_start(&self) {
        self.context.console.progress.start(Work::UnknownBytes);
    }

    fn on_history(&self, name: &Name, event: HistoryEvent) {
        use HistoryEvent::*;
        let console = self.context.console;
        let warn = |warning: &str| console.warn(name, warning);
        match event {
            PartLost(failure) => {
                warn(&format!("{}; what is still in the sources is stored again", failure.cause()))
            }
            LacksParity => {
                let notice = "it has less parity than is asked for, so the files of all such parts are stored again";
                console.notice(name, notice);
            }
            PartReplaced => warn(
                "it has been rekeyed or replaced, and its public keys cannot be checked, so the contents of all such parts are stored again",
            ),
            BadSector => console.damage(name, "the disk cannot read some of it, which counts as damage"),
            OtherHost(host) => warn(&format!(
                "it has no snapshot of this machine, so this backup builds on one of {}\n\
                hint: if that is this machine under an earlier name, give --host NAME every time",
                escape_bytes(&host)
            )),
            MassChange { lost, total } => warn(&format!(
                "{lost} of the last snapshot's {total} files are gone or have other contents; prune keeps both snapshots for a year"
            )),
            StateUnusable(failure) => console.notice(
                name,
                format_args!("going on without a state, so an absent disk may go unnoticed: {failure}\nhint: name a file for it with --state FILE"),
            ),
            PartsRemoved(0) => {}
            PartsRemoved(number) => {
                console.damage(name, format_args!("the disk is full, so this run has removed its own {}", count(number, "part")))
            }
            Remains => console.damage(name, "this is what is left of a lost file, with zeros for the rest"),
            PartMarked => console.damage(name, "marked as damaged, so the next backup stores its contents again"),
            PartNotMarked => console.damage(
                name,
                "it cannot be marked as damaged here\nhint: run `aegis-enc backup --full` once, so that new snapshots do not need it",
            ),
            Damage(failure) => console.damage(name, failure.cause()),
            Repaired(health) => console.report_repairs(name, Some(health)),
            SnapshotPassedOver(failure) => warn(&format!("passed over: {}", failure.cause())),
            FullBackup(reason) => self.report_full_backup(name, reason),
            StateIsBehind => warn(
                "the history has a newer snapshot than this state knows, so that one's sources and public keys cannot be checked\nhint: if no other machine backs up here, this state is an old copy",
            ),
            StateUnreadable => warn("it cannot be read as a state, so an absent disk may go unnoticed"),
            StateSetAside(aside) => warn(&format!("it was not a state, and is now {aside}")),
            FileLost => console.damage(name, "lost"),
            PartChecked { len, took } => self.record(name, &JobReport::new(len, None), took),
            SnapshotChecked { len, is_complete, is_newest, took } => {
                let mut report = JobReport::new(len, None);
                if !is_complete {
                    // An old gap would otherwise fail every run with --strict, until it is pruned.
                    let messages =
                        if is_newest { &mut report.warnings } else { &mut report.notices };
                    messages.push(
                        "it is intact, but lacks what could not be read when it was made".into(),
                    );
                }
                self.record(name, &report, took);
            }
        }
    }
}

impl Reporter<'_> {
    fn report_full_backup(&self, name: &Name, reason: FullBackupReason) {
        use FullBackupReason::*;
        let cause = match reason {
            OtherSigner => "the last snapshot is signed by another key",
            OtherKeys => "the keys or the signer have changed",
            NeedsPlugin => "a dry run starts no plugin and cannot read the last snapshot",
            NothingTrusted => "anyone with the public key could have written its snapshots",
            StateMissing => "it is missing, or has no copy of the last snapshot",
            StateDamaged => "it is damaged",
            StateOutdated => "its snapshot is gone, damaged or rekeyed",
        };
        let console = self.context.console;
        let message = format!("{cause}, so everything is stored again");
        match reason {
            OtherKeys => console.notice(name, message),
            OtherSigner => console.warn(name, message),
            NeedsPlugin => console.notice(name, format_args!("{cause}, so it lists every file")),
            NothingTrusted | StateMissing | StateDamaged | StateOutdated => {
                console.warn(name, format_args!("{message}, and the public keys are not compared with the earlier ones\nhint: {KEEP_THE_STATE}"))
            }
        }
    }
}
