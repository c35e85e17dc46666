//! The machine and the user that we run as.

use std::env;
use std::path::PathBuf;

pub(crate) fn host_name() -> Vec<u8> {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_bytes().into();
    #[cfg(not(unix))]
    env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
}

/// The user and group that new files get. Windows has no such numbers, and its files all show zeros.
pub(crate) fn own_ids() -> (u32, u32) {
    #[cfg(unix)]
    return (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    #[cfg(not(unix))]
    (0, 0)
}

/// The directory in which this user's programs keep their state.
pub(crate) fn state_home() -> Option<PathBuf> {
    // The XDG specification says that a relative path is to be ignored.
    let from_variable =
        |name: &str| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    if let Some(path) = from_variable("XDG_STATE_HOME") {
        Some(path)
    } else if cfg!(windows) {
        from_variable("LOCALAPPDATA")
    } else {
        let below_home = if cfg!(target_vendor = "apple") {
            "Library/Application Support"
        } else {
            ".local/state"
        };
        env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(below_home))
    }
}
