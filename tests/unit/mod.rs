//! Tests of private modules.

mod allocation;
#[cfg(feature = "cli")]
mod archive;
mod armor;
mod cipher;
#[cfg(target_arch = "x86_64")]
mod constant_time;
mod devices;
mod fixtures;
mod format;
mod fuzzing;
mod keys;
mod parity;
mod random;
mod samples;
mod selftest;
mod size;
#[cfg(feature = "cli")]
mod snapshot;
mod stream;
