//! The entries of a snapshot that a restore is asked for.

use std::collections::{BTreeMap, HashMap};

use crate::archive::{Entry, EntryKind, Event, EventHandler, ReadMode, Selection, Stopped};
use crate::history::snapshot::{Item, ItemKind, Snapshot};

/// A file or symbolic link, with the names under which it is wanted.
#[derive(Clone)]
pub(super) struct RequestedFile<'s> {
    pub origin: &'s Item,
    first_name: &'s Item,
    pub other_names: Vec<&'s Item>,
    pub is_restored: bool,
}

impl RequestedFile<'_> {
    pub(super) fn entry(&self) -> Entry {
        Entry { path: self.first_name.path.to_vec(), ..self.origin.entry() }
    }

    fn links(&self) -> impl Iterator<Item = Entry> {
        self.other_names
            .iter()
            .map(|name| Entry { link: self.first_name.path.to_vec(), ..name.entry() })
    }

    /// Ends the file, all of whose data has been sent, and sends its other names.
    pub(super) fn end(&mut self, visit: EventHandler<'_>) -> Result<(), Stopped> {
        self.is_restored = true;
        visit(Event::End)?;
        for link in self.links() {
            visit(Event::Start(link))?;
            visit(Event::End)?;
        }
        Ok(())
    }

    pub(super) fn report_lost(&self, visit: EventHandler<'_>) -> Result<(), Stopped> {
        for entry in [self.entry()].into_iter().chain(self.links()) {
            visit(Event::Lost(entry))?;
        }
        Ok(())
    }
}

/// Passes the selected folders to `visit`, or all selected entries for a listing. Returns the files
/// that remain to be restored.
pub(super) fn select_files<'s>(
    snapshot: &'s Snapshot,
    selection: &mut Selection<'_>,
    read_mode: ReadMode,
    unreadable: &mut Vec<&'s Item>,
    visit: EventHandler<'_>,
) -> Result<Vec<RequestedFile<'s>>, Stopped> {
    let items = &snapshot.items;
    let (origins, is_replaced) = resolve_links(items);
    let mut wanted = Vec::<RequestedFile<'s>>::new();
    let mut by_origin: Vec<Option<u32>> = vec![None; items.len()];
    for (index, item) in items.iter().enumerate().filter(|(index, _)| !is_replaced[*index]) {
        let mut entry = item.entry();
        if item.gap().is_some()
            && origins.get(&index).is_some_and(|same| items[*same].is_directory())
        {
            // A pattern that excludes only directories excludes this too.
            entry.kind = EntryKind::Directory;
        }
        if !selection.admits(&entry) {
            if item.is_directory() && selection.is_parent(&entry) {
                visit(Event::Parent(entry))?;
            }
        } else if item.gap().is_some() {
            unreadable.push(item);
        } else if read_mode == ReadMode::List {
            visit(Event::Start(entry))?;
        } else if item.is_directory() {
            visit(Event::Start(entry))?;
            visit(Event::End)?;
        } else {
            let origin = origins.get(&index).copied().unwrap_or(index);
            if let Some(known) = by_origin[origin] {
                wanted[known as usize].other_names.push(item);
            } else {
                by_origin[origin] = Some(wanted.len() as u32);
                wanted.push(RequestedFile {
                    origin: &items[origin],
                    first_name: item,
                    other_names: Vec::new(),
                    is_restored: false,
                });
            }
        }
    }
    Ok(wanted)
}

/// Returns a map and a list. The map leads from each hard link to the index of its target, and from
/// each unreadable item to the earlier item with the same path. The list says for each item whether
/// a later item replaces it.
fn resolve_links(items: &[Item]) -> (BTreeMap<usize, usize>, Vec<bool>) {
    let mut origins = BTreeMap::new();
    let mut is_replaced = vec![false; items.len()];
    let mut latest: HashMap<&[u8], usize> = HashMap::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        if item.gap().is_some() {
            origins.extend(latest.get(&*item.path).map(|same| (index, *same)));
            continue;
        }
        if let ItemKind::HardLink(link) = &item.kind
            && let Some(target) = latest.get(&**link)
        {
            origins.insert(index, *origins.get(target).unwrap_or(target));
        }
        if let Some(earlier) = latest.insert(&item.path, index) {
            is_replaced[earlier] = true;
        }
    }
    (origins, is_replaced)
}
