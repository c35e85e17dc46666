//! AES rounds on sets of four blocks with word-wide logic alone: no table, and no branch on data.

use super::pair::Pair;

/// Plane `k` holds bit `k` of all 64 bytes, each at position `16 * row + 4 * column + block`.
/// The pairs are planes 0 and 1, 4 and 5, 2 and 3, 6 and 7, which is how slicing leaves them.
pub(super) type Planes = [Pair; 4];
const FIRST_PLANE_OF_PAIR: [usize; 4] = [0, 4, 2, 6];

/// A bit's address is two bits that pick a pair, one that picks a half, and six that pick a
/// position in the half. This function swaps a bit that picks a pair with one that picks a position.
#[inline(always)]
fn swap_address_bits<const PAIR_BIT: usize, const POSITION_BIT: usize>(pairs: &mut Planes) {
    let distance = 1 << POSITION_BIT;
    // This mask selects the positions in which `POSITION_BIT` is clear.
    let mask = Pair::new([u64::MAX / ((1 << distance) + 1); 2]);
    for low in [0, 2 >> PAIR_BIT] {
        let high = low | 1 << PAIR_BIT;
        let difference = (pairs[low] >> distance ^ pairs[high]) & mask;
        pairs[high] = pairs[high] ^ difference;
        pairs[low] = pairs[low] ^ difference << distance;
    }
}

/// Swaps the address bit that picks a half with the lower one of those that pick a pair.
#[inline(always)]
fn swap_halves(pairs: &mut Planes) {
    [pairs[0], pairs[1]] = Pair::transposed(pairs[0], pairs[1]);
    [pairs[2], pairs[3]] = Pair::transposed(pairs[2], pairs[3]);
}

/// Takes each bit from `block:2 / column:1 / column:1 row:2 bit:3` to
/// `bit:2 / bit:1 / row:2 column:2 block:2`.
#[inline(always)]
pub(super) fn slice(blocks: &[u8; 64]) -> Planes {
    let mut pairs = [Pair::new([0; 2]); 4];
    for (pair, [first, second]) in pairs.iter_mut().zip(blocks.as_chunks().0.as_chunks().0) {
        *pair = Pair::new([u64::from_le_bytes(*first), u64::from_le_bytes(*second)]);
    }
    swap_address_bits::<0, 0>(&mut pairs);
    swap_address_bits::<1, 1>(&mut pairs);
    swap_halves(&mut pairs);
    swap_address_bits::<0, 3>(&mut pairs);
    swap_address_bits::<0, 4>(&mut pairs);
    swap_address_bits::<0, 5>(&mut pairs);
    swap_address_bits::<0, 2>(&mut pairs);
    pairs
}

#[inline(always)]
pub(super) fn unslice(mut pairs: Planes) -> [u8; 64] {
    swap_address_bits::<0, 2>(&mut pairs);
    swap_address_bits::<0, 5>(&mut pairs);
    swap_address_bits::<0, 4>(&mut pairs);
    swap_address_bits::<0, 3>(&mut pairs);
    swap_halves(&mut pairs);
    swap_address_bits::<1, 1>(&mut pairs);
    swap_address_bits::<0, 0>(&mut pairs);
    let mut blocks = [0; 64];
    for (block, pair) in blocks.as_chunks_mut().0.as_chunks_mut().0.iter_mut().zip(pairs) {
        let [first, second] = pair.planes();
        *block = [first.to_le_bytes(), second.to_le_bytes()];
    }
    blocks
}

/// SubBytes, ShiftRows and MixColumns on two sets at once, one in each half of the registers.
#[inline(always)]
pub(super) fn keyless_round([mut a, mut b]: [Planes; 2]) -> [Planes; 2] {
    let mut planes = [a[0]; 8];
    for (i, k) in FIRST_PLANE_OF_PAIR.into_iter().enumerate() {
        [planes[k], planes[k + 1]] = Pair::transposed(a[i], b[i]);
    }
    planes = sub_bytes(&planes);
    for plane in &mut planes {
        *plane = plane.shift_rows();
    }
    planes = mix_columns(planes);
    for (i, k) in FIRST_PLANE_OF_PAIR.into_iter().enumerate() {
        [a[i], b[i]] = Pair::transposed(planes[k], planes[k + 1]);
    }
    [a, b]
}

/// Row `r` becomes `2 (a[r] + a[r+1]) + a[r+1] + (a[r+2] + a[r+3])`.
#[inline(always)]
fn mix_columns(planes: [Pair; 8]) -> [Pair; 8] {
    let (mut mixed, mut s) = (planes, planes);
    for k in 0..8 {
        mixed[k] = planes[k].next_row();
        s[k] = s[k] ^ mixed[k];
    }
    let doubled = [s[7], s[0] ^ s[7], s[1], s[2] ^ s[7], s[3] ^ s[7], s[4], s[5], s[6]];
    for k in 0..8 {
        mixed[k] = mixed[k] ^ doubled[k] ^ s[k].row_after_next();
    }
    mixed
}

