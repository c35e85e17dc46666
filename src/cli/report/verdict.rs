//! The lines of `verify --json`.

use serde_json::{Value, json};

use super::redact::hide_secret_keys;
use crate::cli::report::json_line;
use crate::error::Damage;
use crate::failure::{Failure, Verdict};
use crate::name::Name;

pub(crate) fn verdict_json(name: &Name, failure: Option<&Failure>) -> String {
    let range = |damage: &Damage| match damage {
        Damage::Frames { bytes, .. } => {
            json!({"offset": bytes.start(), "length": bytes.end() - bytes.start() + 1})
        }
        // Without its last frame, nothing says how long the plaintext was.
        Damage::LastFrame { byte, .. } | Damage::Truncated { byte, .. } => {
            json!({"offset": byte, "length": null})
        }
    };
    let damaged: Vec<Value> = match failure {
        Some(Failure::Verdict(Verdict::NotIntact(damage))) => damage.iter().map(range).collect(),
        _ => Vec::new(),
    };
    let file = hide_secret_keys(&name.path().map_or("-".into(), |path| path.to_string_lossy()));
    let error = failure.map(ToString::to_string);
    json_line(&json!({"file": file, "ok": failure.is_none(), "damaged": damaged, "error": error}))
}
