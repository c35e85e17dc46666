//! The failures of work on files and folders.

use std::io;

use crate::error::os_message;
use crate::name::Name;

/// One file cannot be opened, written or given its name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DiskError {
    #[error("cannot open: {}", os_message(.0))]
    Open(io::Error),
    #[error("cannot create: {}", os_message(.0))]
    Create(io::Error),
    #[error("cannot sync to disk: {}", os_message(.0))]
    Sync(io::Error),
    #[error("cannot remove: {}", os_message(.0))]
    Remove(io::Error),
    #[error("cannot rename: {}", os_message(.0))]
    Rename(io::Error),
    #[error(
        "cannot rename: {}; the old file is gone, and the new one is kept beside it as {kept_as}",
        os_message(.error)
    )]
    OnlyCopy { error: io::Error, kept_as: Name },
    #[error("cannot give its access rights to the new file: {}", os_message(.0))]
    Access(io::Error),
    #[error("cannot set its mode or time: {}", os_message(.0))]
    Preserve(io::Error),
    #[error("is a directory")]
    OutputIsDirectory,
    #[error("already exists")]
    Exists,
    #[error(
        "already exists: it appeared during this run, or this file system takes another output's name for the same"
    )]
    Appeared,
    #[error("is a block device, whose contents would be lost")]
    BlockDevice,
    #[error("is in the way, and is not a kind of file that this run may replace")]
    InTheWay,
    #[error("changed while it was being read, so it was kept")]
    Changed,
    #[error("was rewritten while it was read, so the output may mix two versions")]
    Torn,
    #[error("changed while it was read, and again during a second reading, so nothing was written")]
    KeepsChanging,
    #[error("another program has it open for writing, so it was kept")]
    OpenForWriting,
    #[error("is an encrypted file, which would no longer open if anything were added to it")]
    AppendsToEncrypted,
    #[error("cannot be replaced: it is a mount point, or is busy in some other way")]
    MountPoint,
    #[error("reading it gave {read} bytes, but its size is {size}, so it was kept")]
    WrongLength { read: u64, size: u64 },
    #[error("was written by something else during this run, so it was not replaced")]
    ModifiedConcurrently,
    #[error("its output was replaced or removed by something else, so it was kept")]
    OutputGone,
    #[error("the plaintext is not text, and this is a terminal")]
    NotText,
}

/// A batch refuses an input or its output, because something would be lost.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error("is a directory")]
    InputIsDirectory,
    #[error("is an input, but the shell has redirected this command's output into it")]
    InputIsRedirected,
    #[error("cannot open: {}", os_message(.0))]
    PerhapsOutputName(io::Error),
    #[error("is an input too, and would be lost")]
    OutputIsInput,
    #[error("holds a key or passphrase that is in use, and would be lost")]
    HoldsSecret,
    #[error("already exists, and is not an encrypted file")]
    PlainOutput,
    #[error("was not decrypted, because the folder {0} needs the same name")]
    FolderHasName(Name),
    #[error("--delete removes nothing: it would remove {0}, and --max-delete is {1}")]
    TooManyRemovals(usize, usize),
}

/// Something cannot come out of an archive.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RestoreError {
    #[error("is not in the archive")]
    NotInArchive,
    #[error("was not restored: its name could lead out of the directory, or is no name here")]
    UnsafeName,
    #[error("was not restored: {0} is a link or a file, where a directory is needed")]
    NoWayThrough(Name),
    #[error("is a symbolic link to a folder, where a real folder is to be restored")]
    LinkedFolder,
    #[error("is a hard link to {0}, which this run has not restored")]
    LinkToOther(Name),
    #[error("is a symbolic link to {0}, and has no contents to print; ask for the file itself")]
    SymlinkHasNoContents(Name),
}
