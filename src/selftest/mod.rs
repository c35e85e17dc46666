//! Known answers and rejections, computed on this machine.

pub(crate) mod answers;
pub(crate) mod ciphers;
mod derivation;
mod samples;
#[cfg(test)]
mod tests;

use crate::cipher::{Backend, Cipher};
use answers::Answers;

pub(crate) struct Check {
    pub name: String,
    /// The key derivations use no back end, and are listed once, under the portable one.
    pub backend: Backend,
    pub ok: bool,
}

pub(crate) fn run(backends: &[Backend]) -> Vec<Check> {
    run_against(Answers::BUILT_IN, backends)
}

pub(crate) fn run_against(answers: Answers<'_>, backends: &[Backend]) -> Vec<Check> {
    let mut checks = Vec::new();
    for &backend in backends {
        let mut add = |name, ok| checks.push(Check { name, backend, ok });
        for cipher in Cipher::ALL {
            let subject = ciphers::CipherUnderTest { cipher, backend, answers };
            add(format!("{cipher} known answers"), subject.gives_known_answers());
            if cipher.has_mac() {
                add(format!("{cipher} MAC"), subject.gives_known_macs());
            }
            add(format!("{cipher} rejections"), subject.rejects_forgeries());
            add(format!("{cipher} frames"), subject.gives_known_frames());
        }
        add("format ciphers".into(), samples::every_cipher_round_trips(backend));
        add("format slots".into(), samples::every_slot_type_round_trips(backend));
        add("format signatures".into(), samples::signatures_are_made_and_checked(backend));
        add("format parity".into(), samples::parity_repairs(backend));
        add("format rejections".into(), samples::damage_is_rejected(backend));
    }
    for (name, ok) in [
        ("hkdf known answers", derivation::hkdf_is_right(answers)),
        ("argon2id known answers", derivation::argon2id_is_right(answers)),
    ] {
        checks.push(Check { name: name.into(), backend: Backend::PORTABLE, ok });
    }
    checks
}
