//! The parity layer: its bytes, and damage of every kind up to its limit and past it.

mod encoder;
mod harm;
mod model;

use std::io::{self, Cursor, IoSliceMut, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::cipher::Backend;
use crate::error::{Error, ErrorKind};
use crate::file::{self, OnDamage, WHOLE};
use crate::format::Strictness;
use crate::keys::{Keyring, SecretKey};
use crate::layer::{Layer, LayerWriter, ParityHealth, ParityPercent, repair};
use crate::source::{ReadAt, Sequential, Source, Span};
use crate::stream::Parallel;
use crate::testing::fixtures::{CHUNK, FRAME, KeyKind, Sealed, keyring, new_key, sample};
use crate::testing::random::Random;
use crate::{Decryptor, fuzzing};
use harm::{BLOCK, Harm};
use model::{PAYLOAD, STRIPE, stripes};

const HEADER: usize = 162;

fn wrap(file: &[u8], percent: usize, threads: usize) -> Vec<u8> {
    let layer = Layer::Parity(ParityPercent::new(percent as u8).unwrap());
    let mut wrapped = LayerWriter::new(Vec::new(), layer, threads).unwrap();
    wrapped.write_all(file).unwrap();
    wrapped.finish().unwrap()
}

/// A file as a disk holds it, whose `bad` sectors cannot be read.
#[derive(Default)]
struct Stored {
    bytes: Vec<u8>,
    bad: Vec<usize>,
    read: AtomicUsize,
}

impl ReadAt for Stored {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let len = self.bytes.as_slice().read_at(buffers, offset)?;
        let sectors = offset as usize / BLOCK..(offset as usize + len).div_ceil(BLOCK);
        self.read.fetch_add(len, Ordering::Relaxed);
        match self.bad.iter().any(|sector| sectors.contains(sector)) {
            true => Err(io::Error::from_raw_os_error(5)),
            false => Ok(len),
        }
    }
}

impl Stored {
    fn as_file(&self) -> Span<'_> {
        Span::new(self, 0..self.bytes.len() as u64)
    }
}

struct Subject {
    plaintext: Vec<u8>,
    key: SecretKey,
    percent: usize,
    /// The length of the file inside the parity.
    len: usize,
    stored: Vec<u8>,
    /// Another file of the same length, under the same key.
    other: Vec<u8>,
}

impl Subject {
    /// Creates a subject whose inner file, inside the parity, has about `len` bytes.
    fn new(len: usize, percent: usize) -> Self {
        let frames = len.saturating_sub(HEADER);
        let key = new_key(KeyKind::Symmetric);
        let plaintext_len = frames / FRAME * CHUNK + (frames % FRAME).saturating_sub(32);
        let sealed = Sealed::for_recipients(&[key.0.recipient()], plaintext_len);
        let file = sealed.file();
        let mut other = Vec::new();
        let encryptor = crate::Encryptor::new().key(&key).unwrap().chunk_size(CHUNK).unwrap();
        encryptor
            .parity(percent as u8)
            .unwrap()
            .encrypt(&vec![1; plaintext_len][..], &mut other)
            .unwrap();
        Self {
            plaintext: sealed.plaintext,
            key,
            percent,
            len: file.len(),
            stored: wrap(&file, percent, 2),
            other,
        }
    }

    /// The blocks of each stripe, and how many of those it can lose.
    fn stripes(&self) -> Vec<(Range<usize>, usize)> {
        stripes(self.len, self.percent)
            .into_iter()
            .scan(0, |start, (_, k, m)| Some((std::mem::replace(start, *start + k + m)..*start, m)))
            .collect()
    }
}

type Reading = (Vec<u8>, Result<Option<ParityHealth>, Error>);

fn read(
    source: impl Source + Send,
    keyring: &Keyring,
    window: Range<u64>,
    strictness: Strictness,
) -> Reading {
    let mut released = Vec::new();
    let salvages = strictness == Strictness::Salvage;
    let on_damage = if salvages { OnDamage::Report(&drop) } else { OnDamage::Stop };
    let result = file::open(source, strictness)
        .and_then(|it| it.unlock(keyring, Backend::best()))
        .and_then(|mut opened| {
            opened
                .copy_to(&mut released, window, on_damage, Parallel(3))
                .map(|_| opened.report().parity)
        });
    (released, result)
}

