//! Tests of private modules.

mod selftest;
