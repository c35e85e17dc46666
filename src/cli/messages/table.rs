//! Tables for people to read.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// Lays out `rows` under `columns`, and leaves out the columns that are empty in every row. A script
/// may count the lines, so the titles are shown only if `has_titles`.
pub(crate) fn table<const N: usize>(
    columns: [(&str, Align); N],
    rows: &[[String; N]],
    has_titles: bool,
) -> String {
    let titles = columns.map(|(title, _)| String::from(title));
    let lines: Vec<&[String; N]> =
        Some(&titles).filter(|_| has_titles && !rows.is_empty()).into_iter().chain(rows).collect();
    let mut shown = Vec::new();
    for column in (0..N).filter(|column| rows.iter().any(|row| !row[*column].is_empty())) {
        shown.push((
            column,
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0),
        ));
    }
    let mut text = String::new();
    for line in lines {
        let last_filled = line.iter().rposition(|cell| !cell.is_empty());
        let mut cells = Vec::new();
        for &(column, width) in shown.iter().filter(|(column, _)| Some(*column) <= last_filled) {
            let is_last = Some(column) == last_filled || shown.last() == Some(&(column, width));
            cells.push(match columns[column].1 {
                Align::Right => format!("{:>width$}", line[column]),
                Align::Left if is_last => line[column].clone(),
                Align::Left => format!("{:<width$}", line[column]),
            });
        }
        text += &(cells.join("  ") + "\n");
    }
    text
}
