//! `aegis-enc list --snapshots`.

use std::collections::HashMap;

use serde_json::json;

use super::query::{Query, change_name};
use crate::cli::histories::local_time;
use crate::cli::messages::{Align, json_line, table};
use crate::disk::print;
use crate::failure::{Result, UsageError};
use crate::folder::Sink;
use crate::history::snapshot::{GroupKey, RunId, SnapshotHeader, Totals};
use crate::history::{Change, SnapshotInfo, Versions};
use crate::name::escape_bytes;
use crate::size::Size;

struct Row<'a> {
    info: &'a SnapshotInfo,
    totals: Totals,
    /// How the given paths differ from the snapshot before.
    change: Option<Change>,
}

pub(super) fn list_snapshots(query: &mut Query<'_>) -> Result<()> {
    if query.selection.is_whole() && !query.selection.selects_everything() {
        return Err(UsageError::Needs("--snapshots with --exclude", "a path").into());
    }
    let snapshots = query.snapshots()?;
    let changes = if query.selection.is_whole() {
        None
    } else {
        Some(changes_by_snapshot(query, &snapshots)?)
    };
    let mut rows = Vec::new();
    for &info in &snapshots {
        let change = changes.as_ref().and_then(|changes| changes.get(&info.header.id).copied());
        if changes.is_some() && change.is_none() {
            continue;
        }
        // The first line of version 1 has no totals.
        let read_totals =
            || query.history.open(&info.header.id).map(|opened| opened.snapshot.header.totals);
        match if info.header.is_legacy { read_totals() } else { Ok(info.header.totals) } {
            Ok(totals) => rows.push(Row { info, totals, change }),
            Err(failure) => query.history.reporter.fail(&failure),
        }
    }
    print(if query.args.json {
        rows.iter().map(json_row).collect()
    } else {
        text(query, &rows, &snapshots)
    })
}

/// The snapshots in which the given paths differ from the one before in the same group.
fn changes_by_snapshot<'a>(
    query: &mut Query<'a>,
    snapshots: &[&'a SnapshotInfo],
) -> Result<HashMap<RunId, Change>> {
    let headers: Vec<&SnapshotHeader> = snapshots.iter().map(|info| &info.header).collect();
    let mut latest: HashMap<GroupKey<'a>, Versions> = HashMap::new();
    let mut changes = HashMap::new();
    query.search(&headers, None, |header, matches| {
        let before = latest.entry(header.group()).or_default();
        changes.extend(matches.versions.change_since(before).map(|change| (header.id, change)));
        *before = matches.versions;
    })?;
    Ok(changes)
}

fn json_row(row: &Row<'_>) -> String {
    let header = &row.info.header;
    let Totals { files, size, added, unreadable } = row.totals;
    let sources: Vec<_> =
        header.sources.iter().map(|source| String::from_utf8_lossy(&source.absolute)).collect();
    let mut object = json!({
        "id": header.id.to_string(), "time": header.id.time.as_second(), "files": files, "size": size, "added": added,
        "complete": unreadable == 0, "host": header.host().map(String::from_utf8_lossy), "sources": sources,
    });
    if let Some(change) = row.change {
        object["change"] = change_name(change).into();
    }
    json_line(&object)
}

/// The host, sources and series are shown only if `all` the snapshots do not have the same.
fn text(query: &Query<'_>, rows: &[Row<'_>], all: &[&SnapshotInfo]) -> String {
    let differs = |cell: fn(&SnapshotHeader) -> String| {
        all.windows(2).any(|pair| cell(&pair[0].header) != cell(&pair[1].header))
    };
    let host: fn(&SnapshotHeader) -> String =
        |header| header.host().map_or("-".into(), escape_bytes);
    let host = Some(host).filter(|cell| differs(*cell));
    let sources = [stored_sources, absolute_sources].into_iter().find(|cell| differs(*cell));
    let index = query.history.index();
    let is_acceptable = index.acceptance();
    let mut series_numbers = HashMap::new();
    for info in &index.opened {
        let next = series_numbers.len() + 1;
        series_numbers.entry(info.header.series()).or_insert(next);
    }

    let mut lines = Vec::new();
    for Row { info, totals, change } in rows {
        let header = &info.header;
        let series = format!("series {}", series_numbers[&header.series()]);
        let notes = [
            (totals.unreadable > 0, "incomplete"),
            (header.is_mass_change, "mass change"),
            (series_numbers.len() > 1, &series),
            (!is_acceptable(info), "untrusted"),
        ];
        let notes: Vec<&str> =
            notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect();
        lines.push([
            query.shown_id(&header.id),
            local_time(header.id.time),
            totals.files.to_string(),
            Size(totals.size).to_string(),
            Size(totals.added).to_string(),
            change.map(change_name).unwrap_or_default().into(),
            host.map(|cell| cell(header)).unwrap_or_default(),
            sources.map(|cell| cell(header)).unwrap_or_default(),
            notes.join(", "),
        ]);
    }
    use Align::{Left, Right};
    let columns = [
        ("ID", Left),
        ("DATE", Left),
        ("FILES", Right),
        ("SIZE", Right),
        ("ADDED", Right),
        ("CHANGE", Left),
        ("HOST", Left),
        ("SOURCES", Left),
        ("NOTES", Left),
    ];
    table(columns, &lines, query.is_for_terminal)
}

fn stored_sources(header: &SnapshotHeader) -> String {
    header.sources.iter().map(|source| escape_bytes(&source.stored)).collect::<Vec<_>>().join(" ")
}

fn absolute_sources(header: &SnapshotHeader) -> String {
    header.sources.iter().map(|source| escape_bytes(&source.absolute)).collect::<Vec<_>>().join(" ")
}
