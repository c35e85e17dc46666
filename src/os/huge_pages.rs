//! Asking for huge pages. The library needs this call too, so the file is compiled as a module of its own.

use std::mem::MaybeUninit;

/// Asks Linux to back `memory` with huge pages, which are quicker to fault in and to read at random.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn advise_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    /// This size is a multiple of every page size that Linux has.
    const ALIGNMENT: usize = 256 << 10;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % ALIGNMENT;
    let len = size_of_val(memory).saturating_sub(skipped) / ALIGNMENT * ALIGNMENT;
    // SAFETY: the range is empty or lies inside `memory`, and this advice changes no contents.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages<T>(_memory: &mut [MaybeUninit<T>]) {}
