//! Turning what a walk finds into an archive's entries.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::contents::SourceFile;
use super::scanner::{Scanned, SourceEntry, SourceScanner};
use super::source_root::SourceRoot;
use crate::archive::{self, Entry, EntryKind};
use crate::disk::FileSet;
use crate::failure::{Failure, HistoryError, Result};
use crate::folder::{PackEvent, acl_text};
use crate::name::Name;
use crate::os::{
    self, Accounts, Acl, AclKind, AttributeKind, FileId, FileKind, FileMetadata, Modification, Stat,
};

/// Only a resource fork can be longer than this. A longer attribute is left out, because it could
/// push the entry past an archive's limits, and then the file's contents would be lost too.
const MAX_ATTRIBUTE_LEN: usize = 2 << 20;

/// Where entries go: into one archive, or into a history.
pub(crate) trait Store {
    /// Whether the store itself deals with a file that changes while it is read, by answering
    /// [`Added::Changed`] or [`Added::Torn`]. An archive cannot take back what it has written.
    const HANDLES_CHANGING_FILES: bool = false;

    /// Takes a file without opening it, if its contents are known already. Returns whether it did.
    fn add_unchanged(&mut self, _entry: &Entry, _node: &FileMetadata) -> Result<bool> {
        Ok(false)
    }

    fn add_file(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
        source_entry: &SourceEntry,
        attempt: Attempt,
    ) -> Result<Added>;

    /// Takes a directory or a link.
    fn add_other(&mut self, entry: &Entry, source_entry: &SourceEntry) -> Result<Added>;

    /// Takes note of something that has failed, and so is missing.
    fn add_unreadable(&mut self, _stored: &[u8]) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Added {
    Yes,
    /// The store has had the entry since an earlier run.
    Known,
    /// The entry is past the limits within which it could be read back.
    TooLarge,
    /// The file could not be read to its end, and the store has taken note of that.
    Unreadable,
    /// The file has changed during the first attempt, so the store has not taken it.
    Changed,
    /// The file has changed during the second attempt too. The store has that copy, and marks it.
    Torn,
}

/// Which reading of a file this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attempt {
    First,
    Second,
}

impl<W: Write> Store for archive::Writer<W> {
    fn add_file(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
        _source_entry: &SourceEntry,
        _attempt: Attempt,
    ) -> Result<Added> {
        let fits =
            self.add(entry, &source.extents(), |buffer, offset| source.read(buffer, offset))?;
        Ok(if fits { Added::Yes } else { Added::TooLarge })
    }

    fn add_other(&mut self, entry: &Entry, _source_entry: &SourceEntry) -> Result<Added> {
        Ok(if self.add(entry, &[], |_, _| ())? { Added::Yes } else { Added::TooLarge })
    }
}

/// A file that has been packed, and has hard links still to come.
struct FirstName {
    stored: Box<[u8]>,
    /// The file as it was before it was read.
    stat: Stat,
    remaining_links: u64,
}

/// Recognises the files that hold a secret of the archive. The user must keep a copy of those
/// elsewhere.
pub(crate) struct KeyDetector<'a> {
    /// The files of the keys and passphrase in use.
    pub files: FileSet,
    /// Says whether a small file's contents hold a key that opens the archive.
    pub contains_key: &'a dyn Fn(&[u8]) -> bool,
}

pub(crate) struct Packer<'a, S> {
    pub store: S,
    scanner: &'a SourceScanner<'a>,
    key_detector: KeyDetector<'a>,
    accounts: Accounts,
    first_names: HashMap<FileId, Box<FirstName>>,
    has_met_overlong_path: bool,
    /// The files that were rewritten while they were read, and so may mix two versions.
    pub torn: Vec<PathBuf>,
    pub entries: usize,
    pub len: u64,
}

