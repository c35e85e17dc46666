//! `aegis-enc self-test`.

use serde_json::json;

use crate::cli::context::Context;
use crate::cli::messages::Verbosity;
use crate::disk::print;
use crate::failure::{Failure, Result, Status};
use crate::plural::count;
use crate::selftest::{self, Check};

pub(crate) fn self_test(as_json: bool, context: &Context<'_>) -> Result<Status> {
    let checks = selftest::run(&context.backends());
    let ok = checks.iter().all(|check| check.ok);
    if as_json {
        let object = |Check { name, backend, ok }: &Check| {
            let backend = backend.kind().name();
            json!({"name": name, "backend": backend, "ok": ok})
        };
        let checks: Vec<_> = checks.iter().map(object).collect();
        print(format!("{}\n", json!({"ok": ok, "checks": checks})))?;
    } else {
        print(text(&checks, context.console.verbosity))?;
    }
    if ok { Ok(Status::Done) } else { Err(Failure::SelfTest) }
}

fn text(checks: &[Check], verbosity: Verbosity) -> String {
    let verdict = |ok| if ok { "ok" } else { "FAILED" };
    let mut text = String::new();
    for group in checks.chunk_by(|a, b| a.backend.kind() == b.backend.kind()) {
        let backend = group[0].backend;
        for check in group.iter().filter(|check| !check.ok || verbosity == Verbosity::Verbose) {
            text += &format!("{backend:<10}{}: {}\n", check.name, verdict(check.ok));
        }
        if verbosity != Verbosity::Quiet {
            let total = count(group.len(), "check");
            let ok = group.iter().all(|check| check.ok);
            text += &format!("{backend:<10}{total}: {}\n", verdict(ok));
        }
    }
    text
}
