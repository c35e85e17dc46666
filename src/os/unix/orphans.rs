//! Adopting the processes that a program leaves behind, so that they can be found and killed.
//!
//! Whoever adopts orphans must also reap them, as init would. Otherwise a script that waits for a
//! process that it has killed would wait for ever.

use std::sync::Once;
use std::time::Duration;
use std::{process, thread};

use rustix::process::{
    Pid, WaitId, WaitIdOptions, WaitOptions, getpid, set_child_subreaper, waitid, waitpid,
};

use super::child::{STARTED, children_of};
use crate::mutex::lock;

pub(super) fn adopt() {
    static REAPER: Once = Once::new();
    REAPER.call_once(|| {
        if thread::Builder::new().spawn(reap_for_ever).is_ok() {
            let _ = set_child_subreaper(Some(getpid()));
        }
    });
}

fn reap_for_ever() {
    /// The wait returns at once while there is no child, or while a status waits for its owner.
    const PAUSE: Duration = Duration::from_millis(20);
    loop {
        if waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).is_ok() {
            let children = children_of(&[process::id() as i32]);
            let started = lock(&STARTED);
            for orphan in children.into_iter().filter(|child| !started.contains(child)) {
                let _ = waitpid(Pid::from_raw(orphan), WaitOptions::NOHANG);
            }
        }
        thread::sleep(PAUSE);
    }
}
