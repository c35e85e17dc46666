//! The two patterns that all hardware back ends share, and all of their `unsafe`.

/// Defines a proof that the CPU has `$feature`s. Only `detect` creates the proof.
macro_rules! cpu_proof {
    ($name:ident, $detected:ident($($feature:tt),+), ternary_logic: $ternary:literal) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $name {
            pub(super) fn detect() -> Option<Self> {
                ($(std::arch::$detected!($feature))&&+).then_some(Self(()))
            }
        }

        impl Cpu for $name {
            const TERNARY_LOGIC: bool = $ternary;

            #[inline(always)]
            fn enter(self, work: impl FnOnce()) {
                $(#[target_feature(enable = $feature)])+
                fn with_features(work: impl FnOnce()) {
                    work();
                }
                // SAFETY: `self` exists, so `detect` found every one of these features.
                unsafe { with_features(work) }
            }
        }
    };
}

/// Defines a [`Vector`](crate::cipher::vector::Vector) that is one register. Every CPU proof
/// with the trait `$proof` must imply the features that the given intrinsics need.
macro_rules! register_vector {
    (
        $name:ident<$proof:ident>($register:ty),
        lanes: $lanes:literal,
        class: $class:ident if $class_feature:literal,
        load: $load:path,
        store: $store:path,
        splat: |$block:ident| $splat:expr,
        xor: $xor:path,
        and: $and:path,
        round: |$input:ident, $key:ident| $round:expr,
    ) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name<C>($register, C);

        impl<C: $proof> std::ops::BitXor for $name<C> {
            type Output = Self;

            #[inline(always)]
            fn bitxor(self, other: Self) -> Self {
                // SAFETY: `self` holds a proof of the instruction.
                Self(unsafe { $xor(self.0, other.0) }, self.1)
            }
        }

        impl<C: $proof> std::ops::BitAnd for $name<C> {
            type Output = Self;

            #[inline(always)]
            fn bitand(self, other: Self) -> Self {
                // SAFETY: `self` holds a proof of the instruction.
                Self(unsafe { $and(self.0, other.0) }, self.1)
            }
        }

        impl<C: $proof> Vector for $name<C> {
            type Cpu = C;
            const LANES: usize = $lanes;

            #[inline(always)]
            fn load(cpu: C, bytes: &[u8]) -> Self {
                let bytes = &bytes[..size_of::<$register>()];
                // SAFETY: `cpu` proves the instruction, which needs no alignment and reads `bytes`.
                Self(unsafe { $load(bytes.as_ptr().cast()) }, cpu)
            }

            #[inline(always)]
            fn splat(cpu: C, block: &[u8; 16]) -> Self {
                let $block = block.as_ptr();
                // SAFETY: `cpu` proves the instructions, which read 16 bytes at any alignment.
                Self(unsafe { $splat }, cpu)
            }

            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                let bytes = &mut bytes[..size_of::<$register>()];
                // SAFETY: `self` proves the instruction, which needs no alignment and fills `bytes`.
                unsafe { $store(bytes.as_mut_ptr().cast(), self.0) }
            }

            #[inline(always)]
            fn pinned(self) -> Self {
                #[inline]
                #[target_feature(enable = $class_feature)]
                #[allow(asm_sub_register, reason = "the register is named only in a comment")]
                fn pin(mut value: $register) -> $register {
                    // SAFETY: the assembly is a comment.
                    unsafe {
                        std::arch::asm!(
                            "/* {} */",
                            inout($class) value,
                            options(nomem, nostack, preserves_flags),
                        );
                    }
                    value
                }
                // SAFETY: `self` holds a proof of the register class.
                Self(unsafe { pin(self.0) }, self.1)
            }

            #[inline(always)]
            fn aes_round<const N: usize>(mut blocks: [Self; N], keys: [Self; N]) -> [Self; N] {
                // Block 0 goes first, and then the rest from the last down. In that order, each
                // round frees the register that the next one needs.
                for step in 0..N {
                    let i = (N - step) % N;
                    let ($input, $key) = (blocks[i].0, keys[i].0);
                    // SAFETY: each block holds a proof of the instructions.
                    blocks[i].0 = unsafe { $round };
                    blocks[i] = blocks[i].pinned();
                }
                blocks
            }
        }
    };
}
