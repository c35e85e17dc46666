//! x86-64 with VAES and AVX-512. The narrower ciphers gain its 32 registers and ternary logic.

use std::arch::x86_64::*;

use super::aesni::{HasAesNi, Xmm};
use super::vaes256::{HasVaes, Ymm};
use crate::cipher::driver::run;
use crate::cipher::message::Job;
use crate::cipher::state::{Aegis128, Aegis128L, Aegis256};
use crate::cipher::variant::Cipher;
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Vaes512, is_x86_feature_detected("aes", "avx2", "vaes", "avx512f", "avx512vl"), ternary_logic: true }

/// Proofs that include AVX-512F and VAES.
pub(super) trait HasVaes512: Cpu {}
impl HasVaes512 for Vaes512 {}
impl HasVaes for Vaes512 {}
impl HasAesNi for Vaes512 {}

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

impl Vaes512 {
    pub(super) fn run(self, cipher: Cipher, job: Job<'_, '_>) {
        match cipher {
            Cipher::Aegis128 => run::<Xmm<_>, Aegis128<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128L => run::<Xmm<_>, Aegis128L<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128X2 => run::<Ymm<_>, Aegis128L<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128X4 => run::<Zmm<_>, Aegis128L<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256 => run::<Xmm<_>, Aegis256<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256X2 => run::<Ymm<_>, Aegis256<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256X4 => run::<Zmm<_>, Aegis256<_>, 1, 1, 2>(self, job),
        }
    }
}
