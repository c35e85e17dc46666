//! The checks of HKDF and Argon2id.

use super::answers::Answers;
use crate::kdf::{self, Cost, Params};

pub(super) fn hkdf_is_right(answers: Answers<'_>) -> bool {
    answers.all("hkdf", "sha-256", |[secret, info, expected]| {
        let mut output = vec![0; expected.len()];
        kdf::hkdf(secret, &[info], &mut output);
        output == *expected
    })
}

pub(super) fn argon2id_is_right(answers: Answers<'_>) -> bool {
    answers.all("argon2id", "v19", |[passphrase, salt, memory, passes, lanes, expected]| {
        let derived = || {
            let memory_kib = u32::from_be_bytes(*memory.first_chunk()?);
            let cost = Cost::new(memory_kib, *passes.first()?, *lanes.first()?)?;
            Params { cost, salt: *salt.first_chunk()? }.run(passphrase, kdf::DEFAULT_LIMIT).ok()
        };
        derived().is_some_and(|secret| secret.bytes()[..] == expected[..])
    })
}
