//! One file for each command.

mod backup;
mod bench;
mod completions;
mod decrypt;
mod edit;
mod encrypt;
mod inspect;
mod keygen;
mod list;
mod pack;
mod prune;
mod pubkey;
mod rekey;
mod repair;
mod self_test;
mod unpack;
mod verify;

pub(super) use backup::backup;
pub(super) use bench::bench;
pub(super) use completions::completions;
pub(super) use decrypt::decrypt;
pub(super) use edit::edit;
pub(super) use encrypt::encrypt;
pub(super) use inspect::inspect;
pub(super) use keygen::keygen;
pub(super) use list::list;
pub(super) use pack::pack;
pub(super) use prune::prune;
pub(super) use pubkey::pubkey;
pub(super) use rekey::rekey;
pub(super) use repair::repair;
pub(super) use self_test::self_test;
pub(super) use unpack::unpack;
pub(super) use verify::verify;
