//! The benchmark's results, as tables or JSON.

use std::time::Duration;

use serde_json::json;

use crate::bench::disk::DiskSpeeds;
use crate::bench::measure::{Case, Direction, Measurement, Shape};
use crate::cipher::{Backend, Cipher};
use crate::kdf::Cost;
use crate::plural::count;
use crate::size::Size;

const BAR_WIDTH: f64 = 22.0;

pub(super) struct BenchResults {
    pub cpu: String,
    pub hertz: Option<f64>,
    pub backend: Backend,
    pub figures: Vec<Measurement>,
    pub argon2: Option<Duration>,
    pub disk: Option<DiskSpeeds>,
}

impl BenchResults {
    pub(super) fn json(&self) -> String {
        let object = |&Measurement { case, direction, bytes_per_second }: &Measurement| {
            let operation = match (case.shape, direction) {
                (Shape::Mac, _) => "mac",
                (Shape::Message, Direction::Seal) => "seal",
                (Shape::Message, Direction::Open) => "open",
                (_, Direction::Seal) => "seal-frames",
                (_, Direction::Open) => "open-frames",
            };
            json!({
                "cipher": case.cipher.name(),
                "backend": case.backend.kind().name(),
                "operation": operation,
                "size": case.size,
                "threads": case.threads().unwrap_or(1),
                "whole_stream": case.threads().is_some(),
                "bytes_per_second": bytes_per_second as u64,
            })
        };
        let report = json!({
            "cpu": self.cpu,
            "backend": self.backend.kind().name(),
            "cycles_per_second": self.hertz.map(|hertz| hertz as u64),
            "argon2_seconds": self.argon2.map(|time| time.as_secs_f64()),
            "disk": self.disk.as_ref().map(|disk| json!({
                "size": disk.file_len,
                "copy_bytes_per_second": disk.copy as u64,
                "encrypt_bytes_per_second": disk.encrypt as u64,
                "decrypt_bytes_per_second": disk.decrypt as u64,
            })),
            "results": self.figures.iter().map(object).collect::<Vec<_>>(),
        });
        format!("{report}\n")
    }

    pub(super) fn text(&self, is_brief: bool) -> String {
        let clock = self.hertz.map(|hertz| format!(", measured at {:.2} GHz", hertz / 1e9));
        let mut text =
            format!("{}{}\nBack end: {}\n", self.cpu, clock.unwrap_or_default(), self.backend);
        text += &self.files();
        let is_main = |case: Case| case.backend.kind() == self.backend.kind();

        let frames = self.select(|case| case.shape == Shape::Frames && is_main(case));
        for same_size in frames.chunk_by(|a, b| a.case.size == b.case.size) {
            let title = format!("Frames of {} on one core, GB/s", size(same_size[0].case));
            text += &bars(&title, ["seal", "open"], same_size, |case| marked(case.cipher));
        }
        let others = self.select(|case| !is_main(case));
        let backend = |case: Case| case.backend.to_string();
        text += &grid("Other back ends, GB/s, seal / open", &others, backend, speed);

        let mut messages = self.select(|case| case.shape == Shape::Message);
        text += &grid("One message, GB/s, seal", &seals(&messages), size, speed);
        if let Some(hertz) = self.hertz {
            let cycles = |figure: &Measurement| format!("{:.3}", hertz / figure.bytes_per_second);
            text += &grid("One message, cycles per byte, seal", &seals(&messages), size, cycles);
        }
        messages.retain(|figure| figure.direction == Direction::Open);
        text += &grid("One message, GB/s, open", &messages, size, speed);
        text += &grid("AEGISMAC, GB/s", &self.select(|case| case.shape == Shape::Mac), size, speed);

        let is_marked = |case: Case| case.cipher == Cipher::default() && case.threads().is_none();
        if self.figures.iter().any(|figure| is_marked(figure.case)) {
            text += if is_brief {
                "* The default cipher. --all adds short messages and the other back ends.\n"
            } else {
                "\n* The default cipher.\n"
            };
        }
        text
    }

