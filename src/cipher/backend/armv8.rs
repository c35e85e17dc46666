//! AArch64 with the AES extension.

use std::arch::aarch64::*;

use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Armv8, is_aarch64_feature_detected("neon", "aes"), ternary_logic: false }

/// # Safety
/// A value of the type must exist only on a CPU that has NEON and AES.
pub(super) unsafe trait HasArmAes: Cpu {}
// SAFETY: only `Armv8::detect` makes one, after finding every feature that the trait names.
unsafe impl HasArmAes for Armv8 {}

/// AESE adds its key before the S-box, where AEGIS adds it after MixColumns.
#[inline]
#[target_feature(enable = "aes")]
fn aes_round(input: uint8x16_t, key: uint8x16_t) -> uint8x16_t {
    veorq_u8(vaesmcq_u8(vaeseq_u8(input, vdupq_n_u8(0))), key)
}

register_vector! {
    Neon<HasArmAes>(uint8x16_t),
    lanes: 1,
    class: vreg if "neon",
    load: vld1q_u8,
    store: vst1q_u8,
    splat: |block| vld1q_u8(block),
    xor: veorq_u8,
    and: vandq_u8,
    round: |input, key| aes_round(input, key),
}

cipher_table! {
    Armv8:
    Aegis128 => Aegis128 on Neon<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128L => Aegis128L on Neon<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128X2 => Aegis128L on Neon<_>, groups: 2, abreast: 2, frames: 1;
    Aegis128X4 => Aegis128L on Neon<_>, groups: 4, abreast: 2, frames: 1;
    Aegis256 => Aegis256 on Neon<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256X2 => Aegis256 on Neon<_>, groups: 2, abreast: 2, frames: 1;
    Aegis256X4 => Aegis256 on Neon<_>, groups: 4, abreast: 2, frames: 1;
}
