//! x86-64 with VAES and AVX-512. The narrower ciphers gain AVX-512's 32 registers and ternary
//! logic.

use std::arch::x86_64::*;

use super::aesni::{HasAesNi, Xmm};
use super::vaes256::{HasVaes, Ymm};
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Vaes512, is_x86_feature_detected("aes", "avx2", "vaes", "avx512f", "avx512vl"), ternary_logic: true }

/// # Safety
/// A value of the type must exist only on a CPU that has AVX-512F and VAES.
pub(super) unsafe trait HasVaes512: Cpu {}
// SAFETY: only `Vaes512::detect` makes one, after finding every feature that the trait names.
unsafe impl HasVaes512 for Vaes512 {}
// SAFETY: only `Vaes512::detect` makes one, after finding every feature that the trait names.
unsafe impl HasVaes for Vaes512 {}
// SAFETY: only `Vaes512::detect` makes one, after finding every feature that the trait names.
unsafe impl HasAesNi for Vaes512 {}

register_vector! {
    Zmm<HasVaes512>(__m512i),
    lanes: 4,
    class: zmm_reg if "avx512f",
    load: _mm512_loadu_si512,
    store: _mm512_storeu_si512,
    splat: |block| _mm512_broadcast_i32x4(_mm_loadu_si128(block.cast())),
    xor: _mm512_xor_si512,
    and: _mm512_and_si512,
    round: |input, key| _mm512_aesenc_epi128(input, key),
}

cipher_table! {
    Vaes512:
    Aegis128 => Aegis128 on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128L => Aegis128L on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128X2 => Aegis128L on Ymm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis128X4 => Aegis128L on Zmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256 => Aegis256 on Xmm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256X2 => Aegis256 on Ymm<_>, groups: 1, abreast: 1, frames: 2;
    Aegis256X4 => Aegis256 on Zmm<_>, groups: 1, abreast: 1, frames: 2;
}
