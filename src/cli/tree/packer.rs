//! Turning what a walk finds into an archive's entries.

use std::collections::HashMap;
use std::fs::File;
use std::io::{IoSliceMut, Write};
use std::ops::Range;
use std::path::Path;

use memchr::memmem;

use super::walk::{Found, Root, Walk};
use crate::archive::{self, Entry, EntryKind, MAX_EXTENTS};
use crate::cli::os::{self, Accounts, FileId, Kind, Node};
use crate::cli::report::{Failure, Name, Result, escape};
use crate::cli::secrets::own_keys_in;
use crate::error::{Error, os_message};
use crate::keys::Recipients;
use crate::source::{self, Span};

/// A key file is smaller than this.
const MOST_SEARCHED_FOR_KEYS: usize = 32 << 10;

pub(crate) struct Packer<'a, W> {
    writer: archive::Writer<W>,
    walk: &'a Walk<'a>,
    recipients: &'a Recipients,
    /// The files of the keys and passphrase in use.
    secrets: Vec<FileId>,
    accounts: Accounts,
    /// The first name of each file that has hard links still to come, and how many.
    first_names: HashMap<FileId, (Box<[u8]>, u64)>,
    pub entries: usize,
    pub len: u64,
}

impl<'a, W: Write> Packer<'a, W> {
    pub(crate) fn new(
        writer: archive::Writer<W>,
        walk: &'a Walk<'a>,
        recipients: &'a Recipients,
        secrets: Vec<FileId>,
    ) -> Self {
        let (accounts, first_names) = Default::default();
        Self { writer, walk, recipients, secrets, accounts, first_names, entries: 0, len: 0 }
    }

    /// An error is the archive's. What concerns one file is tallied.
    pub(crate) fn add(&mut self, root: &Root) -> Result<()> {
        self.walk.run(root, &mut |found| self.add_one(&found))
    }

    pub(crate) fn finish(self) -> Result<W> {
        Ok(self.writer.finish()?)
    }

    fn add_one(&mut self, found: &Found<'_>) -> Result<()> {
        let (mut entry, stat) = (self.entry(found.stored, &found.node), found.node.stat);
        let described = match (stat.kind, self.earlier_name(&found.node)) {
            (Kind::Directory, _) => {
                entry.kind = EntryKind::Directory;
                let file = found.directory.and_then(|it| it.file().ok());
                entry.attributes =
                    file.map(|it| self.attributes(&it, found.path)).unwrap_or_default();
                Ok(())
            }
            (_, Some(name)) => {
                (entry.kind, entry.link) = (EntryKind::HardLink, name);
                Ok(())
            }
            (Kind::Symlink, _) => found
                .parent
                .read_link(found.name)
                .map(|link| (entry.kind, entry.link) = (EntryKind::Symlink, link)),
            _ => match found.parent.open_file(found.name) {
                Ok((file, node)) if node.stat.kind == Kind::Regular => {
                    return self.add_file(&file, &Found { node, ..*found });
                }
                opened => opened.and(Err(std::io::ErrorKind::NotFound.into())),
            },
        };
        match described {
            Ok(()) => self.write(&entry, found, &[], |_, _| ()),
            Err(error) => {
                self.walk.cannot_open(found.path, error);
                Ok(())
            }
        }
    }

    fn entry(&self, path: &[u8], node: &Node) -> Entry {
        let (mode, modified, owner) =
            (node.stat.mode, node.modified, self.accounts.owner(node.uid, node.gid));
        Entry { path: path.into(), mode, modified, owner, ..Entry::default() }
    }

    fn earlier_name(&mut self, node: &Node) -> Option<Vec<u8>> {
        let id = node.stat.id.filter(|_| node.stat.links > 1)?;
        let (name, to_come) = self.first_names.remove(&id)?;
        if to_come > 1 {
            self.first_names.insert(id, (name.clone(), to_come - 1));
        }
        Some(name.into())
    }

