//! The hints for the failures of work on a history.

use crate::failure::HistoryError;

pub(super) const SHOW_SNAPSHOTS: &str = "`aegis-enc list --snapshots` shows those that it has";

pub(super) fn history_hint(error: &HistoryError) -> Option<String> {
    use HistoryError::*;
    let hint = match error {
        Busy | PartLostMeanwhile | SnapshotArrived => "run this again later",
        NoSnapshot => {
            "`aegis-enc backup` makes a history; for a mirror, use `aegis-enc decrypt --recursive`"
        }
        NoneAt => SHOW_SNAPSHOTS,
        Renamed(name) => {
            return Some(format!("rename it to {name}, or remove it if it is not wanted"));
        }
        LooksRemote => {
            "mount the remote storage first, as `rclone mount` does; for a local name with a colon, put ./ before it"
        }
        Absent => "is its disk mounted? To begin a new history there, give --start-over once",
        NeedsState(_) => "name a file for it with --state FILE",
        OtherSecret(_) => "if you mean to change secrets, give --start-over once",
        KeyLeftOut(_) => {
            "give all of its keys and its passphrase, or give --start-over once to go on without them"
        }
        SignatureLeftOut => "give --sign KEY, or give --start-over once to stop signing",
        SourceNotGiven => "give it too, or give --start-over once to go on without it",
        SourceEmpty | SourcePerhapsEmptied => {
            "is its disk mounted? If it is meant to be empty, give --start-over once"
        }
        OutputEmpty => "if it is meant to be empty, give --start-over once",
        NotMounted => {
            "mount it; if it is gone for good, remove or exclude the directory, or give --start-over once"
        }
        KeptChanging => "back it up when nothing writes to it, or back up a dump of it with --exec",
        LacksFiles(_) | HarmlessDamage => {
            "`aegis-enc verify` marks damaged parts, so that later backups do not rely on them; older snapshots stay as they are"
        }
        LacksPart(_) => {
            "if the part cannot be brought back, `aegis-enc prune --drop ID` removes that snapshot"
        }
        OnlyCopyDamaged => {
            "restore what you need from the older snapshots; `aegis-enc prune --drop ID` removes one all the same"
        }
        StateNotSaved(_) | PartMissing | PartUnlike | PartMarked => return None,
    };
    Some(hint.into())
}
