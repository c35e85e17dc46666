//! POSIX access control lists, as Linux keeps them in extended attributes.

use std::fs::File;
use std::io;
use std::path::Path;

const VERSION: [u8; 4] = 2_u32.to_le_bytes();
const GROUP_BITS: u32 = 0o070;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AclKind {
    /// Who may use the file.
    Access,
    /// What new files in a directory inherit.
    Default,
}

impl AclKind {
    pub(crate) const ALL: [Self; 2] = [Self::Access, Self::Default];

    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Self::Access => "system.posix_acl_access",
            Self::Default => "system.posix_acl_default",
        }
    }
}

/// The variants are in the order that the kernel requires.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grantee {
    Owner,
    User(u32),
    OwningGroup,
    Group(u32),
    /// The most that any group or named user gets. It takes the place of the mode's group bits.
    Mask,
    Others,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rule {
    pub grantee: Grantee,
    /// Read, write and execute, as in a mode.
    pub permissions: u16,
}

#[derive(Clone)]
pub(crate) struct Acl(pub Vec<Rule>);

impl Acl {
    pub(crate) fn from_attribute(value: &[u8]) -> Option<Self> {
        let (records, []) = value.strip_prefix(&VERSION)?.as_chunks::<8>() else { return None };
        let mut rules = Vec::new();
        for record in records {
            let id = u32::from_le_bytes(*record.last_chunk()?);
            let grantee = match u16::from_le_bytes(*record.first_chunk()?) {
                0x01 => Grantee::Owner,
                0x02 => Grantee::User(id),
                0x04 => Grantee::OwningGroup,
                0x08 => Grantee::Group(id),
                0x10 => Grantee::Mask,
                0x20 => Grantee::Others,
                _ => return None,
            };
            rules.push(Rule { grantee, permissions: u16::from(record[2] & 7) });
        }
        Some(Self(rules))
    }

    pub(crate) fn set(mut self, file: &File, kind: AclKind) -> io::Result<()> {
        // macOS would store the attribute, and not obey it.
        if !cfg!(target_os = "linux") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.0.sort_unstable();
        let mut value = VERSION.to_vec();
        for Rule { grantee, permissions } in self.0 {
            let (tag, id): (u16, u32) = match grantee {
                Grantee::Owner => (0x01, u32::MAX),
                Grantee::User(id) => (0x02, id),
                Grantee::OwningGroup => (0x04, u32::MAX),
                Grantee::Group(id) => (0x08, id),
                Grantee::Mask => (0x10, u32::MAX),
                Grantee::Others => (0x20, u32::MAX),
            };
            value.extend(tag.to_le_bytes());
            value.extend(permissions.to_le_bytes());
            value.extend(id.to_le_bytes());
        }
        super::set_attribute(file, kind.attribute().as_bytes(), &value)
    }

    fn permissions_of(&self, grantee: Grantee) -> Option<u32> {
        self.0.iter().find(|rule| rule.grantee == grantee).map(|rule| rule.permissions.into())
    }

    /// Whether the list says more than a mode can.
    pub(crate) fn is_extended(&self) -> bool {
        let is_in_mode = |rule: &Rule| {
            matches!(rule.grantee, Grantee::Owner | Grantee::OwningGroup | Grantee::Others)
        };
        !self.0.iter().all(is_in_mode)
    }

    /// The mode of a file that has this list. Some tars store the group's bits in place of the mask.
    pub(crate) fn mode_with(&self, mode: u32) -> u32 {
        self.permissions_of(Grantee::Mask).map_or(mode, |mask| mode & !GROUP_BITS | mask << 3)
    }

    /// The mode of a file that loses this list. Its group must not inherit the mask, and someone who
    /// was named must gain nothing by becoming one of the others.
    pub(crate) fn mode_without(&self, mode: u32) -> u32 {
        let group = self.permissions_of(Grantee::OwningGroup).unwrap_or(0);
        let mask = self.permissions_of(Grantee::Mask).unwrap_or(7);
        let mut mode = self.mode_with(mode) & (!GROUP_BITS | group << 3);
        for rule in &self.0 {
            if matches!(rule.grantee, Grantee::User(_) | Grantee::Group(_)) {
                mode &= !0o007 | u32::from(rule.permissions) & mask;
            }
        }
        mode
    }

    /// This list as the mode 0700 would leave it. Setting the true mode later restores the list.
    pub(crate) fn kept_private(mut self) -> Self {
        for rule in &mut self.0 {
            match rule.grantee {
                Grantee::Owner => rule.permissions = 7,
                Grantee::Mask | Grantee::Others => rule.permissions = 0,
                _ => {}
            }
        }
        self
    }
}

/// The mode for a copy that has no access list, if the file at `path` has the mode `mode`.
pub(crate) fn mode_without_acl(path: &Path, mode: u32) -> u32 {
    if mode & 0o077 == 0 {
        return mode;
    }
    match super::attribute_at(path, AclKind::Access.attribute()) {
        Ok(None) => mode,
        Ok(Some(value)) => {
            Acl::from_attribute(&value).unwrap_or(Acl(Vec::new())).mode_without(mode)
        }
        Err(error) if error.kind() == io::ErrorKind::Unsupported => mode,
        Err(_) => mode & !GROUP_BITS,
    }
}
