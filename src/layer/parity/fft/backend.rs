//! The instructions that multiply: a byte shuffle, which looks up sixteen or more nibbles at once,
//! or GFNI, which applies a matrix of bits to each byte.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array;

use super::field::{GROUP_LEN, Symbols, Table};
use super::pass::Pass;

/// A back end that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Engine(fn(Pass<'_>));

impl Engine {
    /// The back ends that this CPU has, fastest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        let portable = Self(|pass| pass.run::<Portable>(()));
        #[cfg(target_arch = "x86_64")]
        let vectors = [gfni::detect(), avx2::detect(), ssse3::detect()];
        #[cfg(target_arch = "aarch64")]
        let vectors = [neon::detect()];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let vectors = [None];
        vectors.into_iter().flatten().chain([portable])
    }

    pub(super) fn run(self, pass: Pass<'_>) {
        (self.0)(pass);
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::available().next().expect("the portable one is always there")
    }
}

/// Asks the CPU to start fetching what is at `address`. Stable Rust has this only for x86.
#[inline(always)]
fn prefetch(_address: *const u8) {
    // SAFETY: every x86-64 CPU has the instruction, which is only a hint and cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

#[derive(Clone, Copy)]
struct Portable([u8; GROUP_LEN]);

impl Symbols for Portable {
    type Cpu = ();

    #[inline(always)]
    fn prefetch(address: *const u8) {
        prefetch(address);
    }

    fn load((): (), group: &[u8; GROUP_LEN]) -> Self {
        Self(*group)
    }

    fn store(self, group: &mut [u8; GROUP_LEN]) {
        *group = self.0;
    }

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] ^ other.0[index]))
    }

    fn times(self, factor: &Table) -> Self {
        let mut product = [0; GROUP_LEN];
        for low in 0..GROUP_LEN / 2 {
            let high = low + GROUP_LEN / 2;
            let nibbles =
                [self.0[low] & 15, self.0[low] >> 4, self.0[high] & 15, self.0[high] >> 4];
            for (place, nibble) in nibbles.into_iter().enumerate() {
                product[low] ^= factor.low[place][usize::from(nibble)];
                product[high] ^= factor.high[place][usize::from(nibble)];
            }
        }
        Self(product)
    }
}