/// Reads `stored` as a file. Also reads it as a pipe, unless it has bad sectors, which only a file
/// can skip.
fn readings(stored: &Stored, keyring: &Keyring, strictness: Strictness) -> Vec<Reading> {
    let from_pipe = stored
        .bad
        .is_empty()
        .then(|| read(Sequential(&stored.bytes[..]), keyring, WHOLE, strictness));
    [read(stored.as_file(), keyring, WHOLE, strictness)].into_iter().chain(from_pipe).collect()
}

const SMALL_LENS: [usize; 8] =
    [0, 294, PAYLOAD - 1, PAYLOAD, PAYLOAD + 1, 2 * PAYLOAD, 100_000, 1_500_001];
const LARGE_LENS: [usize; 6] =
    [STRIPE - 1, STRIPE, STRIPE + 1, 2 * STRIPE - 1, 2 * STRIPE, 3 * STRIPE + 1];

#[test]
fn the_bytes_are_as_the_format_page_says() {
    let small = SMALL_LENS[1..7].iter().flat_map(|len| [(*len, 1, 7), (*len, 50, 7)]);
    for (len, percent, step) in
        small.chain([(STRIPE - 1, 50, 99_991), (2 * STRIPE, 1, 9973), (2 * STRIPE + 5, 5, 19_997)])
    {
        let file = Random(len as u64).bytes(len);
        model::check(&wrap(&file, percent, 1 + len % 3), &file, percent, step);
    }
}

#[test]
fn from_16_mib_up_a_file_grows_by_less_than_its_percentage_and_two() {
    for percent in 1..=50 {
        for len in [16 << 20, (16 << 20) + 4033, 2 * STRIPE, 1 << 30] {
            let blocks: usize =
                stripes(len + len / 2048 + 194, percent).iter().map(|(_, k, m)| k + m).sum();
            assert!(blocks * BLOCK * 1000 < len * (1020 + 10 * percent), "{len} at {percent}");
        }
    }
}

fn check_repairs(subject: &Subject, harm: Harm, random: &mut Random) {
    let (stored, lost) = harm.up_to_the_limit(subject, random);
    let what = format!("{harm:?} in {} bytes at {}%", subject.len, subject.percent);
    for (released, health) in readings(&stored, &keyring(&subject.key), Strictness::Strict) {
        let health = health.expect(&what).unwrap();
        assert!(released == subject.plaintext && health.is_repairable(), "{what}");
        assert_eq!(health.lost, lost as u64, "{what}");
    }
    let start = random.within(0..subject.plaintext.len() + 1);
    let range = read(
        stored.as_file(),
        &keyring(&subject.key),
        start as u64..start as u64 + 9000,
        Strictness::Strict,
    );
    assert!(
        range.1.is_ok()
            && range.0 == subject.plaintext[start..subject.plaintext.len().min(start + 9000)],
        "{what}"
    );

    let mut copy = Vec::new();
    let health = repair(&mut stored.as_file(), Some(&mut copy), 2).unwrap().unwrap();
    assert!(
        health.is_repairable() && health.lost == lost as u64 && copy == subject.stored,
        "{what}"
    );
}

#[test]
fn small_files_are_repaired_exactly_up_to_the_limit() {
    let mut random = Random(1);
    for (len, percent) in
        SMALL_LENS.into_iter().flat_map(|len| [1, 5, 50].map(|percent| (len, percent)))
    {
        let subject = Subject::new(len, percent);
        Harm::ALL.repeat(2).into_iter().for_each(|harm| check_repairs(&subject, harm, &mut random));
    }
}

