//! Tables of plain text, which the HTML and Markdown reports each escape in their own way.

use askama::Template;
use stallbench_common::text::printable;

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    pub head: Vec<String>,
    /// The columns that hold numbers.
    pub numeric: std::ops::Range<usize>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Default)]
pub struct Cell {
    pub text: String,
    /// Shown in small print, or in brackets.
    pub note: String,
    pub class: &'static str,
}

impl Cell {
    pub fn with_note(self, note: impl AsRef<str>) -> Self {
        Self { note: printable(note.as_ref()), ..self }
    }

    pub fn with_class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }
}

pub fn cell(text: impl AsRef<str>) -> Cell {
    Cell { text: printable(text.as_ref()), ..Cell::default() }
}

impl Table {
    pub fn new(head: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self {
            head: head.iter().map(|name| printable(name)).collect(),
            numeric: 0..0,
            rows: rows.into_iter().collect(),
        }
    }

    pub fn with_numeric_columns(self, numeric: std::ops::Range<usize>) -> Self {
        Self { numeric, ..self }
    }
}
