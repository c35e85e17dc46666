//! Waiting until a descriptor can be read or written.

use std::fs::File;
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Whether `file` became ready. Also returns false where `poll` does not work, as on macOS's
/// /dev/tty.
pub(super) fn poll_one(file: impl AsFd, event: PollFlags, timeout: Option<&Timespec>) -> bool {
    let mut polled = [PollFd::new(&file, event)];
    poll(&mut polled, timeout) == Ok(1) && !polled[0].revents().contains(PollFlags::NVAL)
}

pub(crate) fn is_readable_now(file: &File) -> bool {
    poll_one(file, PollFlags::IN, Some(&Timespec::default()))
}

/// Waits on a descriptor that the parent process left non-blocking. The next read or write reports
/// any error.
fn wait_for(file: impl AsFd, event: PollFlags) {
    if !poll_one(file, event, None) {
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn wait_readable(file: &File) {
    wait_for(file, PollFlags::IN);
}

pub(crate) fn wait_writable(file: impl AsFd) {
    wait_for(file, PollFlags::OUT);
}
