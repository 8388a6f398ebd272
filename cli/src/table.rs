//! Text in aligned columns.

use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;
pub use wavesched::printable;

/// The side of its column that a cell keeps to.
#[derive(Clone, Copy)]
pub enum Align {
    /// For words.
    Left,
    /// For numbers.
    Right,
}

/// A table whose first row holds the headings. Each row is displayed with its line end.
pub struct Table {
    aligns: Vec<Align>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these columns.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (headings, aligns): (Vec<_>, _) = columns.into_iter().unzip();
        let mut table = Self { aligns, rows: Vec::new() };
        table.row(headings);
        table
    }

    /// Adds a row. It may have fewer cells than there are columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let cells = cells.into_iter().map(|cell| printable(&cell.to_string()).into_owned());
        self.rows.push(cells.collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max()
        };
        let widths: Vec<usize> = (0..self.aligns.len()).map(|at| widest(at).unwrap_or(0)).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), align) in row.iter().zip(&widths).zip(&self.aligns) {
                let padding = " ".repeat(width - cell.width());
                line.extend(match align {
                    Align::Left => [cell, &padding, "  "],
                    Align::Right => [&padding, cell.as_str(), "  "],
                });
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// The start of an instruction or a long name, without the operands that most instructions end with.
pub fn brief(text: &str) -> String {
    const CHARACTERS: usize = 100;
    let ends = ["\n", "\r", " :: ", ", implicit $mode", ", implicit $exec", ", debug-location"];
    let text = &text[..ends.iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len())];
    match text.char_indices().nth(CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
