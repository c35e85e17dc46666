//! Committing restored files in groups, so that many files share one wait for the disk.

use std::path::Path;

use super::writer_pool::{FileLabel, WrittenFile};
use super::{EntryState, Restorer};
use crate::failure::{About, Result};
use crate::os;

impl Restorer<'_> {
    /// If the disk is nearly full, commits the waiting files, which frees the space of the files
    /// that they replace.
    pub(super) fn make_room_for(&mut self, len: u64) {
        const BLOCK_LEN: u64 = 4096;
        let needed = len.saturating_add(BLOCK_LEN);
        if needed > self.space_left {
            self.commit();
            self.space_left = Self::spare_space(&self.options.directory.join("."));
        }
        self.space_left = self.space_left.saturating_sub(needed);
    }

    pub(super) fn enqueue(&mut self, finished: Vec<WrittenFile>) {
        for WrittenFile { label, events, change } in finished {
            for event in events {
                self.sink.on_restore(&label.name, event);
            }
            match change.about(&label.name) {
                Ok(change) => self.queue.push(label, change),
                Err(failure) => {
                    self.made.remove(&label.key);
                    self.fail(failure);
                }
            }
            if self.queue.is_full() {
                let results = self.queue.advance(&self.committer);
                self.record_results(results);
            }
        }
    }

    pub(super) fn commit(&mut self) {
        let finished = self.writer_pool.take_all();
        self.enqueue(finished);
        let results = self.queue.commit(&self.committer);
        self.record_results(results);
        self.uncommitted_spellings.clear();
        for link in self.waiting_links.take() {
            if let Err(failure) = self.start(link) {
                self.fail(failure);
            }
        }
    }

    fn record_results(&mut self, results: Vec<(FileLabel, Result<()>)>) {
        for (FileLabel { key, name, len }, result) in results {
            match result {
                Ok(()) => {
                    self.made.insert(key, EntryState::Committed);
                    self.count(&name, len);
                }
                Err(failure) => {
                    self.made.remove(&key);
                    self.fail(failure);
                }
            }
        }
    }

    /// Half of the free space, which leaves room for the file system's own records.
    pub(super) fn spare_space(directory: &Path) -> u64 {
        os::free_space(directory).map_or(u64::MAX, |free| free / 2)
    }
}
