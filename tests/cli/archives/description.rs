//! A tree as text, so that two trees can be compared in every detail.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::attributes::attributes;
use crate::sandbox::Sandbox;

/// The details that only some formats of tar keep.
#[derive(Clone, Copy)]
pub struct Kept {
    pub nanoseconds: bool,
    pub attributes: bool,
}

pub const EVERYTHING: Kept = Kept { nanoseconds: true, attributes: true };

/// All that an archive keeps of the tree at `path`, with one line for each entry.
pub fn describe(sandbox: &Sandbox, path: &str) -> String {
    describe_only(sandbox, path, EVERYTHING)
}

/// Like [`describe`], for a format that keeps less.
pub fn describe_only(sandbox: &Sandbox, path: &str, kept: Kept) -> String {
    let top = sandbox.path(path);
    let mut lines: Vec<String> = Vec::new();
    let mut waiting = vec![top.clone()];
    while let Some(path) = waiting.pop() {
        let name = path.strip_prefix(&top).unwrap();
        lines.push(format!("{name:?} {}\n", describe_entry(&path, kept)));
        if path.symlink_metadata().unwrap().is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
    }
    lines.sort();
    lines.concat()
}

fn describe_entry(path: &Path, kept: Kept) -> String {
    let metadata = path.symlink_metadata().unwrap();
    // The mode includes the file's type.
    let mut text = format!("mode {:o}", metadata.mode());
    text += &format!(", owner {}:{}, time {}", metadata.uid(), metadata.gid(), metadata.mtime());
    if kept.nanoseconds {
        text += &format!(" s {} ns", metadata.mtime_nsec());
    }
    if metadata.is_symlink() {
        text += &format!(", target {:?}", path.read_link().unwrap());
    }
    if metadata.is_file() {
        let file = File::open(path).unwrap();
        let hash = blake3::Hasher::new().update_reader(file).unwrap().finalize();
        text += &format!(", {} links, {} bytes, hash {hash}", metadata.nlink(), metadata.len());
    }
    if kept.attributes {
        text += &format!(", attributes {:?}", attributes(path));
    }
    text
}
