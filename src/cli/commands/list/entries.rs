//! The entries of an archive or of one snapshot.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::archive::{Entry, EntryKind};
use crate::cli::archives::print_entries;
use crate::cli::args::List;
use crate::cli::context::Context;
use crate::cli::messages::{Verbosity, add_path_to_json, json_line};
use crate::failure::{Result, Status};
use crate::name::escape_bytes;

pub(super) fn list_entries(args: &List, context: &Context<'_>) -> Result<Status> {
    let zone = (context.console.verbosity == Verbosity::Verbose).then(TimeZone::system);
    print_entries(&args.input, context, |entry, _| match &zone {
        _ if args.json => Ok(json(entry)),
        Some(zone) => Ok(long_line(entry, zone)),
        None => Ok(name(entry) + "\n"),
    })
}

fn name(entry: &Entry) -> String {
    let is_marked = entry.kind == EntryKind::Directory && entry.path != b"/";
    escape_bytes(&entry.path) + if is_marked { "/" } else { "" }
}

/// As `tar tv` shows it.
fn long_line(entry: &Entry, zone: &TimeZone) -> String {
    let Entry { owner, size, modified, .. } = entry;
    let (letter, link) = match entry.kind {
        EntryKind::File => ('-', String::new()),
        EntryKind::Directory => ('d', String::new()),
        EntryKind::Symlink => ('l', format!(" -> {}", escape_bytes(&entry.link))),
        EntryKind::HardLink => ('h', format!(" link to {}", escape_bytes(&entry.link))),
        EntryKind::Special => ('?', String::new()),
    };
    let named =
        |name: &[u8], id: u32| if name.is_empty() { id.to_string() } else { escape_bytes(name) };
    let owner = format!("{}/{}", named(&owner.user, owner.uid), named(&owner.group, owner.gid));
    let time = match Timestamp::from_second(modified.seconds) {
        Ok(time) => zone.to_datetime(time).strftime("%F %R").to_string(),
        Err(_) => modified.seconds.to_string(),
    };
    let width = 22_usize.saturating_sub(owner.len());
    format!(
        "{letter}{} {owner} {size:>width$} {time} {}{link}\n",
        permissions(entry.mode),
        name(entry)
    )
}

fn permissions(mode: u32) -> String {
    let class = |(shift, special, letters): (u32, u32, [char; 2])| {
        let letter = |bit: u32, letter| if mode >> shift & bit == 0 { '-' } else { letter };
        let last = if mode & special == 0 {
            letter(1, 'x')
        } else {
            letters[(mode >> shift & 1) as usize]
        };
        [letter(4, 'r'), letter(2, 'w'), last]
    };
    [(6, 0o4000, ['S', 's']), (3, 0o2000, ['S', 's']), (0, 0o1000, ['T', 't'])]
        .into_iter()
        .flat_map(class)
        .collect()
}

fn json(entry: &Entry) -> String {
    let kind = match entry.kind {
        EntryKind::File => "file",
        EntryKind::Directory => "directory",
        EntryKind::Symlink => "symlink",
        EntryKind::HardLink => "hardlink",
        EntryKind::Special => "other",
    };
    let mut object = json!({
        "type": kind,
        "size": entry.size,
        "mode": entry.mode,
        "mtime": entry.modified.seconds,
    });
    if matches!(entry.kind, EntryKind::Symlink | EntryKind::HardLink) {
        object["target"] = String::from_utf8_lossy(&entry.link).into();
    }
    add_path_to_json(&mut object, "path", &entry.path);
    json_line(&object)
}
