//! Columns that line up, whatever their colours and script.

use console::{Alignment, measure_text_width, pad_str};

use super::output::Ink;

/// A heading that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    ink: Ink,
) -> String {
    let header = headings.map(|heading| ink.dim(heading.trim_start_matches('>')));
    let rows: Vec<_> = std::iter::once(header).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or_default()
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .zip(headings)
            .map(|((cell, width), heading)| {
                pad_str(
                    cell,
                    width,
                    if heading.starts_with('>') {
                        Alignment::Right
                    } else {
                        Alignment::Left
                    },
                    None,
                )
            });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
