//! Turning what a walk finds into an archive's entries.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut, Write};
use std::ops::Range;
use std::path::Path;

use super::sources::{Member, Root, Survey};
use crate::archive::{self, Entry, EntryKind, MAX_EXTENTS};

use crate::error::Error;
use crate::failure::{Failure, PackFault, Result};
use crate::folder::{PackEvent, acl_text};

use crate::name::Name;
use crate::os::{self, Accounts, Acl, AclKind, FileId, Kind, Node, Stat};
use crate::source::{self, Span};

/// A key file is smaller than this.
const MOST_SEARCHED_FOR_KEYS: usize = 32 << 10;

/// A file that has been packed, and has hard links still to come.
struct FirstName {
    stored: Box<[u8]>,
    /// The file as it was before it was read.
    stat: Stat,
    names_to_come: u64,
}

/// How to know a file that opens the archive, and so must be kept elsewhere too.
pub(crate) struct OwnSecrets<'a> {
    /// The files of the keys and passphrase in use.
    pub files: Vec<FileId>,
    /// Says whether a small file's contents hold a key that opens the archive.
    pub are_in: &'a dyn Fn(&[u8]) -> bool,
}

pub(crate) struct Packer<'a, W> {
    writer: archive::Writer<W>,
    survey: &'a Survey<'a>,
    secrets: OwnSecrets<'a>,
    accounts: Accounts,
    first_names: HashMap<FileId, Box<FirstName>>,
    pub entries: usize,
    pub len: u64,
}

impl<'a, W: Write> Packer<'a, W> {
    pub(crate) fn new(
        writer: archive::Writer<W>,
        survey: &'a Survey<'a>,
        secrets: OwnSecrets<'a>,
    ) -> Self {
        let (accounts, first_names) = (Accounts::default(), HashMap::new());
        Self { writer, survey, secrets, accounts, first_names, entries: 0, len: 0 }
    }

    /// An error concerns the archive. What concerns one file goes to the sink.
    pub(crate) fn add(&mut self, root: &Root) -> Result<()> {
        self.survey.run(root, &mut |member| self.add_member(&member))
    }

    pub(crate) fn finish(self) -> Result<W> {
        Ok(self.writer.finish()?)
    }

    /// The inner error says that the member could not be opened.
    fn add_member(&mut self, member: &Member<'_>) -> Result<io::Result<()>> {
        let found = member.found;
        let mut entry = self.entry(&member.stored, &found.node);
        if found.node.stat.kind == Kind::Directory {
            entry.kind = EntryKind::Directory;
            if let Some(Ok(file)) = member.directory.as_ref().map(os::Directory::file) {
                self.add_attributes(&mut entry, &file, &found.path);
            }
        } else if let Some(name) = self.earlier_name(&found.node.stat) {
            (entry.kind, entry.link) = (EntryKind::HardLink, name);
        } else if found.node.stat.kind == Kind::Symlink {
            match found.parent.read_link(&found.name) {
                Ok(link) => (entry.kind, entry.link) = (EntryKind::Symlink, link),
                Err(error) => return Ok(Err(error)),
            }
        } else {
            return match found.parent.open_file(&found.name) {
                Ok((file, node)) if node.stat.kind == Kind::Regular => {
                    self.add_file(&file, &node, member).map(Ok)
                }
                Ok(_) => Ok(Err(io::ErrorKind::NotFound.into())),
                Err(error) => Ok(Err(error)),
            };
        }
        self.write(&entry, &found.path, &found.node.stat, &[], |_, _| ()).map(Ok)
    }

    fn entry(&self, path: &[u8], node: &Node) -> Entry {
        let owner = self.accounts.owner(node.uid, node.gid);
        Entry {
            path: path.into(),
            mode: node.mode,
            modified: node.modified,
            owner,
            ..Entry::default()
        }
    }

    /// The name under which this very file has been packed. One that has changed since, or only has
    /// the same number, is packed afresh.
    fn earlier_name(&mut self, stat: &Stat) -> Option<Vec<u8>> {
        let id = stat.id.filter(|_| stat.links > 1)?;
        let mut first =
            self.first_names.remove(&id).filter(|first| first.stat.is_unchanged(stat))?;
        let name = first.stored.to_vec();
        first.names_to_come -= 1;
        if first.names_to_come > 0 {
            self.first_names.insert(id, first);
        }
        Some(name)
    }

