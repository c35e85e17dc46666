//! x86-64 with VAES on 256-bit registers, and no AVX-512.

use std::arch::x86_64::*;

use super::aesni::{HasAesNi, Xmm};
use crate::cipher::driver::run;
use crate::cipher::message::Job;
use crate::cipher::state::{Aegis128, Aegis128L, Aegis256};
use crate::cipher::variant::Cipher;
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { Vaes256, is_x86_feature_detected("aes", "avx2", "vaes"), ternary_logic: false }

/// Proofs that include AVX2 and VAES.
pub(super) trait HasVaes: Cpu {}
impl HasVaes for Vaes256 {}
impl HasAesNi for Vaes256 {}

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

impl Vaes256 {
    pub(super) fn run(self, cipher: Cipher, job: Job<'_, '_>) {
        match cipher {
            Cipher::Aegis128 => run::<Xmm<_>, Aegis128<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128L => run::<Xmm<_>, Aegis128L<_>, 1, 1, 1>(self, job),
            Cipher::Aegis128X2 => run::<Ymm<_>, Aegis128L<_>, 1, 1, 1>(self, job),
            Cipher::Aegis128X4 => run::<Ymm<_>, Aegis128L<_>, 2, 1, 1>(self, job),
            Cipher::Aegis256 => run::<Xmm<_>, Aegis256<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256X2 => run::<Ymm<_>, Aegis256<_>, 1, 1, 2>(self, job),
            Cipher::Aegis256X4 => run::<Ymm<_>, Aegis256<_>, 2, 2, 1>(self, job),
        }
    }
}
