//! An item's extended attributes.

/// An entry with more attributes than this is damage.
pub(crate) const MAX_ATTRIBUTES: usize = 65_536;

/// Names and values in one allocation, each after its length. They then take no more memory than
/// they do in a snapshot's line, however short they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Attributes(Box<[u8]>);

impl Attributes {
    pub(super) fn new(pairs: &[(Vec<u8>, Vec<u8>)]) -> Self {
        let mut packed = Vec::new();
        for (name, value) in pairs {
            for bytes in [name, value] {
                packed.extend((bytes.len() as u32).to_ne_bytes());
                packed.extend(bytes);
            }
        }
        Self(packed.into())
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Some((take_field(&mut rest)?, take_field(&mut rest)?)))
    }
}

fn take_field<'a>(packed: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = packed.split_first_chunk()?;
    *packed = rest;
    packed.split_off(..u32::from_ne_bytes(*len) as usize)
}
