//! Opening a history's snapshots, choosing among them, and describing them.

mod describe;
mod in_place;
mod open;
mod other_copies;

pub(crate) use describe::{describe_group, local_time, short_id};
pub(crate) use in_place::lock_and_expand;
pub(crate) use open::{OpenHistory, ask_for_snapshots, files_of_history, find_history};
