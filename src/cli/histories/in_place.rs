//! Histories among the inputs of a command that replaces files.

use crate::cli::args::InputArgs;
use crate::disk::DirectoryLock;
use crate::failure::Result;
use crate::history::{History, lock_histories_among};

/// Locks each history that `inputs` reach, unless `is_read_only`. Returns the locks, and the inputs
/// with each history that is named replaced by its files.
pub(crate) fn lock_and_expand(
    inputs: &InputArgs,
    is_read_only: bool,
) -> Result<(InputArgs, Vec<DirectoryLock>)> {
    let locks = if is_read_only {
        Vec::new()
    } else {
        lock_histories_among(&inputs.files, inputs.recursive)?
    };
    let mut expanded = inputs.clone();
    if !inputs.recursive {
        expanded.files.clear();
        for path in &inputs.files {
            match History::at_directory(path) {
                // A renamed snapshot must not be left behind with the old secrets.
                Some(history) => expanded.files.extend(
                    history.files().chain(history.renamed.iter().map(|(_, path)| path.clone())),
                ),
                None => expanded.files.push(path.clone()),
            }
        }
    }
    Ok((expanded, locks))
}
