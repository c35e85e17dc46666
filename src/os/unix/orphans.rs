//! Adopting the processes that a program leaves behind, so that they can be found and killed.
//!
//! A process that adopts orphans must also reap them, as init would. Otherwise a script that kills
//! a process and waits for it to disappear would wait for ever.

use std::sync::Once;
use std::time::Duration;
use std::{process, thread};

use rustix::process::{
    Pid, WaitId, WaitIdOptions, WaitOptions, getpid, set_child_subreaper, waitid, waitpid,
};

use super::process_tree::{STARTED_PROGRAMS, children_of};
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
    /// `waitid` returns at once if there is no child, or if an exit status is waiting for another
    /// thread to collect it. The pause keeps the loop from spinning.
    const PAUSE: Duration = Duration::from_millis(20);
    loop {
        if waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).is_ok() {
            let children = children_of(&[process::id() as i32]);
            let started = lock(&STARTED_PROGRAMS);
            for orphan in children.into_iter().filter(|child| !started.contains(child)) {
                let _ = waitpid(Pid::from_raw(orphan), WaitOptions::NOHANG);
            }
        }
        thread::sleep(PAUSE);
    }
}
