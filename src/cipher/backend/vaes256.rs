//! x86-64 with VAES on 256-bit registers, and no AVX-512.

use std::arch::x86_64::*;

use super::aesni::{HasAesNi, Xmm};
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Vaes256, is_x86_feature_detected("aes", "avx2", "vaes"), ternary_logic: false }

/// # Safety
/// A value of the type must exist only on a CPU that has AVX2 and VAES.
pub(super) unsafe trait HasVaes: Cpu {}
// SAFETY: only `Vaes256::detect` makes one, after finding every feature that the trait names.
unsafe impl HasVaes for Vaes256 {}
// SAFETY: only `Vaes256::detect` makes one, after finding every feature that the trait names.
unsafe impl HasAesNi for Vaes256 {}

register_vector! {
    Ymm<HasVaes>(__m256i),
    lanes: 2,
    class: ymm_reg if "avx",
    load: _mm256_loadu_si256,
    store: _mm256_storeu_si256,
    splat: |block| _mm256_broadcastsi128_si256(_mm_loadu_si128(block.cast())),
    xor: _mm256_xor_si256,
    and: _mm256_and_si256,
    round: |input, key| _mm256_aesenc_epi128(input, key),
}

cipher_table! {
    Vaes256:
    Aegis128 => Aegis128 on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128L => Aegis128L on Xmm<_>, groups: 1, abreast: 1, frames: 1;
    Aegis128X2 => Aegis128L on Ymm<_>, groups: 1, abreast: 1, frames: 1;
    Aegis128X4 => Aegis128L on Ymm<_>, groups: 2, abreast: 1, frames: 1;
    Aegis256 => Aegis256 on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256X2 => Aegis256 on Ymm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256X4 => Aegis256 on Ymm<_>, groups: 2, abreast: 2, frames: 1;
}
