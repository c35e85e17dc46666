//! POSIX access control lists, as Linux keeps them in extended attributes.

const VERSION: [u8; 4] = 2_u32.to_le_bytes();
pub(super) const GROUP_BITS: u32 = 0o070;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AclKind {
    /// The ACL that says who may use the file.
    Access,
    /// The ACL that new files in a directory inherit.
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
pub(crate) enum AclTag {
    Owner,
    User(u32),
    OwningGroup,
    Group(u32),
    /// The upper limit on the permissions of every group and named user. The mask takes the place
    /// of the mode's group bits.
    Mask,
    Others,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AclEntry {
    pub tag: AclTag,
    /// Read, write and execute, as in a mode.
    pub permissions: u16,
}

#[derive(Clone)]
pub(crate) struct Acl(pub Vec<AclEntry>);

impl Acl {
    pub(crate) fn from_attribute(value: &[u8]) -> Option<Self> {
        let (records, []) = value.strip_prefix(&VERSION)?.as_chunks::<8>() else { return None };
        let mut entries = Vec::new();
        for record in records {
            let id = u32::from_le_bytes(*record.last_chunk()?);
            let tag = match u16::from_le_bytes(*record.first_chunk()?) {
                0x01 => AclTag::Owner,
                0x02 => AclTag::User(id),
                0x04 => AclTag::OwningGroup,
                0x08 => AclTag::Group(id),
                0x10 => AclTag::Mask,
                0x20 => AclTag::Others,
                _ => return None,
            };
            entries.push(AclEntry { tag, permissions: u16::from(record[2] & 7) });
        }
        Some(Self(entries))
    }

    pub(super) fn into_attribute(mut self) -> Vec<u8> {
        self.0.sort_unstable();
        let mut value = VERSION.to_vec();
        for AclEntry { tag, permissions } in self.0 {
            let (tag_code, id): (u16, u32) = match tag {
                AclTag::Owner => (0x01, u32::MAX),
                AclTag::User(id) => (0x02, id),
                AclTag::OwningGroup => (0x04, u32::MAX),
                AclTag::Group(id) => (0x08, id),
                AclTag::Mask => (0x10, u32::MAX),
                AclTag::Others => (0x20, u32::MAX),
            };
            value.extend(tag_code.to_le_bytes());
            value.extend(permissions.to_le_bytes());
            value.extend(id.to_le_bytes());
        }
        value
    }

    fn permissions_of(&self, tag: AclTag) -> Option<u32> {
        self.0.iter().find(|entry| entry.tag == tag).map(|entry| entry.permissions.into())
    }

    /// Whether the ACL has entries that a plain mode cannot express.
    pub(crate) fn is_extended(&self) -> bool {
        let is_in_mode = |entry: &AclEntry| {
            matches!(entry.tag, AclTag::Owner | AclTag::OwningGroup | AclTag::Others)
        };
        !self.0.iter().all(is_in_mode)
    }

    /// The mode for a file that gets this ACL. Some tar programs store the owning group's bits in
    /// the mode, so the group bits are taken from the mask.
    pub(crate) fn mode_with(&self, mode: u32) -> u32 {
        match self.permissions_of(AclTag::Mask) {
            Some(mask) => (mode & !GROUP_BITS) | (mask << 3),
            None => mode,
        }
    }

    /// The narrowed mode for a file that loses this ACL. The owning group gets only its own
    /// permissions, which may be fewer than the mask's. Named users and groups may then count as
    /// "others", so others get no more than any of them had. A named user may also be in the owning
    /// group, so that group gets no more than any named user had.
    pub(crate) fn mode_without(&self, mode: u32) -> u32 {
        let group = self.permissions_of(AclTag::OwningGroup).unwrap_or(0);
        let mask = self.permissions_of(AclTag::Mask).unwrap_or(7);
        let mut mode = self.mode_with(mode) & (!GROUP_BITS | group << 3);
        for entry in &self.0 {
            if matches!(entry.tag, AclTag::User(_) | AclTag::Group(_)) {
                mode &= !0o007 | u32::from(entry.permissions) & mask;
            }
            if matches!(entry.tag, AclTag::User(_)) {
                mode &= !GROUP_BITS | u32::from(entry.permissions) << 3;
            }
        }
        mode
    }

    /// This ACL as `chmod 700` would leave it. Setting the real mode later restores the full ACL.
    pub(crate) fn with_private_mode(mut self) -> Self {
        for entry in &mut self.0 {
            match entry.tag {
                AclTag::Owner => entry.permissions = 7,
                AclTag::Mask | AclTag::Others => entry.permissions = 0,
                _ => {}
            }
        }
        self
    }
}