#[test]
fn files_either_side_of_each_stripe_boundary_are_repaired_exactly_up_to_the_limit() {
    let mut random = Random(2);
    for (index, len) in LARGE_LENS.into_iter().enumerate() {
        let subject = Subject::new(len, 5);
        assert_eq!(subject.len, len);
        // Each length gets every other kind of harm, to keep this quick.
        Harm::ALL
            .into_iter()
            .skip(index % 2)
            .step_by(2)
            .for_each(|harm| check_repairs(&subject, harm, &mut random));
    }
}

#[test]
fn at_50_percent_the_first_16_mib_can_be_lost_or_come_from_another_file() {
    let subject = Subject::new(2 * STRIPE - 1, 50);
    [Harm::Start, Harm::StartOfOther]
        .into_iter()
        .for_each(|harm| check_repairs(&subject, harm, &mut Random(3)));
}

#[test]
fn a_tiny_file_survives_any_one_sector_wherever_it_starts() {
    let subject = Subject::new(294, 1);
    for start in (0..subject.stored.len()).step_by(61) {
        let mut bytes = subject.stored.clone();
        bytes.iter_mut().skip(start).take(BLOCK).for_each(|byte| *byte = !*byte);
        for (released, _) in readings(
            &Stored { bytes, ..Stored::default() },
            &keyring(&subject.key),
            Strictness::Strict,
        ) {
            assert_eq!(released, subject.plaintext);
        }
    }
}

#[test]
fn a_start_that_looks_like_a_header_or_text_does_not_hide_the_parity() {
    let subject = Subject::new(294, 5);
    let values = (0..9).chain(*b" -\nP\xef\xfe\xff");
    for (at, value) in values.flat_map(|value| (0..16).map(move |at| (at, value))) {
        let mut bytes = subject.stored.clone();
        bytes[at] = value;
        for strictness in [Strictness::Strict, Strictness::Salvage] {
            assert_eq!(
                read(Sequential(&bytes[..]), &keyring(&subject.key), WHOLE, strictness).0,
                subject.plaintext
            );
        }
    }
}