    fn add_file(&mut self, file: &File, found: &Found<'_>) -> Result<()> {
        let (Found { path, node, .. }, walk, recipients) = (found, self.walk, self.recipients);
        let attributes = self.attributes(file, path);
        let entry = Entry { size: node.stat.len, attributes, ..self.entry(found.stored, node) };
        let mut is_key = node.stat.id.is_some_and(|id| self.secrets.contains(&id));
        let mut failure = None;
        self.write(&entry, found, &extents(file, node), |buffer, offset| {
            let (len, mut rest) = (buffer.len(), Span::new(file, offset..entry.size));
            let wanted = if failure.is_some() { 0 } else { len };
            let filled = source::fill(&mut rest, &mut [IoSliceMut::new(buffer)], wanted);
            if filled != Ok(len) {
                // The entry's size has been written, so something must stand for the rest.
                buffer[(rest.bytes.start - offset) as usize..].fill(0);
                failure.get_or_insert(filled.err().unwrap_or(Error::Shrank));
            }
            walk.tally.context.console.progress.advance(len as u64);
            is_key |= entry.size < MOST_SEARCHED_FOR_KEYS as u64 && holds_key(buffer, recipients);
        })?;

        let is_same =
            |now: os::Stat| (now.len, now.modified) == (node.stat.len, node.stat.modified);
        if let Some(error) = failure {
            walk.tally.fail(&Failure::new(&Name::of(path), Failure::Unfinished(error)));
        } else if !os::stat_file(file).is_ok_and(is_same) {
            walk.warn(path, "it changed while it was read; the archive holds what was read");
        }
        if is_key {
            walk.warn(path, "it opens this archive, and is packed in it; keep a copy elsewhere");
        }
        Ok(())
    }

    fn write(
        &mut self,
        entry: &Entry,
        found: &Found<'_>,
        extents: &[Range<u64>],
        read: impl FnMut(&mut [u8], u64),
    ) -> Result<()> {
        if !self.writer.add(entry, extents, read)? {
            self.walk.tally.fail(&Failure::new(&Name::of(found.path), Failure::TooLargeToPack));
            return Ok(());
        }
        if let (EntryKind::File | EntryKind::Symlink, Some(id), to_come @ 1..) =
            (entry.kind, found.node.stat.id, found.node.stat.links.saturating_sub(1))
        {
            self.first_names.insert(id, (found.stored.into(), to_come));
        }
        (self.entries, self.len) = (self.entries + 1, self.len.saturating_add(entry.size));
        self.walk.mention(found.path, "packed");
        Ok(())
    }

    fn attributes(&self, file: &File, path: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
        let warn = |what: &str| self.walk.warn(path, format_args!("left out {what}"));
        let unreadable =
            |error| warn(&format!("attributes that cannot be read: {}", os_message(&error)));
        let (mut names, mut kept) =
            (os::attribute_names(file).map_err(unreadable).unwrap_or_default(), Vec::new());
        names.sort_unstable();
        for name in names {
            match name.as_encoded_bytes() {
                bytes if bytes.starts_with(b"user.") => {
                    let value = os::attribute(file, &name).map_err(unreadable).unwrap_or_default();
                    kept.extend(value.map(|value| (bytes.into(), value)));
                }
                // The system gives every file this label, and will give the restored one its own.
                b"security.selinux" => {}
                bytes if bytes.starts_with(b"system.") => {
                    warn(&format!("its ACL ({})", escape(&name)))
                }
                _ => warn(&format!("its attribute {}", escape(&name))),
            }
        }
        kept
    }
}

/// The runs of a file that hold data. Where that cannot be told, all the rest counts as data.
fn extents(file: &File, node: &Node) -> Vec<Range<u64>> {
    let (len, mut extents, mut offset) = (node.stat.len, Vec::new(), 0);
    while offset < len {
        let may_ask = node.may_have_holes && extents.len() < MAX_EXTENTS - 2;
        let extent = match may_ask.then(|| os::next_data(file, offset)) {
            // A file that has shrunk also has no more data, and reading must find that out.
            Some(Ok(None)) if os::stat_file(file).is_ok_and(|now| now.len >= len) => break,
            // Other tars take each run to be whole blocks.
            Some(Ok(Some(run))) if run.start >= offset && !run.is_empty() => {
                (run.start - run.start % 512).min(len)..run.end.next_multiple_of(512).min(len)
            }
            _ => offset..len,
        };
        offset = extent.end;
        extents.push(extent);
    }
    extents
}

fn holds_key(contents: &[u8], recipients: &Recipients) -> bool {
    [&b"-SECRET-KEY-"[..], b"OPENSSH PRIVATE KEY"]
        .iter()
        .any(|mark| memmem::find(contents, mark).is_some())
        && str::from_utf8(contents).is_ok_and(|text| !own_keys_in(text, recipients).is_empty())
}
