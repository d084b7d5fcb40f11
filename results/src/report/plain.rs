//! Tables and paragraphs for a terminal.

use stallbench_common::text::printable;

use super::table::{Cell, Table};

/// Pads cells so that their columns line up.
pub fn columns(rows: &[impl AsRef<[String]>]) -> Vec<String> {
    let mut widths = Vec::new();
    for row in rows.iter().map(AsRef::as_ref) {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |row: &[String]| {
        row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row.as_ref()).trim_end().into()).collect()
}

pub(super) fn table(table: &Table) -> Vec<String> {
    let content = |cell: &Cell| format!("{} {}", cell.text, cell.note).trim_end().to_owned();
    let head = table.head.iter().map(|name| name.to_lowercase()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(content).collect());
    let rows: Vec<Vec<_>> = [head].into_iter().chain(rows).collect();
    if rows.len() > 1 { columns(&rows) } else { Vec::new() }
}

/// Joins the paragraphs that aren't empty, with a blank line between them.
pub(super) fn paragraphs(paragraphs: &[Vec<String>]) -> String {
    let join = |lines: &Vec<String>| lines.iter().map(|line| printable(line) + "\n").collect();
    let filled: Vec<String> = paragraphs.iter().filter(|p| !p.is_empty()).map(join).collect();
    filled.join("\n")
}
