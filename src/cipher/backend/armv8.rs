//! AArch64 with the AES extension.

use std::arch::aarch64::*;

use crate::cipher::driver::run;
use crate::cipher::message::Job;
use crate::cipher::state::{Aegis128, Aegis128L, Aegis256};
use crate::cipher::variant::Cipher;
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Armv8, is_aarch64_feature_detected("neon", "aes"), ternary_logic: false }

/// Proofs that include NEON and AES.
pub(super) trait HasArmAes: Cpu {}
impl HasArmAes for Armv8 {}

register_vector! {
    Neon<HasArmAes>(uint8x16_t),
    lanes: 1,
    class: vreg if "neon",
    load: vld1q_u8,
    store: vst1q_u8,
    splat: |block| vld1q_u8(block),
    xor: veorq_u8,
    and: vandq_u8,
    // AESE adds its key before the S-box, where AEGIS adds it after MixColumns.
    round: |input, key| veorq_u8(vaesmcq_u8(vaeseq_u8(input, vdupq_n_u8(0))), key),
}

impl Armv8 {
    pub(super) fn run(self, cipher: Cipher, job: Job<'_, '_>) {
        match cipher {
            Cipher::Aegis128 => run::<Neon<_>, Aegis128<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128L => run::<Neon<_>, Aegis128L<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128X2 => run::<Neon<_>, Aegis128L<_>, 2, 2, 1>(self, job),
            Cipher::Aegis128X4 => run::<Neon<_>, Aegis128L<_>, 4, 2, 1>(self, job),
            Cipher::Aegis256 => run::<Neon<_>, Aegis256<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256X2 => run::<Neon<_>, Aegis256<_>, 2, 2, 1>(self, job),
            Cipher::Aegis256X4 => run::<Neon<_>, Aegis256<_>, 4, 4, 1>(self, job),
        }
    }
}