impl<'a, S: Store> Packer<'a, S> {
    pub(crate) fn new(
        store: S,
        scanner: &'a SourceScanner<'a>,
        key_detector: KeyDetector<'a>,
    ) -> Self {
        Self {
            store,
            scanner,
            key_detector,
            accounts: Accounts::default(),
            first_names: HashMap::new(),
            has_met_overlong_path: false,
            torn: Vec::new(),
            entries: 0,
            len: 0,
        }
    }

    /// Packs one source. An error concerns the store; the failure of one file goes to the sink.
    pub(crate) fn add(&mut self, root: &SourceRoot) -> Result<()> {
        let scanner = self.scanner;
        let mut unreadable = Vec::new();
        for scanned in scanner.scan(root) {
            match scanned {
                Scanned::Entry(source_entry) => {
                    if let Err(error) = self.add_entry(&source_entry)?
                        && scanner.handle_open_error(&source_entry.found, error)
                    {
                        unreadable.push(source_entry.stored);
                    }
                }
                Scanned::Unreadable(stored) => unreadable.push(stored),
            }
        }
        for stored in unreadable {
            self.store.add_unreadable(&stored)?;
        }
        Ok(())
    }

    /// The inner error means that the source entry could not be opened.
    fn add_entry(&mut self, source_entry: &SourceEntry) -> Result<io::Result<()>> {
        let found = &*source_entry.found;
        let mut entry = self.entry(&source_entry.stored, &found.node);
        if found.node.stat.kind == FileKind::Directory {
            entry.kind = EntryKind::Directory;
            if let Some(Ok(file)) = found.directory.as_ref().map(os::Directory::file) {
                self.add_attributes(&mut entry, &file, &found.path);
            }
        } else if let Some(name) = self.earlier_name(&found.node.stat) {
            entry.kind = EntryKind::HardLink;
            entry.link = name;
        } else if found.node.stat.kind == FileKind::Symlink {
            match found.parent.read_link(&found.name) {
                Ok(link) => {
                    entry.kind = EntryKind::Symlink;
                    entry.link = link;
                }
                Err(error) => return Ok(Err(error)),
            }
        } else if self.store.add_unchanged(&entry, &found.node)? {
            self.count(&Entry { size: found.node.stat.len, ..entry }, &found.node.stat);
            return Ok(Ok(()));
        } else {
            return self.open_and_add_file(source_entry, Attempt::First);
        }
        let added = self.store.add_other(&entry, source_entry)?;
        self.record_outcome(added, &entry, &found.path, &found.node.stat).map(Ok)
    }

    fn entry(&self, path: &[u8], node: &FileMetadata) -> Entry {
        let owner = self.accounts.owner(node.uid, node.gid);
        Entry {
            path: path.into(),
            mode: node.mode,
            modified: node.modified,
            owner,
            ..Entry::default()
        }
    }

    /// The name under which this file has already been packed. Returns `None` if the file has
    /// changed since, or if another file has reused its inode number.
    fn earlier_name(&mut self, stat: &Stat) -> Option<Vec<u8>> {
        let id = stat.id.filter(|_| stat.links > 1)?;
        let mut first =
            self.first_names.remove(&id).filter(|first| first.stat.is_unchanged(stat))?;
        let name = first.stored.to_vec();
        first.remaining_links -= 1;
        if first.remaining_links > 0 {
            self.first_names.insert(id, first);
        }
        Some(name)
    }

