//! `aegis-enc list --changes`.

use serde_json::json;

use super::query::{Query, change_name, shown_path};
use crate::cli::histories::{describe_group, local_time};
use crate::cli::messages::{Align, add_path_to_json, json_line, table};
use crate::disk::print;
use crate::failure::Result;
use crate::folder::Sink;
use crate::history::snapshot::{RunId, SnapshotHeader};
use crate::history::{Change, Version, Versions};
use crate::name::Name;
use crate::size::Size;

pub(super) fn list_changes(query: &mut Query<'_>) -> Result<()> {
    let Query { args, history, .. } = *query;
    let host = args.input.snapshot.host.as_deref();
    let newer = history.header(&history.choose(args.input.snapshot.at.as_ref(), host)?)?;
    let older = match &args.since {
        // Another machine's snapshot would differ in every file, so only an ID can choose one.
        Some(since) => {
            let own_host = newer.host().filter(|_| history.index().has_several_hosts());
            Some(
                history.header(
                    &history
                        .choose(Some(since), own_host.and_then(|host| str::from_utf8(host).ok()))?,
                )?,
            )
        }
        None => history.index().earlier_in_group(newer).next(),
    };
    announce(query, older, newer);

    let headers: Vec<&SnapshotHeader> = older.into_iter().chain([newer]).collect();
    let mut all_versions = Vec::new();
    query.search(&headers, None, |header, matches| {
        if !matches.unreadable.is_empty() {
            let warning = "it is incomplete, so what it could not read counts as absent";
            history
                .reporter
                .context
                .console
                .warn(&Name::of(&history.history().snapshot_path(&header.id)), warning);
        }
        all_versions.push(matches.versions);
    })?;
    if history.reporter.has_failed() {
        return Ok(());
    }
    let new_versions: Versions = all_versions.pop().unwrap_or_default();
    let old_versions: Versions = all_versions.pop().unwrap_or_default();
    let changes = new_versions.changes_since(&old_versions);
    print(if args.json {
        changes.iter().map(json_change).collect()
    } else {
        text(&changes, query.is_for_terminal)
    })
}

/// Says which snapshots are compared, and warns if one between them may be unreadable.
fn announce(query: &Query<'_>, older: Option<&SnapshotHeader>, newer: &SnapshotHeader) {
    let history = query.history;
    let name = history.history().name();
    let console = history.reporter.context.console;
    let describe = |id: &RunId| format!("{} of {}", query.shown_id(id), local_time(id.time));
    let message = match older {
        Some(older) => format!("from {} to {}", describe(&older.id), describe(&newer.id)),
        None => {
            format!("{} is the first of its group, so all its files are new", describe(&newer.id))
        }
    };
    if history.index().has_several_groups() {
        console.notice(&name, format_args!("{message}, with {}", describe_group(newer)));
    } else {
        history.reporter.inform(&name, message);
    }
    let is_between = |id: &RunId| *id < newer.id && older.is_none_or(|older| older.id < *id);
    if query.args.since.is_none()
        && let Some((id, _)) = history.index().unopened.iter().rfind(|(id, _)| is_between(id))
    {
        console.warn(&name, format_args!("{} does not open, and was passed over", describe(id)));
    }
}

fn json_change((path, change, version): &(&[u8], Change, &Version)) -> String {
    let mut object = json!({"change": change_name(*change), "size": version.size});
    add_path_to_json(&mut object, "path", path);
    json_line(&object)
}

fn text(changes: &[(&[u8], Change, &Version)], has_titles: bool) -> String {
    let mut rows = Vec::new();
    for (path, change, version) in changes {
        let size = if version.is_directory { "-".into() } else { Size(version.size).to_string() };
        rows.push([change_name(*change).into(), size, shown_path(path, version.is_directory)]);
    }
    table(
        [("CHANGE", Align::Left), ("SIZE", Align::Right), ("PATH", Align::Left)],
        &rows,
        has_titles,
    )
}
