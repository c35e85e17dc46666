//! Two 64-bit planes side by side, in the vector registers that every x86-64 and AArch64 CPU has.
//!
//! A plane is four rows of 16 bits, the first row lowest. `plain` says what each operation means.

use std::mem::transmute;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
use neon as native;
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
use plain as native;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use sse2 as native;

/// Defines a function for each expression, which may use only what its module's `cfg` guarantees.
macro_rules! operations {
    ($($name:ident($($value:ident),+ $(; $count:ident)?) = $body:expr;)+) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        pub(super) fn $name($($value: Register),+ $(, $count: usize)?) -> Register {
            // SAFETY: the whole program is compiled for these instructions, which touch no memory.
            unsafe { $body }
        }
    )+};
}

#[allow(dead_code, reason = "other CPUs use it, and the test")]
mod plain {
    pub(super) type Register = [u64; 2];

    operations! {
        xor(a, b) = [a[0] ^ b[0], a[1] ^ b[1]];
        and(a, b) = [a[0] & b[0], a[1] & b[1]];
        or(a, b) = [a[0] | b[0], a[1] | b[1]];
        shl(a; count) = [a[0] << count, a[1] << count];
        shr(a; count) = [a[0] >> count, a[1] >> count];
        firsts(a, b) = [a[0], b[0]];
        seconds(a, b) = [a[1], b[1]];
        next_row(a) = [a[0].rotate_right(16), a[1].rotate_right(16)];
        row_after_next(a) = [a[0].rotate_right(32), a[1].rotate_right(32)];
        shift_rows(a) = [shift_rows_of(a[0]), shift_rows_of(a[1])];
    }

