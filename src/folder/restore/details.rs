//! Giving what has been restored its attributes, owner, time and mode.
//!
//! Contents matter more than these, so what cannot be set is only reported. The mode then gives
//! nobody more than they had.

use std::fs::File;
use std::io;

use crate::archive::{Entry, EntryKind};
use crate::folder::{MetadataLoss, acl_text};
use crate::os::{self, Accounts, Acl, AclKind, AttributeKind, Time};

pub(super) type OnLoss<'a> = &'a mut dyn FnMut(MetadataLoss);

/// What is set last, since it could keep us out, or be changed by our own work.
#[derive(Clone, Copy)]
pub(super) struct FileAttributes {
    pub mode: u32,
    pub modified: Time,
    pub owner: Option<(u32, u32)>,
}

impl FileAttributes {
    /// Owners are restored if there are `accounts`. As in tar, a name that is known here counts for
    /// more than its number.
    pub(super) fn of(entry: &Entry, accounts: Option<&Accounts>) -> Self {
        let owner = accounts.map(|accounts| {
            let uid = accounts.user_named(&entry.owner.user).unwrap_or(entry.owner.uid);
            (uid, accounts.group_named(&entry.owner.group).unwrap_or(entry.owner.gid))
        });
        Self { mode: entry.mode, modified: entry.modified, owner }
    }

    /// Sets the attributes and access lists of `entry`, and returns what is left to be set. The file
    /// stays private until then.
    pub(super) fn start(
        file: &File,
        entry: &Entry,
        accounts: Option<&Accounts>,
        lost: OnLoss<'_>,
    ) -> Self {
        for (name, value) in &entry.attributes {
            let is_acl = |kind: &AclKind| {
                name == acl_text::key(*kind) || name == kind.attribute().as_bytes()
            };
            if os::attribute_kind(name) == AttributeKind::User {
                if let Err(error) = os::set_attribute(file, name, value) {
                    lost(MetadataLoss::Attribute(name.clone(), error));
                }
            } else if name != os::CAPABILITIES.as_bytes() && !AclKind::ALL.iter().any(is_acl) {
                lost(MetadataLoss::SystemAttribute(name.clone()));
            }
        }
        let mut details = Self::of(entry, accounts);
        let has_acl = set_acl(file, entry, AclKind::Access, accounts, lost);
        if let Some((acl, _)) = stored_acl(entry, AclKind::Access, None) {
            details.mode =
                if has_acl { acl.mode_with(entry.mode) } else { acl.mode_without(entry.mode) };
        }
        if entry.kind == EntryKind::Directory {
            set_acl(file, entry, AclKind::Default, accounts, lost);
        }
        details
    }

    /// The mode comes last, because that of a directory shows whether it is finished.
    pub(super) fn finish(self, file: &File, capabilities: Option<&[u8]>, lost: OnLoss<'_>) {
        let mut mode = self.mode;
        let owned = self.owner.map(|(uid, gid)| os::set_owner(file, uid, gid));
        let has_owner = matches!(owned, Some(Ok(())));
        if let Some(Err(error)) = owned {
            // The group that it has instead gets no more than its members had as outsiders.
            mode &= !0o070 | (mode & 0o007) << 3;
            lost(MetadataLoss::Owner(error));
        }
        if !has_owner {
            mode &= 0o1777;
        }
        // A change of owner would clear capabilities, so they come after it.
        match capabilities {
            Some(value) if has_owner => {
                if let Err(error) = os::set_attribute(file, os::CAPABILITIES.as_bytes(), value) {
                    lost(MetadataLoss::Attribute(os::CAPABILITIES.into(), error));
                }
            }
            Some(_) if self.owner.is_none() => lost(MetadataLoss::Rights),
            _ => {}
        }
        if let Err(error) = self.set_time(file) {
            lost(MetadataLoss::Time(error));
        }
        if let Err(error) = os::set_mode(file, mode) {
            lost(MetadataLoss::Mode(error));
        }
    }

    pub(super) fn set_time(self, file: &File) -> io::Result<()> {
        os::set_modified(file, os::system_time(self.modified).ok_or(io::ErrorKind::InvalidInput)?)
    }
}

/// The widest mode that `directory` may have without letting in anyone whom `entry` keeps out.
pub(super) fn widest_mode(directory: &File, entry: &Entry, accounts: Option<&Accounts>) -> u32 {
    let Some((mut stored, _)) = stored_acl(entry, AclKind::Access, accounts) else {
        return entry.mode;
    };
    stored.0.sort_unstable();
    let value = os::attribute(directory, AclKind::Access.attribute().as_ref()).ok().flatten();
    let current = value.and_then(|value| Acl::from_attribute(&value));
    if current.is_some_and(|current| current.0 == stored.0) {
        stored.mode_with(entry.mode)
    } else {
        stored.mode_without(entry.mode)
    }
}

pub(super) fn attribute<'a>(entry: &'a Entry, name: &[u8]) -> Option<&'a [u8]> {
    entry.attributes.iter().rfind(|(known, _)| known == name).map(|(_, value)| &value[..])
}

/// The entry's list, unless it has none that says more than its mode, and whether all of it is
/// understood. GNU tar's `--acls` stores it as text, and its `--xattrs` as Linux does.
fn stored_acl(entry: &Entry, kind: AclKind, accounts: Option<&Accounts>) -> Option<(Acl, bool)> {
    let (acl, is_whole) =
        match attribute(entry, acl_text::key(kind)).filter(|text| !text.is_empty()) {
            Some(text) => acl_text::parse(text, accounts),
            None => match Acl::from_attribute(attribute(entry, kind.attribute().as_bytes())?) {
                Some(acl) => (acl, true),
                None => (Acl(Vec::new()), false),
            },
        };
    (kind == AclKind::Default || acl.is_extended() || !is_whole).then_some((acl, is_whole))
}

/// Returns whether the file now has a list of this kind from the entry.
fn set_acl(
    file: &File,
    entry: &Entry,
    kind: AclKind,
    accounts: Option<&Accounts>,
    lost: OnLoss<'_>,
) -> bool {
    let set = match (stored_acl(entry, kind, accounts), accounts) {
        (None, _) => None,
        (Some(_), None) => {
            lost(MetadataLoss::Rights);
            None
        }
        (Some((_, false)), _) => {
            Some(Err(io::Error::other("it names someone who is unknown here, or is malformed")))
        }
        (Some((acl, true)), _) if kind == AclKind::Access => {
            Some(acl.kept_private().set(file, kind))
        }
        (Some((acl, true)), _) => Some(acl.set(file, kind)),
    };
    match set {
        Some(Ok(())) => return true,
        Some(Err(error)) => lost(MetadataLoss::Acl(error)),
        None => {}
    }
    if accounts.is_some() {
        // It may have inherited one from a directory that was restored before it. Mostly it has none.
        let _ = os::remove_attribute(file, kind.attribute());
    }
    false
}
