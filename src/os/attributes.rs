//! Which extended attributes belong to a file's owner, and which to the system.

/// The attribute that gives a program some of root's powers on Linux.
pub(crate) const CAPABILITIES: &str = "security.capability";

/// How an archive treats an extended attribute. Linux's ACLs and capabilities are handled
/// separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttributeKind {
    /// The attribute is stored, and restoring it needs no privileges.
    User,
    /// The system sets the attribute on every new file, so it is left out without a warning.
    Automatic,
    /// The attribute is left out, with a warning.
    System,
}

pub(crate) fn attribute_kind(name: &[u8]) -> AttributeKind {
    if cfg!(target_vendor = "apple") { kind_on_macos(name) } else { kind_by_namespace(name) }
}

fn kind_by_namespace(name: &[u8]) -> AttributeKind {
    if name.starts_with(b"user.") {
        AttributeKind::User
    } else if name == b"security.selinux" {
        AttributeKind::Automatic
    } else {
        AttributeKind::System
    }
}

/// macOS has no namespaces. Resource forks and Finder's tags are attributes like any other.
fn kind_on_macos(name: &[u8]) -> AttributeKind {
    const AUTOMATIC: [&str; 5] = [
        "com.apple.decmpfs",
        "com.apple.lastuseddate#PS",
        "com.apple.macl",
        "com.apple.provenance",
        "com.apple.rootless",
    ];
    // The last three prefixes are Linux's namespaces, which can occur in an archive made on Linux.
    const SYSTEM_PREFIXES: [&str; 4] = ["com.apple.system.", "security.", "system.", "trusted."];
    if AUTOMATIC.iter().any(|known| name == known.as_bytes()) {
        AttributeKind::Automatic
    } else if SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
        AttributeKind::System
    } else {
        AttributeKind::User
    }
}

#[cfg(test)]
mod tests {
    use super::AttributeKind::{Automatic, System, User};
    use super::{kind_by_namespace, kind_on_macos};

    #[test]
    fn each_system_keeps_its_users_attributes_and_no_others() {
        for (name, on_linux, on_macos) in [
            ("user.colour", User, User),
            ("com.apple.ResourceFork", System, User),
            ("com.apple.metadata:_kMDItemUserTags", System, User),
            ("com.apple.quarantine", System, User),
            ("com.apple.provenance", System, Automatic),
            ("com.apple.system.Security", System, System),
            ("security.selinux", Automatic, System),
            ("trusted.overlay.opaque", System, System),
        ] {
            assert_eq!(kind_by_namespace(name.as_bytes()), on_linux, "{name}");
            assert_eq!(kind_on_macos(name.as_bytes()), on_macos, "{name}");
        }
    }
}