/// Defines a back end whose group is `$count` registers of low bytes, and as many of high bytes.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! shuffling_backend {
    ($name:ident: $count:literal of $register:ty, if $detected:ident($feature:tt),
     table: $table:expr, xor: $xor:expr, nibbles: $nibbles:expr, shuffle: $shuffle:expr,) => {
        mod $name {
            use super::*;

            /// Only `detect` creates a `Proof`, after finding the feature.
            #[derive(Clone, Copy)]
            struct Proof;

            pub(super) fn detect() -> Option<Engine> {
                #[target_feature(enable = $feature)]
                fn run(pass: Pass<'_>) {
                    pass.run::<Group>(Proof);
                }
                // SAFETY: the engine exists only if the CPU has the feature.
                std::arch::$detected!($feature).then_some(Engine(|pass| unsafe { run(pass) }))
            }

            /// A `Group` can only be made from a `Proof`, so it shows that the CPU has the feature
            /// too.
            #[derive(Clone, Copy)]
            struct Group([$register; 2 * $count]);

            impl Symbols for Group {
                type Cpu = Proof;

                #[inline(always)]
                fn prefetch(address: *const u8) {
                    prefetch(address);
                }

                #[inline(always)]
                fn load(_: Proof, group: &[u8; GROUP_LEN]) -> Self {
                    // SAFETY: the registers are as long as the group, and any bytes are valid in them.
                    Self(unsafe {
                        std::mem::transmute::<[u8; GROUP_LEN], [$register; 2 * $count]>(*group)
                    })
                }

                #[inline(always)]
                fn store(self, group: &mut [u8; GROUP_LEN]) {
                    // SAFETY: as in `load`.
                    *group = unsafe {
                        std::mem::transmute::<[$register; 2 * $count], [u8; GROUP_LEN]>(self.0)
                    };
                }

                #[inline(always)]
                fn add(mut self, other: Self) -> Self {
                    for index in 0..2 * $count {
                        // SAFETY: `self` shows that the CPU has the feature.
                        self.0[index] = unsafe { $xor(self.0[index], other.0[index]) };
                    }
                    self
                }

                #[inline(always)]
                fn times(mut self, factor: &Table) -> Self {
                    for low in 0..$count {
                        let high = low + $count;
                        // SAFETY: `self` shows that the CPU has the feature.
                        unsafe {
                            let [a, b] = nibbles(self.0[low]);
                            let [c, d] = nibbles(self.0[high]);
                            for (index, tables) in [(low, &factor.low), (high, &factor.high)] {
                                let from_low = $xor(look_up(&tables[0], a), look_up(&tables[1], b));
                                self.0[index] = $xor(
                                    from_low,
                                    $xor(look_up(&tables[2], c), look_up(&tables[3], d)),
                                );
                            }
                        }
                    }
                    self
                }
            }

            #[inline]
            #[target_feature(enable = $feature)]
            fn nibbles(bytes: $register) -> [$register; 2] {
                $nibbles(bytes)
            }

            #[inline]
            #[target_feature(enable = $feature)]
            fn look_up(table: &[u8; 16], nibbles: $register) -> $register {
                // SAFETY: the load reads the table's 16 bytes, at any alignment.
                $shuffle(unsafe { $table(table.as_ptr()) }, nibbles)
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
shuffling_backend! {
    avx2: 1 of __m256i, if is_x86_feature_detected("avx2"),
    table: |bytes: *const u8| _mm256_broadcastsi128_si256(_mm_loadu_si128(bytes.cast())),
    xor: _mm256_xor_si256,
    nibbles: |bytes| [_mm256_and_si256(bytes, _mm256_set1_epi8(15)), _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(15))],
    shuffle: _mm256_shuffle_epi8,
}

#[cfg(target_arch = "x86_64")]
shuffling_backend! {
    ssse3: 2 of __m128i, if is_x86_feature_detected("ssse3"),
    table: |bytes: *const u8| _mm_loadu_si128(bytes.cast()),
    xor: _mm_xor_si128,
    nibbles: |bytes| [_mm_and_si128(bytes, _mm_set1_epi8(15)), _mm_and_si128(_mm_srli_epi16::<4>(bytes), _mm_set1_epi8(15))],
    shuffle: _mm_shuffle_epi8,
}

#[cfg(target_arch = "aarch64")]
shuffling_backend! {
    neon: 2 of uint8x16_t, if is_aarch64_feature_detected("neon"),
    table: vld1q_u8,
    xor: veorq_u8,
    nibbles: |bytes| [vandq_u8(bytes, vdupq_n_u8(15)), vshrq_n_u8::<4>(bytes)],
    shuffle: vqtbl1q_u8,
}

#[cfg(target_arch = "x86_64")]
mod gfni {
    use super::*;

    /// Only `detect` creates a `Proof`, after finding both features.
    #[derive(Clone, Copy)]
    struct Proof;

    pub(super) fn detect() -> Option<Engine> {
        #[target_feature(enable = "avx512f,gfni")]
        fn run(pass: Pass<'_>) {
            pass.run::<Group>(Proof);
        }
        let is_found = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("gfni");
        // SAFETY: the engine exists only if the CPU has the features.
        is_found.then_some(Engine(|pass| unsafe { run(pass) }))
    }

    /// A `Group` can only be made from a `Proof`, so it shows that the CPU has the features too.
    #[derive(Clone, Copy)]
    struct Group(__m512i);

    impl Symbols for Group {
        type Cpu = Proof;

        #[inline(always)]
        fn prefetch(address: *const u8) {
            prefetch(address);
        }

        #[inline(always)]
        fn load(_: Proof, group: &[u8; GROUP_LEN]) -> Self {
            // SAFETY: the register is as long as the group, and any bytes are valid in it.
            Self(unsafe { std::mem::transmute::<[u8; GROUP_LEN], __m512i>(*group) })
        }

        #[inline(always)]
        fn store(self, group: &mut [u8; GROUP_LEN]) {
            // SAFETY: as in `load`.
            *group = unsafe { std::mem::transmute::<__m512i, [u8; GROUP_LEN]>(self.0) };
        }

        #[inline(always)]
        fn add(self, other: Self) -> Self {
            // SAFETY: `self` shows that the CPU has the features.
            Self(unsafe { _mm512_xor_si512(self.0, other.0) })
        }

        /// Each byte of the product has a part from the byte in its place, and one from the other half.
        #[inline(always)]
        fn times(self, factor: &Table) -> Self {
            let [[low_from_low, low_from_high], [high_from_low, high_from_high]] = factor.matrices;
            // SAFETY: `self` shows that the CPU has the features.
            unsafe {
                let swapped = _mm512_shuffle_i64x2::<0b01_00_11_10>(self.0, self.0);
                Self(apply(low_from_low, high_from_high, self.0)).add(Self(apply(
                    low_from_high,
                    high_from_low,
                    swapped,
                )))
            }
        }
    }

    /// Applies one matrix to each of the first 32 bytes, and another to each of the rest.
    #[inline]
    #[target_feature(enable = "avx512f,gfni")]
    fn apply(first: u64, second: u64, bytes: __m512i) -> __m512i {
        let matrices = _mm512_set1_epi64(first.cast_signed());
        let matrices = _mm512_mask_set1_epi64(matrices, 0xf0, second.cast_signed());
        _mm512_gf2p8affine_epi64_epi8::<0>(bytes, matrices)
    }
}
