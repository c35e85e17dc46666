//! The state of other processes, read from /proc so that no test needs `ps`.

use std::fs;

use crate::sandbox::{Sandbox, wait_until};

/// The fields of /proc/PID/stat that follow the program's name. `None` if the process has gone.
fn status_fields(pid: u32) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, fields) = line.rsplit_once(") ")?;
    Some(fields.split(' ').map(String::from).collect())
}

/// Waits for the end of the process whose number a script has written to the file `pid`.
pub fn wait_for_death(sandbox: &Sandbox) {
    const STATE: usize = 0;
    const ZOMBIE: &str = "Z";
    // Without /proc every process would seem to have ended.
    assert!(status_fields(std::process::id()).is_some(), "/proc is not mounted");
    let pid: u32 = String::from_utf8(sandbox.read("pid")).unwrap().trim().parse().unwrap();
    wait_until("the process to end", || {
        status_fields(pid).is_none_or(|fields| fields[STATE] == ZOMBIE)
    });
}

/// Whether any process of the session that `leader` has started is in a timed sleep.
pub fn session_has_a_sleeper(leader: u32) -> bool {
    const SESSION: usize = 3;
    let is_in_session =
        |pid: u32| status_fields(pid).is_some_and(|fields| fields[SESSION] == leader.to_string());
    let is_sleeping = |pid: u32| {
        fs::read_to_string(format!("/proc/{pid}/wchan")).is_ok_and(|at| at.contains("nanosleep"))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok())
        .any(|pid| is_in_session(pid) && is_sleeping(pid))
}
