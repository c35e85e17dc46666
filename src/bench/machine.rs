//! The CPU's name and clock.

use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

pub(crate) fn cpu_name() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let line = info.lines().find(|line| line.starts_with("model name"));
    let field = line.and_then(|line| line.split_once(':'));
    field.map_or(env::consts::ARCH, |(_, name)| name.trim()).into()
}

/// Measures the core's cycles per second by timing a chain of dependent one-cycle operations. The
/// time-stamp counter would not do: it ticks at a fixed rate, whatever the core does.
pub(crate) fn measure_clock_rate() -> f64 {
    const ROUNDS: u32 = 50_000;
    const PAIRS: u32 = 8;
    let (mut value, mask, step) = black_box((1_u64, 0x5a5a_u64, 0x1234_5677_u64));
    let started = Instant::now();
    for _ in 0..ROUNDS {
        for _ in 0..PAIRS {
            value = (value ^ mask).wrapping_add(step);
        }
    }
    black_box(value);
    f64::from(2 * ROUNDS * PAIRS) / started.elapsed().as_secs_f64()
}

/// The median reading, unless the clock wandered too much for cycle counts to mean anything.
pub(crate) fn median_clock_rate(mut readings: Vec<f64>) -> Option<f64> {
    readings.sort_by(f64::total_cmp);
    let quartile = |number: usize| readings[readings.len() * number / 4];
    (readings.len() >= 8 && quartile(3) < 1.05 * quartile(1)).then(|| quartile(2))
}
