//! Timing the ciphers, the frame engine and a disk on this machine.

pub(crate) mod disk;
pub(crate) mod machine;
pub(crate) mod measure;