    fn add_file(&mut self, file: &File, node: &Node, member: &Member<'_>) -> Result<()> {
        let (path, sink, holds_key) = (&member.found.path, self.survey.sink, self.secrets.are_in);
        let mut entry = Entry { size: node.stat.len, ..self.entry(&member.stored, node) };
        self.add_attributes(&mut entry, file, path);
        let mut is_key = node.stat.id.is_some_and(|id| self.secrets.files.contains(&id));
        let mut failure = None;
        self.write(&entry, path, &node.stat, &extents(file, node), |buffer, offset| {
            let (len, mut rest) = (buffer.len(), Span::new(file, offset..entry.size));
            let wanted = if failure.is_some() { 0 } else { len };
            let filled = source::fill(&mut rest, &mut [IoSliceMut::new(buffer)], wanted);
            if filled != Ok(len) {
                // The entry's size has been written, so something must stand for the rest.
                buffer[(rest.bytes.start - offset) as usize..].fill(0);
                failure.get_or_insert(filled.err().unwrap_or(Error::Shrank));
            }
            sink.on_read(len as u64);
            is_key |= entry.size < MOST_SEARCHED_FOR_KEYS as u64 && holds_key(buffer);
        })?;

        if let Some(error) = failure {
            sink.fail(&Failure::new(&Name::of(path), PackFault::Unfinished(error)));
        } else if !os::stat_file(file).is_ok_and(|now| node.stat.is_unchanged(&now)) {
            sink.on_pack(path, PackEvent::ChangedWhileRead);
        }
        if is_key {
            sink.on_pack(path, PackEvent::OpensTheArchive);
        }
        Ok(())
    }

    fn write(
        &mut self,
        entry: &Entry,
        path: &Path,
        stat: &Stat,
        extents: &[Range<u64>],
        read: impl FnMut(&mut [u8], u64),
    ) -> Result<()> {
        if !self.writer.add(entry, extents, read)? {
            self.survey.sink.fail(&Failure::new(&Name::of(path), PackFault::TooLarge));
            return Ok(());
        }
        if matches!(entry.kind, EntryKind::File | EntryKind::Symlink)
            && stat.links > 1
            && let Some(id) = stat.id
        {
            let first = FirstName {
                stored: entry.path[..].into(),
                stat: *stat,
                names_to_come: stat.links - 1,
            };
            self.first_names.insert(id, Box::new(first));
        }
        (self.entries, self.len) = (self.entries + 1, self.len.saturating_add(entry.size));
        self.survey.sink.on_pack(path, PackEvent::Packed);
        Ok(())
    }

    fn add_attributes(&self, entry: &mut Entry, file: &File, path: &Path) {
        let report = |event| self.survey.sink.on_pack(path, event);
        let unreadable = |error| report(PackEvent::UnreadableAttributes(error));
        let mut names = os::attribute_names(file).map_err(unreadable).unwrap_or_default();
        names.sort_unstable();
        for name in names {
            let bytes = name.as_encoded_bytes();
            let value = || os::attribute(file, &name).map_err(unreadable).unwrap_or_default();
            if bytes.starts_with(b"user.") || name == os::CAPABILITIES {
                entry.attributes.extend(value().map(|value| (bytes.into(), value)));
            } else if let Some(kind) =
                AclKind::ALL.into_iter().find(|kind| name == kind.attribute())
            {
                match value().as_deref().and_then(Acl::from_attribute) {
                    Some(acl) => entry
                        .attributes
                        .push((acl_text::key(kind).into(), acl_text::format(&acl, &self.accounts))),
                    None if kind == AclKind::Access => {
                        entry.mode = Acl(Vec::new()).mode_without(entry.mode)
                    }
                    None => {}
                }
            } else if bytes.starts_with(b"system.") {
                report(PackEvent::LeftOutAcl(name));
            } else if name != "security.selinux" {
                // The system gives every file that label, and will give the restored one its own.
                report(PackEvent::LeftOutAttribute(name));
            }
        }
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
