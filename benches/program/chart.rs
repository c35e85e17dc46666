//! Bar charts, two abreast, as SVG.

const PANEL_WIDTH: usize = 380;
const ROW_HEIGHT: usize = 20;
const LONGEST_BAR: f64 = 230.0;

/// Each panel has a title, and seconds for each of `names`. Each has its own scale.
pub fn draw(title: &str, names: &[&str], panels: &[(&str, Vec<f64>)]) -> String {
    let panel_height = (names.len() + 2) * ROW_HEIGHT;
    let (width, height) = (2 * PANEL_WIDTH, 40 + panels.len().div_ceil(2) * panel_height);
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#222">"##
        ),
        r##"<rect width="100%" height="100%" fill="#fff"/>"##.into(),
        format!(r#"<text x="16" y="26" font-size="16">{title}; shorter is better</text>"#),
    ];
    for (index, (title, seconds)) in panels.iter().enumerate() {
        let (left, top) = (index % 2 * PANEL_WIDTH + 16, 58 + index / 2 * panel_height);
        lines.push(format!(r#"<text x="{left}" y="{top}" font-weight="bold">{title}</text>"#));
        let slowest = seconds.iter().copied().fold(0.0, f64::max);
        for (row, (name, seconds)) in names.iter().zip(seconds).enumerate() {
            let (x, y) = (left + 76, top + (row + 1) * ROW_HEIGHT);
            let len = (seconds / slowest * LONGEST_BAR).ceil() as usize;
            let colour = if *name == "aegis-enc" { "#1769c4" } else { "#aab1ba" };
            lines.extend([
                format!(r#"<text x="{left}" y="{y}">{name}</text>"#),
                format!(
                    r#"<rect x="{x}" y="{}" width="{len}" height="14" fill="{colour}"/>"#,
                    y - 12
                ),
                format!(r#"<text x="{}" y="{y}">{seconds:.2}</text>"#, x + len + 6),
            ]);
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