    /// The inner error means that the file could not be opened.
    fn open_and_add_file(
        &mut self,
        source_entry: &SourceEntry,
        attempt: Attempt,
    ) -> Result<io::Result<()>> {
        let (file, node) = &match source_entry.found.parent.open_file(&source_entry.found.name) {
            Ok((file, node)) if node.stat.kind == FileKind::Regular => (file, node),
            Ok(_) => return Ok(Err(io::ErrorKind::NotFound.into())),
            Err(error) => return Ok(Err(error)),
        };
        let path = &source_entry.found.path;
        let sink = self.scanner.sink;
        let mut source = SourceFile::new(file, *node, sink, self.key_detector.contains_key);
        let mut entry = Entry { size: source.len, ..self.entry(&source_entry.stored, node) };
        self.add_attributes(&mut entry, file, path);
        let added = self.store.add_file(&entry, &mut source, source_entry, attempt)?;
        if added == Added::Changed {
            return self.open_and_add_file(source_entry, Attempt::Second);
        }
        self.record_outcome(added, &entry, path, &node.stat)?;
        match source.failure.take() {
            Some(error) if added == Added::Yes => sink.fail(&Failure::new(
                &Name::of(path),
                Failure::general(format!("{error}; the rest of it is zeros in the archive")),
            )),
            Some(error) => sink.fail(&Failure::new(&Name::of(path), error)),
            None if S::HANDLES_CHANGING_FILES => {}
            None => {
                let modification = source.modification();
                if modification.is_some() {
                    sink.on_pack(path, PackEvent::ChangedWhileRead);
                }
                if modification == Some(Modification::Rewritten) {
                    self.torn.push(path.clone());
                }
            }
        }
        if source.is_key || self.key_detector.files.may_contain_path(path, &node.stat) {
            sink.on_pack(path, PackEvent::OpensTheArchive);
        }
        Ok(Ok(()))
    }

    fn record_outcome(
        &mut self,
        added: Added,
        entry: &Entry,
        path: &Path,
        stat: &Stat,
    ) -> Result<()> {
        match added {
            Added::Yes => {
                self.count(entry, stat);
                self.scanner.sink.on_pack(path, PackEvent::Packed);
                return Ok(());
            }
            Added::Known => {
                self.count(entry, stat);
                return Ok(());
            }
            Added::TooLarge if archive::exceeds_path_limits(&entry.path) => {
                if !std::mem::replace(&mut self.has_met_overlong_path, true) {
                    self.scanner.sink.fail(&Failure::new(&Name::of(path), Failure::general("its path is over 32 KiB or 1,024 levels, so it and all others like it are left out")));
                }
            }
            Added::TooLarge => self.scanner.sink.fail(&Failure::new(
                &Name::of(path),
                Failure::general(
                    "its link's target is over 32 KiB, or its attributes are over 8 MiB",
                ),
            )),
            Added::Torn => {
                self.scanner.sink.fail(&Failure::new(&Name::of(path), HistoryError::KeptChanging));
                return Ok(());
            }
            Added::Unreadable | Added::Changed => return Ok(()),
        }
        self.store.add_unreadable(&entry.path)
    }

    /// Counts an entry that is in the store, and remembers it for its other hard links.
    fn count(&mut self, entry: &Entry, stat: &Stat) {
        if matches!(entry.kind, EntryKind::File | EntryKind::Symlink)
            && stat.links > 1
            && let Some(id) = stat.id
        {
            let first = FirstName {
                stored: entry.path[..].into(),
                stat: *stat,
                remaining_links: stat.links - 1,
            };
            self.first_names.insert(id, Box::new(first));
        }
        self.entries += 1;
        self.len = self.len.saturating_add(entry.size);
    }

    fn add_attributes(&self, entry: &mut Entry, file: &File, path: &Path) {
        let report = |event| self.scanner.sink.on_pack(path, event);
        let unreadable = |error| report(PackEvent::UnreadableAttributes(error));
        let mut names = os::attribute_names(file).map_err(unreadable).unwrap_or_default();
        names.sort_unstable();
        for name in names {
            let bytes = name.as_encoded_bytes();
            let value = || os::attribute(file, &name).map_err(unreadable).unwrap_or_default();
            let kind = os::attribute_kind(bytes);
            if kind == AttributeKind::User || name == os::CAPABILITIES {
                match value() {
                    Some(value) if value.len() > MAX_ATTRIBUTE_LEN => {
                        report(PackEvent::LeftOutLargeAttribute(name))
                    }
                    value => entry.attributes.extend(value.map(|value| (bytes.into(), value))),
                }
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
            } else if kind == AttributeKind::System {
                report(PackEvent::LeftOutAttribute(name));
            }
        }
    }
}