/// The 115-gate S-box circuit of Boyar and Peralta, "A new combinational logic minimization
/// technique with applications to cryptology" (2010), with their names for the wires.
#[rustfmt::skip]
#[inline(always)]
fn sub_bytes(&[x7, x6, x5, x4, x3, x2, x1, x0]: &[Pair; 8]) -> [Pair; 8] {
    // A linear layer takes each byte into the tower field.
    let y14 = x3 ^ x5;    let y13 = x0 ^ x6;    let y9 = x0 ^ x3;     let y8 = x0 ^ x5;
    let t0 = x1 ^ x2;     let y1 = t0 ^ x7;     let y4 = y1 ^ x3;     let y12 = y13 ^ y14;
    let y2 = y1 ^ x0;     let y5 = y1 ^ x6;     let y3 = y5 ^ y8;     let t1 = x4 ^ y12;
    let y15 = t1 ^ x5;    let y20 = t1 ^ x1;    let y6 = y15 ^ x7;    let y10 = y15 ^ t0;
    let y11 = y20 ^ y9;   let y7 = x7 ^ y11;    let y17 = y10 ^ y11;  let y19 = y10 ^ y8;
    let y16 = t0 ^ y11;   let y21 = y13 ^ y16;  let y18 = x0 ^ y16;

    // The byte is inverted in that field.
    let t2 = y12 & y15;   let t3 = y3 & y6;     let t4 = t3 ^ t2;     let t5 = y4 & x7;
    let t6 = t5 ^ t2;     let t7 = y13 & y16;   let t8 = y5 & y1;     let t9 = t8 ^ t7;
    let t10 = y2 & y7;    let t11 = t10 ^ t7;   let t12 = y9 & y11;   let t13 = y14 & y17;
    let t14 = t13 ^ t12;  let t15 = y8 & y10;   let t16 = t15 ^ t12;  let t17 = t4 ^ t14;
    let t18 = t6 ^ t16;   let t19 = t9 ^ t14;   let t20 = t11 ^ t16;  let t21 = t17 ^ y20;
    let t22 = t18 ^ y19;  let t23 = t19 ^ y21;  let t24 = t20 ^ y18;  let t25 = t21 ^ t22;
    let t26 = t21 & t23;  let t27 = t24 ^ t26;  let t28 = t25 & t27;  let t29 = t28 ^ t22;
    let t30 = t23 ^ t24;  let t31 = t22 ^ t26;  let t32 = t31 & t30;  let t33 = t32 ^ t24;
    let t34 = t23 ^ t33;  let t35 = t27 ^ t33;  let t36 = t24 & t35;  let t37 = t36 ^ t34;
    let t38 = t27 ^ t36;  let t39 = t29 & t38;  let t40 = t25 ^ t39;  let t41 = t40 ^ t37;
    let t42 = t29 ^ t33;  let t43 = t29 ^ t40;  let t44 = t33 ^ t37;  let t45 = t42 ^ t41;
    let z0 = t44 & y15;   let z1 = t37 & y6;    let z2 = t33 & x7;    let z3 = t43 & y16;
    let z4 = t40 & y1;    let z5 = t29 & y7;    let z6 = t42 & y11;   let z7 = t45 & y17;
    let z8 = t41 & y10;   let z9 = t44 & y12;   let z10 = t37 & y3;   let z11 = t33 & y4;
    let z12 = t43 & y13;  let z13 = t40 & y5;   let z14 = t29 & y2;   let z15 = t42 & y9;
    let z16 = t45 & y14;  let z17 = t41 & y8;

    // A linear layer takes the byte back, and applies the S-box's affine map.
    let t46 = z15 ^ z16;  let t47 = z10 ^ z11;  let t48 = z5 ^ z13;   let t49 = z9 ^ z10;
    let t50 = z2 ^ z12;   let t51 = z2 ^ z5;    let t52 = z7 ^ z8;    let t53 = z0 ^ z3;
    let t54 = z6 ^ z7;    let t55 = z16 ^ z17;  let t56 = z12 ^ t48;  let t57 = t50 ^ t53;
    let t58 = z4 ^ t46;   let t59 = z3 ^ t54;   let t60 = t46 ^ t57;  let t61 = z14 ^ t57;
    let t62 = t52 ^ t58;  let t63 = t49 ^ t58;  let t64 = z4 ^ t59;   let t65 = t61 ^ t62;
    let t66 = z1 ^ t63;   let t67 = t64 ^ t65;  let s3 = t53 ^ t66;
    [!(t48 ^ t60), !(t56 ^ t62), t47 ^ t65, t51 ^ t66, s3, !(t55 ^ t67), !(t64 ^ s3), t59 ^ t63]
}
