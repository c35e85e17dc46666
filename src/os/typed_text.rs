//! Text that is typed or pasted, in memory that is wiped.

use zeroize::Zeroizing;

#[derive(Default)]
pub(super) struct TypedText(pub Zeroizing<Vec<u8>>);

impl TypedText {
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        let needed = self.0.len() + bytes.len();
        if needed > self.0.capacity() {
            // When a vector reallocates, it does not wipe its old buffer. So the text is moved by
            // hand.
            let mut larger = Zeroizing::new(Vec::with_capacity(2 * needed + 256));
            larger.extend_from_slice(&self.0);
            self.0 = larger;
        }
        self.0.extend_from_slice(bytes);
    }

    /// Whether `marker` ends among the last `new_len` bytes.
    pub(super) fn has_new_marker(&self, marker: &[u8], new_len: usize) -> bool {
        let start = self.0.len().saturating_sub(new_len + marker.len());
        memchr::memmem::find(&self.0[start..], marker).is_some()
    }
}
