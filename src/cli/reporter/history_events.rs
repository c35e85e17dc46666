//! The events of the work on a history, in words.

use super::{JobReport, Reporter};
use crate::cli::messages::Work;
use crate::history::{FullBackupReason, HistoryEvent, HistorySink};
use crate::name::Name;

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
            Damage(failure) => console.damage(name, failure.cause()),
            Repaired(health) => console.report_repairs(name, Some(health)),
            SnapshotPassedOver(failure) => warn(&format!("passed over: {}", failure.cause())),
            FullBackup(reason) => self.report_full_backup(name, reason),
            StateIsBehind => warn(
                "the history has a newer snapshot, whose sources cannot be compared with these",
            ),
            StateSetAside(aside) => warn(&format!("it was not a state, and is now {aside}")),
            LeftOutOfSource => warn(
                "left out, as is all else in the history's directory\nhint: give --to a directory of its own",
            ),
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
        let (cause, is_warning) = match reason {
            FullBackupReason::OtherSigner => ("it is not signed by this key", false),
            FullBackupReason::OtherKeys => ("the keys or the signer have changed", false),
            FullBackupReason::StateMissing => ("it is missing", true),
            FullBackupReason::StateDamaged => ("it is damaged", true),
            FullBackupReason::StateOutdated => ("its snapshot is gone, damaged or rekeyed", true),
        };
        let message = format!("{cause}, so everything is stored again");
        if is_warning {
            self.context.console.warn(name, message);
        } else {
            self.context.console.notice(name, message);
        }
    }
}
