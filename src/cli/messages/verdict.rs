//! The lines of `verify --json`.

use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

use super::redact::hide_secret_keys;
use crate::cli::messages::{add_path_to_json, json_line};
use crate::failure::{Failure, VerifyError};
use crate::name::Name;

pub(crate) fn verdict_json(name: &Name, failure: Option<&Failure>) -> String {
    let range = |bytes: &Range<u64>| {
        // Without its last frame, nothing says how long the plaintext was.
        let length = (bytes.end != u64::MAX).then_some(bytes.end - bytes.start);
        json!({"offset": bytes.start, "length": length})
    };
    let damaged: Vec<Value> = match failure {
        Some(Failure::Verify(VerifyError::NotIntact(damage))) => damage.iter().map(range).collect(),
        _ => Vec::new(),
    };
    let error = failure.map(ToString::to_string);
    let mut object = json!({"ok": failure.is_none(), "damaged": damaged, "error": error});
    let path = name.path().unwrap_or(Path::new("-"));
    match path.to_str() {
        // A name that is no file may be a secret key, given by mistake.
        Some(text) if failure.is_some() && !path.exists() => {
            object["file"] = hide_secret_keys(text).into();
        }
        _ => add_path_to_json(&mut object, "file", path.as_os_str().as_encoded_bytes()),
    }
    json_line(&object)
}