    /// The section of the report that estimates the speed for real files.
    fn files(&self) -> String {
        let mut text = String::new();
        if let Some(DiskSpeeds { directory, file_len, copy, encrypt, decrypt }) = &self.disk {
            text += &format!("\nA file of {} in {directory}, synced, GB/s\n", Size(*file_len));
            for (label, speed) in [("plain copy", copy), ("encrypt", encrypt), ("decrypt", decrypt)]
            {
                let bar = bar(*speed, copy.max(*encrypt).max(*decrypt));
                text += &format!("  {label:<12}{}\n", bar.trim_end());
            }
        }
        let streams = self.select(|case| case.threads().is_some());
        if let Some(first) = streams.first() {
            let title =
                format!("Your files with {}, if the disk keeps up, GB/s", first.case.cipher);
            let label = |case: Case| count(case.threads().unwrap_or(1), "thread");
            text += &bars(&title, ["encrypt", "decrypt"], &streams, label);
            if self.disk.is_none() {
                text += "  That is from memory. To time a disk, add --dir DIR.\n";
            }
        }
        if let Some(time) = self.argon2 {
            let memory = Cost::DEFAULT.memory();
            let passes = Cost::DEFAULT.passes();
            text += &format!(
                "  A passphrase adds {:.2} s: Argon2id with {memory} and {passes} passes.\n",
                time.as_secs_f64()
            );
        }
        text
    }

    fn select(&self, wanted: impl Fn(Case) -> bool) -> Vec<&Measurement> {
        self.figures.iter().filter(|figure| wanted(figure.case)).collect()
    }
}

impl Case {
    fn threads(self) -> Option<usize> {
        if let Shape::Stream { threads } = self.shape { Some(threads) } else { None }
    }
}

fn seals<'a>(figures: &[&'a Measurement]) -> Vec<&'a Measurement> {
    figures.iter().copied().filter(|figure| figure.direction == Direction::Seal).collect()
}

fn size(case: Case) -> String {
    Size(case.size as u64).to_string()
}

fn marked(cipher: Cipher) -> String {
    format!("{cipher}{}", if cipher == Cipher::default() { "*" } else { "" })
}

fn speed(figure: &Measurement) -> String {
    gigabytes(figure.bytes_per_second)
}

fn gigabytes(bytes: f64) -> String {
    let decimals = 1 + usize::from(bytes < 1e9) + usize::from(bytes < 1e8);
    format!("{:.decimals$}", bytes / 1e9)
}

fn bar(speed: f64, fastest: f64) -> String {
    let blocks = "█".repeat((speed / fastest * BAR_WIDTH).ceil() as usize);
    format!("{:>7} {blocks:<width$}", gigabytes(speed), width = BAR_WIDTH as usize)
}

/// A row for each pair of figures, which are a seal and an open.
fn bars(
    title: &str,
    [seal, open]: [&str; 2],
    figures: &[&Measurement],
    label: impl Fn(Case) -> String,
) -> String {
    let fastest = figures.iter().map(|figure| figure.bytes_per_second).fold(0.0, f64::max);
    let mut text = format!("\n{title}\n{seal:>21}{open:>30}\n");
    for pair in figures.chunks(2) {
        let bars: String =
            pair.iter().map(|figure| bar(figure.bytes_per_second, fastest)).collect();
        text += &format!("  {:<12}{}\n", label(pair[0].case), bars.trim_end());
    }
    text
}

/// A row for each cipher, and a column for each heading that `heading` gives.
fn grid(
    title: &str,
    figures: &[&Measurement],
    heading: impl Fn(Case) -> String,
    value: impl Fn(&Measurement) -> String,
) -> String {
    let mut headings: Vec<String> = figures.iter().map(|figure| heading(figure.case)).collect();
    headings.dedup();
    let cell = |cipher: Cipher, column: &String| {
        let is_here = |case: Case| case.cipher == cipher && heading(case) == *column;
        let here = figures.iter().filter(|figure| is_here(figure.case));
        here.map(|figure| value(figure)).collect::<Vec<_>>().join(" / ")
    };
    let mut rows = vec![(String::new(), headings.clone())];
    let is_measured = |cipher: &Cipher| figures.iter().any(|figure| figure.case.cipher == *cipher);
    for cipher in Cipher::ALL.into_iter().filter(is_measured) {
        rows.push((marked(cipher), headings.iter().map(|column| cell(cipher, column)).collect()));
    }
    let Some(widest) = rows.iter().flat_map(|(_, cells)| cells).map(String::len).max() else {
        return String::new();
    };
    let line = |(label, cells): &(String, Vec<String>)| {
        let cells: String = cells.iter().map(|cell| format!("  {cell:>widest$}")).collect();
        format!("  {label:<12}{cells}\n")
    };
    format!("\n{title}\n{}", rows.iter().map(line).collect::<String>())
}
