//! The program, run as its users run it: from bash, on pipes and on a real pseudo-terminal.

#![cfg(all(target_os = "linux", feature = "cli"))]

mod archives;
mod backups;
mod damage;
mod defaults;
mod docs;
mod edit;
mod exec;
mod file_systems;
mod files;
mod hints;
mod histories;
mod job_control;
mod keys;
mod marks;
mod mirrors;
mod overlap;
mod parity;
mod passphrases;
mod pasting;
mod plugins;
mod power;
mod pty;
mod ranges;
mod rekey;
mod reports;
mod round_trip;
mod samples;
mod sandbox;
mod shortage;
mod signals;
mod signatures;
mod ssh_keys;
mod strace;
mod streams;
mod system_calls;
mod systems;
mod terminal;
mod threads;
mod trees;
mod usage;
mod warnings;
mod windows;
mod wiping;
