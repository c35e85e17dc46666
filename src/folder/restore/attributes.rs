//! Giving restored files their extended attributes, owner, time and mode.
//!
//! Contents matter more than metadata, so metadata that cannot be set is only reported. The file's
//! mode is then narrowed so that nobody gains access.

use std::fs::File;
use std::io;

use crate::archive::{Entry, EntryKind};
use crate::folder::{MetadataLoss, acl_text};
use crate::os::{self, Accounts, Acl, AclKind, AttributeKind, Time};

pub(super) const SET_ID_BITS: u32 = 0o6000;

pub(super) type OnLoss<'a> = &'a mut dyn FnMut(MetadataLoss);

/// The metadata that is set last. The owner and mode could lock us out, and our own writes would
/// change the time.
#[derive(Clone, Copy)]
pub(super) struct FileAttributes {
    pub mode: u32,
    pub modified: Time,
    pub owner: Option<(u32, u32)>,
    /// The set-id bits that an existing directory has already. Leaving them grants nothing new.
    pub existing_set_id_bits: u32,
}

impl FileAttributes {
    /// Owners are restored only if `accounts` is given. As in tar, a user or group name that exists
    /// on this machine takes precedence over the stored number.
    pub(super) fn of(entry: &Entry, accounts: Option<&Accounts>) -> Self {
        let owner = accounts.map(|accounts| {
            let uid = accounts.user_named(&entry.owner.user).unwrap_or(entry.owner.uid);
            (uid, accounts.group_named(&entry.owner.group).unwrap_or(entry.owner.gid))
        });
        Self { mode: entry.mode, modified: entry.modified, owner, existing_set_id_bits: 0 }
    }

    /// Sets the extended attributes and ACLs of `entry`, and returns the metadata that remains to
    /// be set. The file stays private until [`Self::finish`] is called.
    pub(super) fn start(
        file: &File,
        entry: &Entry,
        accounts: Option<&Accounts>,
        on_loss: OnLoss<'_>,
    ) -> Self {
        for (name, value) in &entry.attributes {
            let is_acl = |kind: &AclKind| {
                name == acl_text::key(*kind) || name == kind.attribute().as_bytes()
            };
            if os::attribute_kind(name) == AttributeKind::User {
                if let Err(error) = os::set_attribute(file, name, value) {
                    on_loss(MetadataLoss::Attribute(name.clone(), error));
                }
            } else if name != os::CAPABILITIES.as_bytes() && !AclKind::ALL.iter().any(is_acl) {
                on_loss(MetadataLoss::SystemAttribute(name.clone()));
            }
        }
        let mut attributes = Self::of(entry, accounts);
        let has_acl = set_acl(file, entry, AclKind::Access, accounts, on_loss);
        if let Some((acl, _)) = stored_acl(entry, AclKind::Access, None) {
            attributes.mode =
                if has_acl { acl.mode_with(entry.mode) } else { acl.mode_without(entry.mode) };
        }
        if entry.kind == EntryKind::Directory {
            set_acl(file, entry, AclKind::Default, accounts, on_loss);
        }
        attributes
    }

    /// Sets the owner, capabilities, time and mode. A directory's mode shows whether the directory
    /// is finished, so the mode is set last.
    pub(super) fn finish(self, file: &File, capabilities: Option<&[u8]>, on_loss: OnLoss<'_>) {
        let mut mode = self.mode;
        let owner_result = self.owner.map(|(uid, gid)| os::set_owner(file, uid, gid));
        let has_owner = matches!(owner_result, Some(Ok(())));
        if let Some(Err(error)) = owner_result {
            // The file keeps the wrong group. Members of that group counted as "others" in the
            // archive, so they get no more than others do.
            mode &= !0o070 | (mode & 0o007) << 3;
            on_loss(MetadataLoss::Owner(error));
        }
        if !has_owner {
            // The setuid and setgid bits are safe only with the original owner and group.
            mode &= !SET_ID_BITS | self.existing_set_id_bits;
        }
        // A change of owner would clear capabilities, so they come after it.
        match capabilities {
            Some(value) if has_owner => {
                if let Err(error) = os::set_attribute(file, os::CAPABILITIES.as_bytes(), value) {
                    on_loss(MetadataLoss::Attribute(os::CAPABILITIES.into(), error));
                }
            }
            Some(_) if self.owner.is_none() => on_loss(MetadataLoss::Rights),
            _ => {}
        }
        if let Err(error) = self.set_time(file) {
            on_loss(MetadataLoss::Time(error));
        }
        if let Err(error) = os::set_mode(file, mode) {
            on_loss(MetadataLoss::Mode(error));
        }
    }

    pub(super) fn set_time(self, file: &File) -> io::Result<()> {
        os::set_modified(file, os::system_time(self.modified).ok_or(io::ErrorKind::InvalidInput)?)
    }
}

/// The widest mode that `directory` may have without letting in anyone whom `entry` keeps out.
pub(super) fn widest_allowed_mode(
    directory: &File,
    entry: &Entry,
    accounts: Option<&Accounts>,
) -> u32 {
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

/// Returns the entry's ACL, and whether all of it was understood. Returns `None` if there is no
/// ACL, or if the mode expresses all of an access ACL. GNU tar's `--acls` stores an ACL as text,
/// and its `--xattrs` stores Linux's binary form.
fn stored_acl(entry: &Entry, kind: AclKind, accounts: Option<&Accounts>) -> Option<(Acl, bool)> {
    let (acl, is_complete) =
        match attribute(entry, acl_text::key(kind)).filter(|text| !text.is_empty()) {
            Some(text) => acl_text::parse(text, accounts),
            None => match Acl::from_attribute(attribute(entry, kind.attribute().as_bytes())?) {
                Some(acl) => (acl, true),
                None => (Acl(Vec::new()), false),
            },
        };
    (kind == AclKind::Default || acl.is_extended() || !is_complete).then_some((acl, is_complete))
}

/// Sets the entry's ACL of this kind on `file`, and returns whether one was set.
fn set_acl(
    file: &File,
    entry: &Entry,
    kind: AclKind,
    accounts: Option<&Accounts>,
    on_loss: OnLoss<'_>,
) -> bool {
    match stored_acl(entry, kind, accounts) {
        None => {}
        Some(_) if accounts.is_none() => on_loss(MetadataLoss::Rights),
        Some((_, false)) => {
            let error = io::Error::other("it names someone who is unknown here, or is malformed");
            on_loss(MetadataLoss::Acl(error));
        }
        Some((acl, true)) => {
            let acl = if kind == AclKind::Access { acl.with_private_mode() } else { acl };
            match acl.set(file, kind) {
                Ok(()) => return true,
                Err(error) => on_loss(MetadataLoss::Acl(error)),
            }
        }
    }
    if accounts.is_some() {
        // The file may have inherited an ACL from a directory that was restored earlier. Most files
        // have none, so an error is ignored.
        let _ = os::remove_attribute(file, kind.attribute());
    }
    false
}
