//! The names of a history's files.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

const TIME: &str = "%Y%m%dT%H%M%SZ";
const SNAPSHOT_SUFFIX: &str = ".snapshot.aegis";
const PART_SUFFIX: &str = ".tar.zst.aegis";
const MARKER_SUFFIX: &str = ".damaged";

/// Identifies one run of `backup`. The count comes first, so that IDs sort by age even if the clock
/// was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId {
    pub count: u64,
    /// When the run started, in whole seconds.
    pub time: Timestamp,
    pub random: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PartId {
    pub run: RunId,
    pub number: u32,
}

impl RunId {
    /// Takes only the one spelling that we write, so that no two names stand for one run.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (count, rest) = text.split_once('-')?;
        let (time, random) = rest.split_once('-')?;
        let id = Self {
            count: count.parse().ok()?,
            time: Offset::UTC.to_timestamp(DateTime::strptime(TIME, time).ok()?).ok()?,
            random: u32::from_str_radix(random, 16).ok()?,
        };
        (id.to_string() == text).then_some(id)
    }

    pub(crate) fn of_snapshot(file_name: &str) -> Option<Self> {
        Self::parse(file_name.strip_suffix(SNAPSHOT_SUFFIX)?)
    }

    /// The ID in a name that may once have been a snapshot's. Sync tools add to names, and some
    /// change their letter case.
    pub(crate) fn of_renamed_snapshot(file_name: &str) -> Option<Self> {
        /// The length of `-TIME-RANDOM`, and of its end from the `Z` on.
        const TAIL_LEN: usize = 26;
        const END_LEN: usize = 10;
        let name = file_name.to_ascii_lowercase();
        if !name.contains(".snapshot") {
            return None;
        }
        name.match_indices("z-").find_map(|(at, _)| {
            let (before, tail) = name
                .get(..at + END_LEN)?
                .split_at_checked((at + END_LEN).checked_sub(TAIL_LEN)?)?;
            let count = &before[before.trim_end_matches(|it: char| it.is_ascii_digit()).len()..];
            Self::parse(&format!("{count}{}", tail.replace('t', "T").replace('z', "Z")))
        })
    }

    pub(crate) fn snapshot_name(&self) -> String {
        format!("{self}{SNAPSHOT_SUFFIX}")
    }
}

impl PartId {
    pub(crate) fn parse(file_name: &str) -> Option<Self> {
        let (run, number) = file_name.strip_suffix(PART_SUFFIX)?.split_once('.')?;
        let id = Self { run: RunId::parse(run)?, number: number.parse().ok()? };
        (id.number > 0 && id.to_string() == file_name).then_some(id)
    }

    /// The part that a marker of this name calls damaged.
    pub(crate) fn of_marker(file_name: &str) -> Option<Self> {
        Self::parse(file_name.strip_suffix(MARKER_SUFFIX)?)
    }

    pub(crate) fn marker_name(&self) -> String {
        format!("{self}{MARKER_SUFFIX}")
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06}-{}-{:08x}", self.count, self.time.strftime(TIME), self.random)
    }
}

/// A part is shown by its file's name.
impl fmt::Display for PartId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{PART_SUFFIX}", self.run, self.number)
    }
}
