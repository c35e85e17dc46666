//! Tests of private modules.

mod cipher;
#[cfg(target_arch = "x86_64")]
mod constant_time;
mod random;
mod selftest;
