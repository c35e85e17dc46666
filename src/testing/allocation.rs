//! Watches how much memory hostile input can make a thread ask for.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct TrackingAllocator;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: our caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `System` gave out this block, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[track_caller]
pub fn with_allocation_limit<T>(limit: usize, work: impl FnOnce() -> T) -> T {
    LARGEST.set(0);
    let result = work();
    let largest = LARGEST.get();
    assert!(largest <= limit, "a block of {largest} bytes was asked for");
    result
}

#[test]
#[should_panic = "a block of 2000 bytes"]
fn a_large_block_is_noticed() {
    with_allocation_limit(1000, || std::hint::black_box(vec![0_u8; 2000]));
}
