//! The lines of `verify --json`.

use std::ops::Range;

use serde_json::{Value, json};

use super::redact::hide_secret_keys;
use crate::cli::report::json_line;

use crate::failure::{Failure, Verdict};
use crate::name::Name;

pub(crate) fn verdict_json(name: &Name, failure: Option<&Failure>) -> String {
    let range = |bytes: &Range<u64>| {
        // Without its last frame, nothing says how long the plaintext was.
        let length = (bytes.end != u64::MAX).then_some(bytes.end - bytes.start);
        json!({"offset": bytes.start, "length": length})
    };
    let damaged: Vec<Value> = match failure {
        Some(Failure::Verdict(Verdict::NotIntact(damage))) => damage.iter().map(range).collect(),
        _ => Vec::new(),
    };
    let file = hide_secret_keys(&name.path().map_or("-".into(), |path| path.to_string_lossy()));
    let error = failure.map(ToString::to_string);
    json_line(&json!({"file": file, "ok": failure.is_none(), "damaged": damaged, "error": error}))
}
