//! x86-64 with AES-NI. It asks for no AVX, which some of these CPUs lack.

use std::arch::x86_64::*;

use crate::cipher::driver::run;
use crate::cipher::message::Job;
use crate::cipher::state::{Aegis128, Aegis128L, Aegis256};
use crate::cipher::variant::Cipher;
use crate::cipher::vector::{Cpu, Vector};

cpu_proof! { AesNi, is_x86_feature_detected("aes"), ternary_logic: false }

/// Proofs that include AES-NI.
pub(super) trait HasAesNi: Cpu {}
impl HasAesNi for AesNi {}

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

impl AesNi {
    pub(super) fn run(self, cipher: Cipher, job: Job<'_, '_>) {
        match cipher {
            Cipher::Aegis128 => run::<Xmm<_>, Aegis128<_>, 1, 1, 2>(self, job),
            Cipher::Aegis128L => run::<Xmm<_>, Aegis128L<_>, 1, 1, 1>(self, job),
            Cipher::Aegis128X2 => run::<Xmm<_>, Aegis128L<_>, 2, 1, 1>(self, job),
            Cipher::Aegis128X4 => run::<Xmm<_>, Aegis128L<_>, 4, 1, 1>(self, job),
            Cipher::Aegis256 => run::<Xmm<_>, Aegis256<_>, 1, 1, 1>(self, job),
            Cipher::Aegis256X2 => run::<Xmm<_>, Aegis256<_>, 2, 1, 1>(self, job),
            Cipher::Aegis256X4 => run::<Xmm<_>, Aegis256<_>, 4, 1, 1>(self, job),
        }
    }
}
