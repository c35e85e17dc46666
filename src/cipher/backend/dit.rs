//! AArch64 promises that an instruction's time is independent of its data only in one mode, DIT.

use std::arch::{asm, is_aarch64_feature_detected};

const DIT: u64 = 1 << 24;

/// The thread is in DIT mode until this guard is dropped, because the mode slows other code.
pub(super) struct DataIndependentTiming(());

impl DataIndependentTiming {
    /// `None` if the CPU has no such mode, or the thread is in it already.
    pub(super) fn enter() -> Option<Self> {
        (is_on() == Some(false)).then(|| {
            // SAFETY: `is_on` has found the register.
            unsafe { write(DIT) };
            Self(())
        })
    }
}

impl Drop for DataIndependentTiming {
    fn drop(&mut self) {
        // SAFETY: `enter` has found the register.
        unsafe { write(0) };
    }
}

fn is_on() -> Option<bool> {
    is_aarch64_feature_detected!("dit").then(|| {
        let value: u64;
        // SAFETY: the CPU has the register. Not every assembler knows its name, so its number is
        // used.
        unsafe { asm!("mrs {}, s3_3_c4_c2_5", out(reg) value, options(nostack, preserves_flags)) };
        value & DIT != 0
    })
}

/// # Safety
/// The CPU must have DIT.
unsafe fn write(value: u64) {
    // SAFETY: the write changes only timing. Without `nomem`, no load of a secret is moved across it.
    unsafe { asm!("msr s3_3_c4_c2_5, {}", in(reg) value, options(nostack, preserves_flags)) };
}

#[cfg(test)]
#[test]
fn the_mode_lasts_as_long_as_the_outermost_guard() {
    use std::io::Write;
    if is_on().is_none() {
        return writeln!(std::io::stderr(), "skipped: this CPU lacks DIT").unwrap();
    }
    let outer = DataIndependentTiming::enter();
    drop(DataIndependentTiming::enter());
    assert_eq!(is_on(), Some(true));
    drop(outer);
    assert_eq!(is_on(), Some(false));
}
