//! Sizes as people write and read them.

use crate::format::ChunkSize;
use crate::size::{Size, SizeError};

#[test]
fn every_spelling_of_a_unit_is_a_power_of_1024() {
    for (power, letter) in (1..).zip(['K', 'M', 'G', 'T', 'P', 'E']) {
        for ending in ["", "B", "iB"] {
            let text = format!("3{letter}{ending}");
            for text in [text.to_lowercase(), text.to_uppercase(), text] {
                assert_eq!(text.parse(), Ok(Size(3 * 1024_u64.pow(power))), "{text}");
            }
        }
    }
    for (text, bytes) in [("0", 0), ("0k", 0), ("007", 7), ("12b", 12), ("65536", 65_536)] {
        assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
    }
}

#[test]
fn anything_else_is_malformed() {
    let texts =
        ["", "k", "-1", "+1", "1.5M", "1,000", "1 K", " 1", "1KK", "1iB", "0x10", "1Z", "٣"];
    for text in texts {
        assert_eq!(text.parse::<Size>(), Err(SizeError::Malformed), "{text}");
    }
}

#[test]
fn a_size_never_wraps_around() {
    assert_eq!("18446744073709551615".parse(), Ok(Size(u64::MAX)));
    assert_eq!("15E".parse(), Ok(Size(15 << 60)));
    for text in ["18446744073709551616", "16E", "18014398509481984k"] {
        assert_eq!(text.parse::<Size>(), Err(SizeError::TooLarge), "{text}");
    }
}

#[test]
fn only_an_exact_size_is_shown_without_a_decimal() {
    for (bytes, text) in [
        (0, "0 B"),
        (1023, "1023 B"),
        (1024, "1 KiB"),
        (1025, "1.0 KiB"),
        (1536, "1.5 KiB"),
        (256 << 20, "256 MiB"),
        (4 << 40, "4 TiB"),
        (u64::MAX, "16.0 EiB"),
    ] {
        assert_eq!(Size(bytes).to_string(), text);
    }
    assert_eq!(format!("{:>7}", Size(2048)), "  2 KiB");
}

#[test]
fn a_chunk_size_is_a_power_of_two_from_4_kib_to_16_mib() {
    for exponent in 0..64 {
        let len = 1_u64 << exponent;
        assert_eq!(ChunkSize::from_len(len).is_some(), (4 << 10..=16 << 20).contains(&len));
        for other in [len - 1, len + 1, len | len >> 1 | 3, len.wrapping_mul(3)] {
            assert_eq!(ChunkSize::from_len(other), None, "{other}");
        }
    }
}
