//! Reading armor from a source, in whatever encoding it was saved.

use std::io::{IoSliceMut, Read};

use encoding_rs::UTF_8;

use super::parse::Parser;
use crate::error::{Error, Result};
use crate::format::Strictness;
use crate::layer::SurroundingText;
use crate::source::{self, Source};

const READ_LEN: usize = 64 << 10;
/// The most input that is kept while searching for armor. Only white space can make the search last
/// longer than this.
const MAX_KEPT: usize = 256 << 10;

pub(crate) struct ArmorDecoder {
    text_decoder: encoding_rs::Decoder,
    parser: Parser,
    /// How much of the parser's output has been handed on.
    taken: usize,
    /// The result at the end of the input. The result is returned only after all earlier output has
    /// been read.
    ended: Option<Result<()>>,
}

impl ArmorDecoder {
    /// Reads until the armor begins, or fails with `Foreign`. `start` holds the bytes that were
    /// already read. This function appends the bytes that it reads, so that another layer can still
    /// be tried.
    pub(crate) fn find(
        stored: &mut dyn Source,
        start: &mut Vec<u8>,
        strictness: Strictness,
    ) -> Result<Self> {
        let mut parser = Parser::default();
        parser.is_lenient = strictness != Strictness::Strict;
        let mut decoder = Self { text_decoder: UTF_8.new_decoder(), parser, taken: 0, ended: None };
        decoder.parse(start);
        while !decoder.parser.has_begun() {
            if let Some(ending) = decoder.ended.take() {
                ending?;
            }
            let more = decoder.read_more(stored)?;
            start.extend(more.iter().take(MAX_KEPT.saturating_sub(start.len())));
        }
        Ok(decoder)
    }

    fn read_more(&mut self, stored: &mut dyn Source) -> Result<Vec<u8>> {
        let mut more = vec![0; READ_LEN];
        let len = source::fill(stored, &mut [IoSliceMut::new(&mut more)], 1)?;
        more.truncate(len);
        self.parse(&more);
        Ok(more)
    }

    /// An empty `bytes` signals the end of the input.
    fn parse(&mut self, bytes: &[u8]) {
        let room = self.text_decoder.max_utf8_buffer_length(bytes.len()).expect("reads are short");
        let mut text = String::with_capacity(room);
        let _ = self.text_decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        self.ended = match self.parser.parse(&text) {
            Ok(()) => bytes.is_empty().then(|| self.parser.finish()),
            damage => Some(damage),
        };
    }

    /// Unless the parser is lenient, this function returns 0 only after the END line and the end of
    /// the input.
    pub(crate) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        while self.taken == self.parser.output.len() {
            match self.ended.clone() {
                // The frames' tags will tell whether all of them came before the damage.
                Some(Err(damage)) if self.parser.is_lenient => {
                    self.parser.tolerated_damage.get_or_insert(damage);
                    return Ok(0);
                }
                Some(ended) => return ended.map(|()| 0),
                None => {}
            }
            self.parser.output.clear();
            self.taken = 0;
            self.read_more(stored)?;
        }
        let len =
            (&self.parser.output[self.taken..]).read_vectored(buffers).map_err(Error::read)?;
        self.taken += len;
        Ok(len)
    }

    pub(crate) fn tolerated_damage(&self) -> Option<Error> {
        self.parser.tolerated_damage.clone()
    }

    pub(crate) fn surroundings(&self) -> &SurroundingText {
        &self.parser.surroundings
    }
}
