//! Whether an existing output is current: as its input is now, and for the keys that are wanted.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::disk::{DirectoryCache, Target};
use crate::file::{self, Layer, LockedFile};
use crate::folder::InputFile;
use crate::format::{Header, Strictness};
use crate::kdf::Cost;
use crate::key_diff::{KeyComparer, KeyDiff, SignerDiff};
use crate::keys::PASSPHRASE;
use crate::os::{self, FileKind, Stat, Threads};
use crate::source::{SeekableSource, Sequential};

/// Describes the outputs that a mirror should have.
#[derive(Clone)]
pub(crate) struct OutputSpec {
    pub keys: Arc<KeyComparer>,
    /// The cost of the passphrase, if there is one.
    pub cost: Option<Cost>,
    /// Whether an output with another cost is written again. A forgotten option must not weaken a mirror.
    pub is_cost_required: bool,
    pub layer: Layer,
    pub threads: Threads,
}

/// The facts that reading an existing output has shown.
pub(super) struct Inspection {
    pub header: Header,
    /// Whether the output has the keys, the signer and the cost that are wanted.
    pub has_wanted_keys: bool,
    /// The mode that the output should have, if its contents are current.
    pub mode_if_current: Option<u32>,
}

impl OutputSpec {
    /// Compares each output with its input. An output with no sound header gives `None`.
    pub(super) fn inspect(&self, pairs: &[(&InputFile, &Target)]) -> Vec<Option<Inspection>> {
        let mut cache = DirectoryCache::default();
        let mut inspections: Vec<Option<Inspection>> = pairs
            .iter()
            .map(|(input, target)| self.inspect_without_keys(input, target, &mut cache))
            .collect();
        let headers: Vec<&Header> =
            inspections.iter().flatten().map(|found| &found.header).collect();
        let diffs = self.keys.compare_all(&headers);
        for (found, diff) in inspections.iter_mut().flatten().zip(diffs) {
            found.has_wanted_keys =
                has_same_keys(&diff) && (!self.is_cost_required || self.has_cost_of(&found.header));
        }
        inspections
    }

    /// An output that is out of date is read too, since the secrets can be tried on it.
    fn inspect_without_keys(
        &self,
        input: &InputFile,
        target: &Target,
        cache: &mut DirectoryCache,
    ) -> Option<Inspection> {
        let output = target.existing.filter(|output| output.kind == FileKind::Regular)?;
        let mut file = buffered(target.open_nonblocking(cache)?);
        let LockedFile { header, mut frames } =
            file::open(SeekableSource(&mut file), Strictness::Strict).ok()?;
        let mut has_inputs_size = || {
            let frames_len = match frames.layer() {
                layer if layer != self.layer => None,
                _ if frames.health().is_some_and(|health| health.lost > 0) => None,
                Layer::Binary => output.len.checked_sub(header.bytes().len() as u64),
                _ => frames.count_remaining().ok(),
            };
            frames_len.and_then(|len| header.layout.plaintext_len(len)) == Some(input.stat.len)
        };
        let has_same_time = input.stat.modified.is_some_and(|time| output.mtime_matches(time));
        let mut mode_if_current = None;
        if has_same_time && has_inputs_size() {
            let has_changed = has_changed_since(&input.stat, input.directory.renamed_at, &output);
            let mode = os::mode_without_acl(input.source.argument(), input.stat.mode) & 0o777;
            // A new mode explains a new change time, and is copied without writing the file again.
            if mode != output.mode || !has_changed {
                mode_if_current = Some(mode);
            }
        }
        Some(Inspection { header, has_wanted_keys: false, mode_if_current })
    }

    pub(super) fn has_cost_of(&self, header: &Header) -> bool {
        header.argon2_params().map(|params| params.cost) == self.cost
    }
}

/// Whether the change times show that `input` was changed after `output` was written.
///
/// Renaming a folder puts other files under its paths, and leaves their own change times alone. Such
/// files can have the size and time of the old ones only in a tree whose times are fixed, and so are
/// whole seconds. For those, the time when a folder above may have been `renamed_at` counts too.
pub(super) fn has_changed_since(
    input: &Stat,
    renamed_at: Option<(i64, i64)>,
    output: &Stat,
) -> bool {
    const COARSEST_TICK: Duration = Duration::from_secs(2);
    // FAT and some FUSE drives have no change time, and give the modification time in its place.
    let has_change_time =
        output.change_time().zip(output.modified).is_some_and(|(changed, modified)| {
            output.changed.0 > 0 && os::time_between(changed, modified) >= COARSEST_TICK
        });
    let has_fixed_time =
        input.modified.is_some_and(|time| os::time_between(time, UNIX_EPOCH).subsec_nanos() == 0);
    let was_renamed = has_fixed_time && renamed_at > Some(output.changed);
    has_change_time && (input.changed > output.changed || was_renamed)
}

/// The passphrase is too slow to try on each output, so the caller tries it once for each salt.
pub(super) fn has_same_keys(diff: &KeyDiff) -> bool {
    !diff.has_other_keys()
        && diff.unknown.total() == diff.unknown.count_of(&PASSPHRASE)
        && diff.signer == SignerDiff::Same
}

pub(super) fn header_at(path: &Path) -> Option<Header> {
    let mut file = buffered(os::open_nonblocking(path, 0).ok()??);
    Some(file::open(SeekableSource(&mut file), Strictness::Strict).ok()?.header)
}

fn buffered(file: File) -> Sequential<BufReader<File>> {
    // One read takes in the whole of a usual header.
    Sequential(BufReader::with_capacity(1024, file))
}