    /// Rotates row `r` right by `r` columns of 4 bits.
    #[inline(always)]
    fn shift_rows_of(plane: u64) -> u64 {
        let difference = (plane >> 8 ^ plane) & 0x00ff_00ff_0000_0000;
        let plane = plane ^ difference ^ difference << 8;
        plane & 0x0000_ffff_0000_ffff
            | plane >> 4 & 0x0fff_0000_0fff_0000
            | plane << 12 & 0xf000_0000_f000_0000
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod sse2 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    pub(super) type Register = __m128i;

    operations! {
        xor(a, b) = _mm_xor_si128(a, b);
        and(a, b) = _mm_and_si128(a, b);
        or(a, b) = _mm_or_si128(a, b);
        shl(a; count) = _mm_sll_epi64(a, _mm_cvtsi32_si128(count as i32));
        shr(a; count) = _mm_srl_epi64(a, _mm_cvtsi32_si128(count as i32));
        firsts(a, b) = _mm_unpacklo_epi64(a, b);
        seconds(a, b) = _mm_unpackhi_epi64(a, b);
        next_row(a) = _mm_shufflehi_epi16::<0b00_11_10_01>(_mm_shufflelo_epi16::<0b00_11_10_01>(a));
        row_after_next(a) = _mm_shuffle_epi32::<0b10_11_00_01>(a);
        // SSE2 shifts all rows alike, but a product by a power of two holds both parts of a rotation.
        shift_rows(a) = {
            let mut powers = _mm_set1_epi64x(0x0010_0100_1000_0001);
            // If the compiler sees the constant, it turns each product into a dozen shifts.
            asm!("/* {} */", inout(xmm_reg) powers, options(pure, nomem, nostack, preserves_flags));
            _mm_or_si128(_mm_mullo_epi16(a, powers), _mm_mulhi_epu16(a, powers))
        };
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use std::arch::aarch64::*;

    pub(super) type Register = uint64x2_t;

    operations! {
        xor(a, b) = veorq_u64(a, b);
        and(a, b) = vandq_u64(a, b);
        or(a, b) = vorrq_u64(a, b);
        shl(a; count) = vshlq_u64(a, vdupq_n_s64(count as i64));
        shr(a; count) = vshlq_u64(a, vdupq_n_s64(-(count as i64)));
        firsts(a, b) = vzip1q_u64(a, b);
        seconds(a, b) = vzip2q_u64(a, b);
        next_row(a) = vsliq_n_u64::<48>(vshrq_n_u64::<16>(a), a);
        row_after_next(a) = vreinterpretq_u64_u32(vrev64q_u32(vreinterpretq_u32_u64(a)));
        // Each row has its own count, and a negative one shifts right.
        shift_rows(a) = {
            let left = vreinterpretq_s16_u64(vdupq_n_u64(0x0004_0008_000c_0000));
            let (rows, right) = (vreinterpretq_u16_u64(a), vsubq_s16(left, vdupq_n_s16(16)));
            vreinterpretq_u64_u16(vorrq_u16(vshlq_u16(rows, left), vshlq_u16(rows, right)))
        };
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pair(native::Register);

#[allow(clippy::useless_transmute, reason = "the plain register is an array already")]
impl Pair {
    #[inline(always)]
    pub(super) const fn new(planes: [u64; 2]) -> Self {
        // SAFETY: both are 16 bytes, with any bits allowed.
        Self(unsafe { transmute::<[u64; 2], native::Register>(planes) })
    }

    #[inline(always)]
    pub(super) const fn planes(self) -> [u64; 2] {
        // SAFETY: both are 16 bytes, with any bits allowed.
        unsafe { transmute::<native::Register, [u64; 2]>(self.0) }
    }

    /// The first planes of both pairs, and then the second ones. Doing it twice changes nothing.
    #[inline(always)]
    pub(super) fn transposed(a: Self, b: Self) -> [Self; 2] {
        [Self(native::firsts(a.0, b.0)), Self(native::seconds(a.0, b.0))]
    }

    /// Row `r` becomes what row `r + 1` was.
    #[inline(always)]
    pub(super) fn next_row(self) -> Self {
        Self(native::next_row(self.0))
    }

    #[inline(always)]
    pub(super) fn row_after_next(self) -> Self {
        Self(native::row_after_next(self.0))
    }

    #[inline(always)]
    pub(super) fn shift_rows(self) -> Self {
        Self(native::shift_rows(self.0))
    }
}

macro_rules! operators {
    ($($trait:ident<$right:ty>::$method:ident = $operation:ident $(.$field:tt)?;)+) => {$(
        impl $trait<$right> for Pair {
            type Output = Self;

            #[inline(always)]
            fn $method(self, right: $right) -> Self {
                Self(native::$operation(self.0, right$(.$field)?))
            }
        }
    )+};
}

operators! {
    BitXor<Self>::bitxor = xor.0;
    BitAnd<Self>::bitand = and.0;
    BitOr<Self>::bitor = or.0;
    Shl<usize>::shl = shl;
    Shr<usize>::shr = shr;
}

impl Not for Pair {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::new([u64::MAX; 2])
    }
}

#[cfg(test)]
#[test]
fn the_vector_code_agrees_with_the_plain_code() {
    // Each operation moves or combines single bits, so one-bit inputs cover it.
    for bit in 0..128 {
        let a = [(1_u128 << bit) as u64, (1_u128 << bit >> 64) as u64];
        let b = [0x0123_4567_89ab_cdef, 0xf0e1_d2c3_b4a5_9687];
        let (x, y, count) = (Pair::new(a), Pair::new(b), bit % 64);
        let [firsts, seconds] = Pair::transposed(x, y);
        for (ours, plain) in [
            (x ^ y, plain::xor(a, b)),
            (x & y, plain::and(a, b)),
            (x | y, plain::or(a, b)),
            (y << count, plain::shl(b, count)),
            (y >> count, plain::shr(b, count)),
            (firsts, plain::firsts(a, b)),
            (seconds, plain::seconds(a, b)),
            (x.next_row(), plain::next_row(a)),
            (x.row_after_next(), plain::row_after_next(a)),
            (x.shift_rows(), plain::shift_rows(a)),
        ] {
            assert_eq!(ours.planes(), plain, "bit {bit}");
        }
    }
}
