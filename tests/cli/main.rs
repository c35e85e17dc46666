//! The program, run as its users run it: from bash, on pipes and on a real pseudo-terminal.

#![cfg(all(target_os = "linux", feature = "cli"))]

mod damage;
mod docs;
mod files;
mod keys;
mod passphrases;
mod pty;
mod ranges;
mod rekey;
mod reports;
mod round_trip;
mod samples;
mod sandbox;
mod signals;
mod streams;
mod system_calls;
mod terminal;
mod trees;
mod usage;
mod wiping;
