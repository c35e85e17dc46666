//! `aegis-enc list --find`.

use jiff::Timestamp;
use serde_json::json;

use super::query::{Query, shown_path};
use crate::cli::histories::local_time;
use crate::cli::messages::{Align, add_path_to_json, json_line, table};
use crate::disk::print;
use crate::failure::{Failure, Result, UsageError};
use crate::folder::{Excludes, Sink};
use crate::history::snapshot::SnapshotHeader;
use crate::history::{FoundVersion, FoundVersions};
use crate::plural::count;
use crate::size::Size;

/// A pattern in lower case, for paths in lower case.
pub(super) struct Pattern(Excludes);

impl Pattern {
    pub(super) fn new(text: &str) -> Result<Self> {
        let excludes = Excludes::new(&[text.to_lowercase()], false)
            .map_err(|error| UsageError::Pattern(error.into()))?;
        Ok(Self(excludes.for_archive()))
    }
}

fn lower_case(path: &[u8]) -> Vec<u8> {
    str::from_utf8(path)
        .map_or_else(|_| path.to_ascii_lowercase(), |text| text.to_lowercase().into_bytes())
}

pub(super) fn list_versions(query: &mut Query<'_>, pattern: &Pattern) -> Result<()> {
    let history = query.history;
    let name = history.history().name();
    let snapshots = query.snapshots()?;
    let is_acceptable = history.index().acceptance();
    if let untrusted @ 1.. = snapshots.iter().filter(|info| !is_acceptable(info)).count() {
        let warning = format!(
            "anyone with the public key could have written {} of those searched; `aegis-enc list --snapshots` shows which",
            count(untrusted, "snapshot")
        );
        history.reporter.context.console.warn(&name, warning);
    }

    let matches_lower_case = pattern.0.archive_filter();
    let test =
        |path: &[u8], is_directory: bool| matches_lower_case(&lower_case(path), is_directory);
    let headers: Vec<&SnapshotHeader> = snapshots.iter().map(|info| &info.header).collect();
    let mut found = FoundVersions::default();
    query
        .search(&headers, Some(&test), |header, matches| found.add(header.id, matches.versions))?;
    if found.0.is_empty() && !history.reporter.has_failed() {
        let failure = Failure::general("no snapshot has a path that matches").with_hint(
            "a pattern must match a whole name, or a path as `aegis-enc list` shows it; '*word*' matches any name with that word in it",
        );
        return Err(Failure::new(&name, failure));
    }
    let versions = found
        .0
        .iter()
        .flat_map(|(path, versions)| versions.iter().map(|version| (&**path, version)));
    print(if query.args.json {
        versions.map(json_version).collect()
    } else {
        text(query, versions)
    })
}

fn json_version((path, found): (&[u8], &FoundVersion)) -> String {
    let FoundVersion { version, first, last } = found;
    let mut object = json!({
        "size": version.size, "mtime": version.modified.seconds, "first": first.to_string(), "last": last.to_string(),
    });
    add_path_to_json(&mut object, "path", path);
    json_line(&object)
}

fn text<'a>(
    query: &Query<'_>,
    versions: impl Iterator<Item = (&'a [u8], &'a FoundVersion)>,
) -> String {
    let mut rows = Vec::new();
    for (path, FoundVersion { version, first, last }) in versions {
        let seconds = version.modified.seconds;
        rows.push([
            query.shown_id(first),
            query.shown_id(last),
            Timestamp::from_second(seconds).map_or_else(|_| seconds.to_string(), local_time),
            if version.is_directory { "-".into() } else { Size(version.size).to_string() },
            shown_path(path, version.is_directory),
        ]);
    }
    use Align::{Left, Right};
    let columns =
        [("FIRST", Left), ("LAST", Left), ("MODIFIED", Left), ("SIZE", Right), ("PATH", Left)];
    table(columns, &rows, query.is_for_terminal)
}
