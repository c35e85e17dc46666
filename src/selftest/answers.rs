//! Reading the table of known answers.

#[derive(Clone, Copy)]
pub(crate) struct Answers<'a>(pub &'a str);

impl Answers<'_> {
    pub(crate) const BUILT_IN: Self = Answers(include_str!("answers.txt"));

    /// The fields of each row with this kind and algorithm. `None` if one is malformed.
    pub(crate) fn rows<const N: usize>(
        self,
        kind: &str,
        algorithm: &str,
    ) -> Option<Vec<[Vec<u8>; N]>> {
        let start = format!("{kind} {algorithm} ");
        let parse =
            |row: &str| row.split(' ').map(unhex).collect::<Option<Vec<_>>>()?.try_into().ok();
        self.0.lines().filter_map(|line| line.strip_prefix(&start)).map(parse).collect()
    }

    /// Whether `holds` is true of every matching row. Returns false if there is no such row, so
    /// that a check cannot pass by doing nothing.
    pub(super) fn all<const N: usize>(
        self,
        kind: &str,
        algorithm: &str,
        holds: impl Fn(&[Vec<u8>; N]) -> bool,
    ) -> bool {
        self.rows(kind, algorithm).is_some_and(|rows| !rows.is_empty() && rows.iter().all(holds))
    }
}

pub(crate) fn unhex(field: &str) -> Option<Vec<u8>> {
    base16ct::lower::decode_vec(if field == "-" { "" } else { field }).ok()
}
