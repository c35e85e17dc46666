//! The values that name a snapshot, a count of snapshots, or a length of time.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Span, Timestamp};

use crate::history::When;

const EXPECTED_WHEN: &str = "expected a date such as 2026-12-22, a time such as 2026-12-22T03:15, today, yesterday, or the start of an ID";

pub(super) fn when(text: &str) -> Result<When, &'static str> {
    if let Some(date) = date(text) {
        return local_time(date.to_datetime(Time::MAX)).map(When::By);
    }
    // An ID has at least six digits before its first dash, and a date has four.
    let count = text.split('-').next().unwrap_or_default();
    let is_count = !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit());
    if is_count && (count == text || count.len() >= 6) {
        return Ok(When::IdStart(text.into()));
    }
    let rest = rest_of_last_unit(text);
    if let Ok(time) = text.parse::<Timestamp>() {
        return time.checked_add(rest).map(When::By).or(Err(EXPECTED_WHEN));
    }
    let end = text.parse::<DateTime>().and_then(|start| start.checked_add(rest));
    local_time(end.or(Err(EXPECTED_WHEN))?).map(When::By)
}

fn date(text: &str) -> Option<Date> {
    let today = || TimeZone::system().to_datetime(Timestamp::now()).date();
    match &*text.to_ascii_lowercase() {
        "today" => Some(today()),
        "yesterday" => today().yesterday().ok(),
        // An ID starts with zeros until a history has had 100,000 runs.
        digits if digits.len() == 8 && !digits.starts_with('0') && !digits.contains('-') => {
            digits.parse().ok()
        }
        other => Date::strptime("%F", other).ok(),
    }
}

/// The last moment at which the local clock showed `time` or less.
fn local_time(time: DateTime) -> Result<Timestamp, &'static str> {
    let zone = TimeZone::system();
    let candidates = zone.to_ambiguous_timestamp(time);
    let AmbiguousOffset::Gap { .. } = candidates.offset() else {
        return candidates.later().or(Err(EXPECTED_WHEN));
    };
    // The clock skipped this time when it went forward.
    let before = candidates.earlier().or(Err(EXPECTED_WHEN))?;
    let jump = zone.following(before).next().ok_or(EXPECTED_WHEN)?;
    Ok(jump.timestamp() - SignedDuration::from_secs(1))
}

/// A time covers its whole last unit, so 03:15 takes in 03:15:59.
fn rest_of_last_unit(text: &str) -> SignedDuration {
    let clock = text.split_once(['T', 't', ' ']).map_or("", |(_, clock)| clock);
    let digits = clock
        .chars()
        .take_while(|it| it.is_ascii_digit() || *it == ':')
        .filter(char::is_ascii_digit);
    SignedDuration::from_secs(match digits.count() {
        2 => 3599,
        4 => 59,
        _ => 0,
    })
}

pub(super) fn snapshot_count(text: &str) -> Result<usize, &'static str> {
    match text {
        "unlimited" | "-1" => Ok(usize::MAX),
        _ => text.parse().or(Err("expected a number, or unlimited")),
    }
}

/// A length of time as restic spells it, such as `2y5m7d3h`, in which `m` is months.
pub(super) fn duration(text: &str) -> Result<Span, &'static str> {
    const EXPECTED: &str = "expected years, months, weeks, days or hours, such as 30d or 1y6m";
    let mut span = Span::new();
    let mut units = String::new();
    for term in text.split_inclusive(|it: char| !it.is_ascii_digit()) {
        let (digits, unit) =
            term.split_at(term.find(|it: char| !it.is_ascii_digit()).ok_or(EXPECTED)?);
        let number: i64 = digits.parse().or(Err(EXPECTED))?;
        let longer = match unit {
            _ if units.contains(unit) => return Err(EXPECTED),
            "y" => span.try_years(number),
            "m" => span.try_months(number),
            "w" => span.try_weeks(number),
            "d" => span.try_days(number),
            "h" => span.try_hours(number),
            _ => return Err(EXPECTED),
        };
        span = longer.or(Err(EXPECTED))?;
        units += unit;
    }
    if units.is_empty() { Err(EXPECTED) } else { Ok(span) }
}
