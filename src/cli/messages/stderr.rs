//! Writing to standard error.

use std::io::{self, Write};

use super::redact::hide_secret_keys;
use crate::os;

/// All output to standard error goes through here. Write errors are ignored, because they must not
/// stop the work.
pub(crate) fn write_stderr(text: &str) {
    let text = hide_secret_keys(text);
    let mut stderr = io::stderr().lock();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match stderr.write(rest) {
            Ok(len @ 1..) => rest = &rest[len..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => os::wait_writable(&stderr),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => break,
        }
    }
}
