//! One progress bar for a whole command. The bar appears only once the work has proved long.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::stderr::write_stderr;
use crate::mutex::lock;
use crate::os;

const FIRST_DRAWING: Duration = Duration::from_millis(500);
const BETWEEN_DRAWINGS: Duration = Duration::from_millis(100);
/// How often a log, which cannot be redrawn, gets a line.
const BETWEEN_LINES: Duration = Duration::from_secs(2);
/// Buffers fill quickly at first, so an earlier rate would mean nothing.
const FIRST_RATE: Duration = Duration::from_secs(1);
/// The rate is averaged over about this much recent time.
const RATE_WINDOW: Duration = Duration::from_secs(5);

/// The bar, while it is showing. Any other code that uses the terminal holds this lock too.
static BAR: Mutex<Option<Bar>> = Mutex::new(None);

struct Bar {
    bar: ProgressBar,
    /// Whether `--progress` was given.
    is_asked_for: bool,
}

/// Keeps the bar, and every other thread's messages, out of the way of a message or a prompt.
pub(crate) fn with_terminal<T>(use_terminal: impl FnOnce() -> T) -> T {
    let mut shown = lock(&BAR);
    remove_bar(&mut shown);
    use_terminal()
}

/// Clears the bar, unless the terminal now belongs to the shell or to a prompt.
fn remove_bar(shown: &mut Option<Bar>) {
    if let Some(Bar { bar, is_asked_for }) = shown.take() {
        if !is_asked_for && !os::may_draw_progress() {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        bar.finish_and_clear();
        os::with_undo_list(|undo| undo.clear_line = false);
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
    is_asked_for: bool,
    started: OnceLock<(Instant, Work)>,
    done: AtomicU64,
    /// How much had been done at each recent drawing, oldest first.
    samples: Mutex<VecDeque<(Duration, u64)>>,
    /// A message to print once, just before the bar appears.
    pub remark: OnceLock<&'static str>,
}

impl Progress {
    pub(crate) fn new(is_interactive: bool, is_asked_for: bool) -> Self {
        Self {
            is_wanted: AtomicBool::new(is_interactive || is_asked_for),
            is_asked_for,
            started: OnceLock::new(),
            done: AtomicU64::new(0),
            samples: Mutex::new(VecDeque::from([(Duration::ZERO, 0)])),
            remark: OnceLock::new(),
        }
    }

    /// Keeps the bar from appearing, for when the data itself is typed or shown on the terminal.
    pub(crate) fn mute(&self) {
        self.is_wanted.store(false, Ordering::Relaxed);
    }

    /// For plaintext that goes into a pipe, whose other end is likely to print on the terminal.
    pub(crate) fn hide_unless_asked_for(&self) {
        if !self.is_asked_for {
            self.mute();
        }
    }

    pub(crate) fn start(&self, work: Work) {
        self.started.get_or_init(|| (Instant::now(), work));
    }

    pub(crate) fn advance(&self, amount: u64) {
        let is_wanted = self.is_wanted.load(Ordering::Relaxed);
        let Some((started, work)) = self.started.get().filter(|_| is_wanted) else { return };
        let done = self.done.fetch_add(amount, Ordering::Relaxed) + amount;
        let elapsed = started.elapsed();
        if elapsed < FIRST_DRAWING {
            return;
        }
        // A thread that finds another one drawing has nothing to add.
        let Ok(mut samples) = self.samples.try_lock() else { return };
        let (last_drawing, _) = samples[samples.len() - 1];
        let is_due = |interval| last_drawing.is_zero() || elapsed >= last_drawing + interval;
        if !is_due(BETWEEN_DRAWINGS) || !io::stderr().is_terminal() && !is_due(BETWEEN_LINES) {
            return;
        }
        if let Some(remark) = self.remark.get().filter(|_| last_drawing.is_zero()) {
            with_terminal(|| write_stderr(&format!("aegis-enc: {remark}\n")));
        }
        samples.push_back((elapsed, done));
        while samples[1].0 + RATE_WINDOW < elapsed {
            samples.pop_front();
        }
        let (since, done_before) = samples[0];
        let rate = done.saturating_sub(done_before) as f64 / (elapsed - since).as_secs_f64();
        self.draw(*work, done, (elapsed >= FIRST_RATE).then_some(rate));
    }

    fn draw(&self, work: Work, done: u64, rate: Option<f64>) {
        let text = describe(work, done, rate);
        let mut shown = lock(&BAR);
        if !io::stderr().is_terminal() {
            write_stderr(&format!("aegis-enc: {}\n", text.trim()));
        } else if self.is_asked_for || os::may_draw_progress() {
            let bar = &shown.get_or_insert_with(|| self.new_bar(work)).bar;
            bar.update(|state| state.set_pos(done));
            bar.set_message(text);
        } else {
            remove_bar(&mut shown);
        }
    }

    fn new_bar(&self, work: Work) -> Bar {
        let (total, template) = match work {
            Work::Bytes(total) | Work::Steps(total) => (total, "[{wide_bar}] {msg}"),
            Work::UnknownBytes => (u64::MAX, "{msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are fixed");
        let bar = ProgressBar::new(total).with_style(style.progress_chars("=> "));
        os::with_undo_list(|undo| undo.clear_line = !bar.is_hidden());
        Bar { bar, is_asked_for: self.is_asked_for }
    }

    pub(crate) fn finish(&self) {
        self.mute();
        remove_bar(&mut lock(&BAR));
    }
}

/// The figures beside the bar. Their width is fixed, so that the bar does not jump.
fn describe(work: Work, done: u64, rate: Option<f64>) -> String {
    let speed = rate.map(|rate| format!("{}/s", HumanBytes(rate as u64))).unwrap_or_default();
    let time_left = |total: u64| {
        let seconds = total.saturating_sub(done) as f64 / rate?;
        Some(format!("{:#} left", HumanDuration(Duration::try_from_secs_f64(seconds).ok()?)))
    };
    let amount = HumanBytes(done).to_string();
    match work {
        Work::Bytes(total) => {
            let left = time_left(total).unwrap_or_default();
            format!("{amount:>11} of {} {speed:>13} {left:>8}", HumanBytes(total))
        }
        Work::UnknownBytes => format!("{amount:>11} {speed:>13}"),
        Work::Steps(total) => {
            let left = time_left(total).unwrap_or_default();
            format!("{:>3}% {left:>8}", 100 * done / total.max(1))
        }
    }
}
