//! Aligns rows of cells under column titles.

use console::{Alignment, measure_text_width, pad_str};

use super::palette::Palette;

/// The title line, then one line per row. Each ends in a newline.
pub(super) fn lines(titles: &[&str], rows: impl Iterator<Item = Vec<String>>, palette: Palette) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        [titles.iter().map(|title| palette.faint(title)).collect()].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..titles.len()).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
