//! Keeps plaintext that is not text, escape sequences included, off a terminal.

#[derive(Default)]
pub(super) struct TextGuard {
    /// The start of a character that the next bytes must finish.
    unfinished: Vec<u8>,
    pub has_refused: bool,
}

impl TextGuard {
    pub(super) fn admits(&mut self, mut bytes: &[u8]) -> bool {
        while !self.unfinished.is_empty()
            && let [next, rest @ ..] = bytes
        {
            let character = [&self.unfinished[..], &[*next]].concat();
            if !self.admits_from_boundary(&character) {
                return false;
            }
            bytes = rest;
        }
        bytes.is_empty() || self.admits_from_boundary(bytes)
    }

    fn admits_from_boundary(&mut self, bytes: &[u8]) -> bool {
        let valid_len = match str::from_utf8(bytes) {
            Ok(_) => bytes.len(),
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            Err(_) => return false,
        };
        let (valid, unfinished) = bytes.split_at(valid_len);
        self.unfinished = unfinished.to_vec();
        let is_text = |c: char| !c.is_control() || matches!(c, '\t' | '\n' | '\x0c' | '\r');
        String::from_utf8_lossy(valid).chars().all(is_text)
    }
}
