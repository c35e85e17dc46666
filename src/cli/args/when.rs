//! The value of `--at`.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use crate::history::When;

pub(super) fn when(text: &str) -> Result<When, &'static str> {
    const EXPECTED: &str = "expected a date such as 2026-12-22, a time such as 2026-12-22T03:15, or the start of an ID";
    // An ID has at least six digits before its first dash, and a date has four.
    let count = text.split('-').next().unwrap_or_default();
    if !count.is_empty()
        && count.bytes().all(|byte| byte.is_ascii_digit())
        && (count == text || count.len() >= 6)
    {
        return Ok(When::IdStart(text.into()));
    } else if let Ok(time) = text.parse() {
        return Ok(When::By(time));
    }
    let local = match Date::strptime("%F", text) {
        Ok(date) => date.to_datetime(Time::MAX),
        Err(_) => text.parse::<DateTime>().or(Err(EXPECTED))?,
    };
    TimeZone::system().to_ambiguous_timestamp(local).later().map(When::By).or(Err(EXPECTED))
}
