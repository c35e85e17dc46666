//! One progress bar for a whole command. The bar appears only once the work has proved long.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::console::write_stderr;
use crate::mutex::lock;
use crate::os;

const PATIENCE: Duration = Duration::from_millis(500);

static BAR: OnceLock<ProgressBar> = OnceLock::new();
/// This lock is held while something else has the terminal, so that the bar cannot appear.
static TERMINAL: Mutex<()> = Mutex::new(());

/// Keeps the bar, and every other thread's messages, out of the way of a message or a prompt.
pub(crate) fn with_terminal<T>(talk: impl FnOnce() -> T) -> T {
    let _turn = lock(&TERMINAL);
    match BAR.get() {
        Some(bar) if !bar.is_finished() => bar.suspend(talk),
        _ => talk(),
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Bytes(u64),
    UnknownBytes,
    Steps(u64),
}

pub(crate) struct Progress {
    is_wanted: AtomicBool,
    started: OnceLock<(Instant, Work)>,
    done: AtomicU64,
    /// What to say once, just before the bar appears.
    pub remark: OnceLock<&'static str>,
}

impl Progress {
    pub(crate) const fn new(is_wanted: bool) -> Self {
        let is_wanted = AtomicBool::new(is_wanted);
        Self {
            is_wanted,
            started: OnceLock::new(),
            done: AtomicU64::new(0),
            remark: OnceLock::new(),
        }
    }

    /// Keeps the bar from appearing, for when the data itself is typed or shown on the terminal.
    pub(crate) fn mute(&self) {
        self.is_wanted.store(false, Ordering::Relaxed);
    }

    pub(crate) fn start(&self, work: Work) {
        self.started.get_or_init(|| (Instant::now(), work));
    }

    pub(crate) fn advance(&self, amount: u64) {
        let is_wanted = self.is_wanted.load(Ordering::Relaxed);
        let Some((started, work)) = self.started.get().filter(|_| is_wanted) else { return };
        self.done.fetch_add(amount, Ordering::Relaxed);
        if started.elapsed() >= PATIENCE {
            let bar = BAR.get().unwrap_or_else(|| {
                let _turn = lock(&TERMINAL);
                BAR.get_or_init(|| self.new_bar(*work))
            });
            bar.set_position(self.done.load(Ordering::Relaxed));
        }
    }

    fn new_bar(&self, work: Work) -> ProgressBar {
        if let Some(remark) = self.remark.get() {
            write_stderr(&format!("aegis-enc: {remark}\n"));
        }
        let (total, template) = match work {
            Work::Bytes(total) => (
                total,
                "[{wide_bar}] {bytes:>10} of {total_bytes} {bytes_per_sec:>12} {eta:>3} left",
            ),
            Work::UnknownBytes => (u64::MAX, "{bytes:>10} {bytes_per_sec:>12} {elapsed:>3}"),
            Work::Steps(total) => (total, "[{wide_bar}] {percent:>3}% {eta:>3} left"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are fixed");
        let bar = ProgressBar::new(total).with_style(style.progress_chars("=> "));
        os::with_undo_list(|undo| undo.clear_line = !bar.is_hidden());
        // What was done before the bar existed must not count towards its rate.
        bar.set_position(self.done.load(Ordering::Relaxed));
        bar.reset_eta();
        bar
    }

    pub(crate) fn finish(&self) {
        if let Some(bar) = BAR.get() {
            bar.finish_and_clear();
            os::with_undo_list(|undo| undo.clear_line = false);
        }
    }
}