#[test]
fn past_the_limit_nothing_wrong_is_released_and_salvage_gets_every_frame_that_survived() {
    let mut random = Random(4);
    for len in [100_000, 1_500_001, 2 * STRIPE + 1] {
        let subject = Subject::new(len, 5);
        for harm in [
            Harm::Run,
            Harm::Scatter,
            Harm::Unreadable,
            Harm::CopiedWithin,
            Harm::CopiedFromOther,
            Harm::Cut,
        ] {
            let (stored, spoiled) = harm.past_the_limit(&subject, &mut random);
            assert!(
                !repair(&mut stored.as_file(), None, 1).unwrap().unwrap().is_repairable(),
                "{harm:?}"
            );
            for (released, result) in readings(&stored, &keyring(&subject.key), Strictness::Strict)
            {
                assert!(subject.plaintext.starts_with(&released), "{harm:?}");
                assert_eq!(result.unwrap_err().kind(), ErrorKind::Damaged, "{harm:?}");
            }
            for (released, result) in readings(&stored, &keyring(&subject.key), Strictness::Salvage)
            {
                assert!(result.is_ok(), "{harm:?}: {result:?}");
                for (frame, chunk) in subject.plaintext.chunks(CHUNK).enumerate() {
                    let bytes = HEADER + frame * FRAME..HEADER + frame * FRAME + chunk.len() + 32;
                    let is_touched = (bytes.start / PAYLOAD..bytes.end.div_ceil(PAYLOAD))
                        .any(|it| spoiled.contains(&it));
                    let got = released.chunks(CHUNK).nth(frame).unwrap_or_default();
                    assert!(
                        got == chunk || is_touched && got.iter().all(|byte| *byte == 0),
                        "{harm:?}, frame {frame}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_cut_at_the_end_of_a_stripe_and_an_appendage_are_damage_beyond_repair() {
    let subject = Subject::new(2 * STRIPE, 1);
    let cut = subject.stored[..subject.stripes()[0].0.end * BLOCK].to_vec();
    for bytes in [
        cut,
        [&subject.stored[..], &[0]].concat(),
        [&subject.stored[..], &subject.other[..99_999]].concat(),
    ] {
        let stored = Stored { bytes, ..Stored::default() };
        assert!(!repair(&mut stored.as_file(), None, 1).unwrap().unwrap().is_repairable());
        for (released, result) in readings(&stored, &keyring(&subject.key), Strictness::Strict) {
            assert!(subject.plaintext.starts_with(&released));
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Damaged);
        }
    }
}

#[test]
fn a_wrong_block_with_a_right_checksum_is_never_repaired_into_others() {
    let subject = Subject::new(1_500_001, 5);
    let mut bytes = subject.stored.clone();
    bytes[5 * BLOCK + 100] = !bytes[5 * BLOCK + 100];
    bytes[9 * BLOCK + 100] = !bytes[9 * BLOCK + 100];
    fuzzing::parity::fix_checksums(&mut bytes[..6 * BLOCK]);
    assert!(!repair(&mut Span::of(&&bytes[..]), None, 1).unwrap().unwrap().is_repairable());
}

#[test]
fn blocks_that_disagree_on_a_length_are_damage_however_the_file_is_read() {
    let subject = Subject::new(1_500_001, 5);
    let blocks = subject.stored.len() / BLOCK;
    for block in [0, 7, blocks - 2, blocks - 1] {
        // Changing the length's lowest byte keeps the number of blocks, and changing the next byte
        // alters it.
        for (at, flipped) in [(15, 1), (14, 0x80)] {
            let mut bytes = subject.stored.clone();
            bytes[block * BLOCK + at] ^= flipped;
            fuzzing::parity::fix_checksums(&mut bytes);
            let stored = Stored { bytes, ..Stored::default() };
            let results = readings(&stored, &keyring(&subject.key), Strictness::Strict);
            let mut kinds: Vec<_> = results
                .into_iter()
                .map(|(_, result)| result.err().map(|error| error.kind()))
                .collect();
            kinds.push(repair(&mut stored.as_file(), None, 1).err().map(|error| error.kind()));
            // A block that would lie outside the stripe that it describes is only lost.
            let is_alike = kinds.iter().all(|kind| *kind == kinds[0]);
            assert!(
                is_alike && (kinds[0] == Some(ErrorKind::Damaged) || at == 14 && block > 7),
                "{block} {at}: {kinds:?}"
            );
        }
    }
}

#[test]
fn a_range_of_an_intact_file_reads_little_more_than_itself() {
    let subject = Subject::new(2 * STRIPE, 5);
    let stored = Stored { bytes: subject.stored.clone(), ..Stored::default() };
    let (released, _) =
        read(stored.as_file(), &keyring(&subject.key), 16_000_000..17_000_000, Strictness::Strict);
    assert!(released == subject.plaintext[16_000_000..17_000_000]);
    assert!(stored.read.into_inner() < 1_150_000);
}

#[test]
fn the_library_seeks_in_a_damaged_file_wherever_that_lies_in_its_input() {
    let subject = Subject::new(3 * STRIPE + 1, 5);
    let mut random = Random(5);
    let mut input = Cursor::new(
        [&[7; 1000][..], &Harm::Run.up_to_the_limit(&subject, &mut random).0.bytes].concat(),
    );
    input.set_position(1000);
    let mut reader = Decryptor::new().key(&subject.key).reader(input).unwrap();
    let len = subject.plaintext.len();
    assert_eq!(reader.seek(SeekFrom::End(0)).unwrap(), len as u64);
    for start in [0, 16_380_000, len - 10, 5, 40_000_000, len] {
        let mut got = Vec::new();
        reader.seek(SeekFrom::Start(start as u64)).unwrap();
        (&mut reader).take(50_000).read_to_end(&mut got).unwrap();
        assert!(got == subject.plaintext[start..len.min(start + 50_000)], "{start}");
    }
}

#[test]
fn the_fuzz_target_gets_past_the_checksums() {
    assert!(fuzzing::parity::parity(&sample("parity/first-sector-lost.aegis")));
    assert!(!fuzzing::parity::parity(&sample("symmetric.aegis")));
    let no_whole_block = &sample("parity/intact.aegis")[..BLOCK - 1];
    assert!(!fuzzing::parity::parity(no_whole_block));
}
