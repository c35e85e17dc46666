//! The benchmark's results, as tables or JSON.

use std::time::Duration;

use serde_json::json;

use super::measure::{Case, Direction, Figure, Shape};
use crate::cipher::{Backend, Cipher};
use crate::cli::report::count;
use crate::kdf::Cost;
use crate::size::Size;

const BAR_WIDTH: f64 = 22.0;

pub(super) struct Report {
    pub cpu: String,
    pub hertz: Option<f64>,
    pub backend: Backend,
    pub figures: Vec<Figure>,
    pub argon2: Option<Duration>,
}

impl Report {
    pub(super) fn json(&self) -> String {
        let object = |&Figure { case, direction, bytes_per_second }: &Figure| {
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
            "results": self.figures.iter().map(object).collect::<Vec<_>>(),
        });
        format!("{report}\n")
    }

    pub(super) fn text(&self) -> String {
        let clock = self.hertz.map(|it| format!(", measured at {:.2} GHz", it / 1e9));
        let mut text =
            format!("{}{}\nBack end: {}\n", self.cpu, clock.unwrap_or_default(), self.backend);
        let is_main = |case: Case| case.backend.kind() == self.backend.kind();

        let frames = self.select(|case| case.shape == Shape::Frames && is_main(case));
        for same_size in frames.chunk_by(|a, b| a.case.size == b.case.size) {
            let title = format!("Frames of {} on one core, GB/s", size(same_size[0].case));
            text += &bars(&title, same_size, |case| case.cipher.to_string());
        }
        let others = self.select(|case| !is_main(case));
        text += &grid(
            "Other back ends, GB/s, seal / open",
            &others,
            |it| it.backend.to_string(),
            speed,
        );

        let mut messages = self.select(|case| case.shape == Shape::Message);
        text += &grid("One message, GB/s, seal", &seals(&messages), size, speed);
        if let Some(hertz) = self.hertz {
            let cycles = |figure: &Figure| format!("{:.3}", hertz / figure.bytes_per_second);
            text += &grid("One message, cycles per byte, seal", &seals(&messages), size, cycles);
        }
        messages.retain(|figure| figure.direction == Direction::Open);
        text += &grid("One message, GB/s, open", &messages, size, speed);
        text += &grid("AEGISMAC, GB/s", &self.select(|case| case.shape == Shape::Mac), size, speed);

        let streams = self.select(|case| case.threads().is_some());
        if let Some(first) = streams.first() {
            let title = format!("A whole stream from memory, {}, GB/s", first.case.cipher);
            let label = |case: Case| count(case.threads().unwrap_or(1), "thread");
            text += &bars(&title, &streams, label);
        }
        if let Some(time) = self.argon2 {
            let (memory, passes) = (Cost::DEFAULT.memory(), Cost::DEFAULT.passes());
            text += &format!("\nArgon2id with {memory} and {passes} passes: {time:.2?}\n");
        }
        text
    }

    fn select(&self, wanted: impl Fn(Case) -> bool) -> Vec<&Figure> {
        self.figures.iter().filter(|figure| wanted(figure.case)).collect()
    }
}

impl Case {
    fn threads(self) -> Option<usize> {
        if let Shape::Stream { threads } = self.shape { Some(threads) } else { None }
    }
}

fn seals<'a>(figures: &[&'a Figure]) -> Vec<&'a Figure> {
    figures.iter().copied().filter(|figure| figure.direction == Direction::Seal).collect()
}

fn size(case: Case) -> String {
    Size(case.size as u64).to_string()
}

fn speed(figure: &Figure) -> String {
    let gigabytes = figure.bytes_per_second / 1e9;
    format!("{gigabytes:.*}", if gigabytes < 1.0 { 2 } else { 1 })
}

/// A row for each pair of figures, which are a seal and an open.
fn bars(title: &str, figures: &[&Figure], label: impl Fn(Case) -> String) -> String {
    let fastest = figures.iter().map(|figure| figure.bytes_per_second).fold(0.0, f64::max);
    let bar = |figure: &&Figure| {
        let len = (figure.bytes_per_second / fastest * BAR_WIDTH).ceil() as usize;
        format!("{:>7} {:<width$}", speed(figure), "█".repeat(len), width = BAR_WIDTH as usize)
    };
    let mut text = format!("\n{title}\n{:>21}{:>30}\n", "seal", "open");
    for pair in figures.chunks(2) {
        let row =
            format!("  {:<12}{}", label(pair[0].case), pair.iter().map(bar).collect::<String>());
        text += &format!("{}\n", row.trim_end());
    }
    text
}

/// A row for each cipher, and a column for each heading that `heading` gives.
fn grid(
    title: &str,
    figures: &[&Figure],
    heading: impl Fn(Case) -> String,
    value: impl Fn(&Figure) -> String,
) -> String {
    let mut headings: Vec<String> = figures.iter().map(|figure| heading(figure.case)).collect();
    headings.dedup();
    let cell = |cipher: Cipher, column: &String| {
        let is_here = |it: &&&Figure| it.case.cipher == cipher && heading(it.case) == *column;
        figures.iter().filter(is_here).map(|it| value(it)).collect::<Vec<_>>().join(" / ")
    };
    let mut rows = vec![("", headings.clone())];
    for cipher in
        Cipher::ALL.into_iter().filter(|it| figures.iter().any(|one| one.case.cipher == *it))
    {
        rows.push((cipher.name(), headings.iter().map(|column| cell(cipher, column)).collect()));
    }
    let Some(widest) = rows.iter().flat_map(|(_, cells)| cells).map(String::len).max() else {
        return String::new();
    };
    let line = |(label, cells): &(&str, Vec<String>)| {
        let cells: String = cells.iter().map(|cell| format!("  {cell:>widest$}")).collect();
        format!("  {label:<11}{cells}\n")
    };
    format!("\n{title}\n{}", rows.iter().map(line).collect::<String>())
}
