//! `aegis-enc list`.

mod changes;
mod entries;
mod find;
mod query;
mod snapshots;

use crate::cli::args::List;
use crate::cli::context::Context;
use crate::failure::{Result, Status};
use query::with_query;

pub(crate) fn list(args: &List, context: &Context<'_>) -> Result<Status> {
    if args.snapshots {
        with_query(args, "--snapshots", context, snapshots::list_snapshots)
    } else if args.changes {
        with_query(args, "--changes", context, changes::list_changes)
    } else if let Some(pattern) = &args.find {
        let pattern = find::Pattern::new(pattern)?;
        with_query(args, "--find", context, |query| find::list_versions(query, &pattern))
    } else {
        entries::list_entries(args, context)
    }
}
