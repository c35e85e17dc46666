//! x86-64 with AES-NI. This back end asks for no AVX, which some of these CPUs lack.

use std::arch::x86_64::*;

use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { AesNi, is_x86_feature_detected("aes"), ternary_logic: false }

/// # Safety
/// A value of the type must exist only on a CPU that has AES-NI.
pub(super) unsafe trait HasAesNi: Cpu {}
// SAFETY: only `AesNi::detect` makes one, after finding every feature that the trait names.
unsafe impl HasAesNi for AesNi {}

register_vector! {
    Xmm<HasAesNi>(__m128i),
    lanes: 1,
    class: xmm_reg if "sse2",
    load: _mm_loadu_si128,
    store: _mm_storeu_si128,
    splat: |block| _mm_loadu_si128(block.cast()),
    xor: _mm_xor_si128,
    and: _mm_and_si128,
    round: |input, key| _mm_aesenc_si128(input, key),
}

cipher_table! {
    AesNi:
    Aegis128 => Aegis128 on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128L => Aegis128L on Xmm<_>, groups: 1, abreast: 1, frames: 1;
    Aegis128X2 => Aegis128L on Xmm<_>, groups: 2, abreast: 1, frames: 1;
    Aegis128X4 => Aegis128L on Xmm<_>, groups: 4, abreast: 1, frames: 1;
    Aegis256 => Aegis256 on Xmm<_>, groups: 1, abreast: 1, frames: 1;
    Aegis256X2 => Aegis256 on Xmm<_>, groups: 2, abreast: 1, frames: 1;
    Aegis256X4 => Aegis256 on Xmm<_>, groups: 4, abreast: 1, frames: 1;
}
