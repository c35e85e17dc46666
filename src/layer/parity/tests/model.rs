//! The parity layer as docs/format.md describes it, with plain arithmetic and none of its code.

use std::sync::LazyLock;

use twox_hash::XxHash3_64;

const BASIS: [u16; 16] = [
    0x0001, 0xacca, 0x3c0e, 0x163e, 0xc582, 0xed2e, 0x914c, 0x4012, 0x6c98, 0x10d8, 0x6a72, 0xb900,
    0xfdb8, 0xfb34, 0xff38, 0x991e,
];
pub const PAYLOAD: usize = 4032;
pub const STRIPE: usize = 4096 * PAYLOAD;

fn times(a: u16, b: u16) -> u16 {
    (0..16).rev().fold(0, |product: u16, bit| {
        let doubled = product << 1 ^ if product >> 15 == 1 { 0b10_1101 } else { 0 };
        doubled ^ if b >> bit & 1 == 1 { a } else { 0 }
    })
}

/// This is `a` to the power 2^16 - 2.
fn inverse(a: u16) -> u16 {
    (1..16)
        .fold((1, a), |(product, square), _| {
            (times(product, times(square, square)), times(square, square))
        })
        .0
}

fn w(number: usize) -> u16 {
    (0..16).filter(|bit| number >> bit & 1 == 1).fold(0, |sum, bit| sum ^ BASIS[bit])
}

fn number_of(element: u16) -> u16 {
    static NUMBERS: LazyLock<Vec<u16>> = LazyLock::new(|| {
        let mut numbers = vec![0; 1 << 16];
        (0..=u16::MAX).for_each(|number| numbers[usize::from(w(number.into()))] = number);
        numbers
    });
    NUMBERS[usize::from(element)]
}

/// Each stripe's length, and its numbers of data and parity blocks.
pub fn stripes(len: usize, percent: usize) -> Vec<(usize, usize, usize)> {
    let count = (len / STRIPE).max(1);
    let lens =
        (0..count).map(|number| if number + 1 == count { len - number * STRIPE } else { STRIPE });
    lens.map(|len| (len, len.div_ceil(PAYLOAD), (len * percent).div_ceil(409_600).max(2))).collect()
}

/// Checks `stored` against the description. To be quick, only every `step`th symbol of parity is computed.
pub fn check(stored: &[u8], file: &[u8], percent: usize, step: usize) {
    let mut blocks = stored.chunks(4096);
    let stripes = stripes(file.len(), percent);
    for (number, &(len, k, m)) in stripes.iter().enumerate() {
        let stripe: Vec<&[u8]> = blocks.by_ref().take(k + m).collect();
        for (index, block) in stripe.iter().enumerate() {
            let head = [
                &b"\x89AEGIS\r\nP"[..],
                &[percent as u8, u8::from(number + 1 == stripes.len()), 0xff],
                &(len as u32).to_be_bytes(),
                &stored[16..32],
                &(number as u64).to_be_bytes(),
                &(index as u32).to_be_bytes(),
                &[0; 12],
            ];
            assert_eq!(block[..56], head.concat());
            assert_eq!(block[4088..], XxHash3_64::oneshot(&block[..4088]).to_be_bytes());
        }
        let payloads: Vec<&[u8]> = stripe.iter().map(|block| &block[56..4088]).collect();
        assert!(
            payloads[..k].concat()
                == [&file[number * STRIPE..][..len], &vec![0; k * PAYLOAD - len]].concat()
        );

        let c = m.next_power_of_two();
        let s = |x: u16| (0..c).fold(1, |product, t| times(product, x ^ w(t)));
        let s_of_x: Vec<u16> = (0..k).map(|i| s(w(c + i))).collect();
        for (r, place) in (0..m * 2016).step_by(step).map(|it| (it / 2016, it % 2016)) {
            let at = place / 32 * 64 + place % 32;
            let symbol =
                |block: usize| u16::from_le_bytes([payloads[block][at], payloads[block][at + 32]]);
            let term =
                |i: usize| times(w(symbol(i).into()), times(s_of_x[i], inverse(w(c + i) ^ w(r))));
            assert_eq!(
                symbol(k + r),
                number_of((0..k).fold(0, |sum, i| sum ^ term(i))),
                "{r}, {place}"
            );
        }
    }
    assert!(blocks.next().is_none());
}
