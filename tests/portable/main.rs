//! The program's everyday behaviour, on every system. These tests use no shell and no other tool.
//! Tests that need a shell, a terminal or a feature of Linux are in `tests/cli`.

#![cfg(feature = "cli")]

mod damage;
mod every_secret;
mod passphrases;
mod ranges;
mod rekey;
mod round_trip;
mod samples;
mod sandbox;
mod usage;
