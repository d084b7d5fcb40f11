//! Users' text: reading it, suggesting corrections, and showing it safely.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a text file of at most `limit` bytes: UTF-8, or UTF-16 with a byte order mark.
pub fn read_file(path: &Path, limit: u64) -> io::Result<String> {
    read(File::open(path)?, limit)
}

/// Like [`read_file`], for a file that is open.
pub fn read(file: impl Read, limit: u64) -> io::Result<String> {
    match decode(&read_bytes(file, limit)?) {
        (text, false) => Ok(text),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

/// Like [`read_file`], for formats whose comments may be in any encoding. Bytes that are no UTF-8
/// become U+FFFD.
pub fn read_file_lossy(path: &Path, limit: u64) -> io::Result<String> {
    Ok(decode(&read_bytes(File::open(path)?, limit)?).0)
}

/// The text, and whether any bytes were replaced.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (text.into_owned(), has_errors)
}

fn read_bytes(file: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let limit = crate::units::Bytes(limit);
        return Err(io::Error::other(format!("it is larger than the limit of {limit}")));
    }
    Ok(bytes)
}

/// "did you mean `x`?" where one of `known` is close to `typed`, else the whole list.
pub fn suggest<S: AsRef<str>>(typed: &str, known: &[S]) -> String {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&typed, name.as_ref()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score >= 0.75 => format!("did you mean `{}`?", name.as_ref()),
        _ => {
            let mut seen = HashSet::new();
            let distinct = known.iter().map(AsRef::as_ref).filter(|name| seen.insert(*name));
            format!("use one of: {}", abridge(&Vec::from_iter(distinct), 40))
        }
    }
}

/// The first `most` items and a count of the rest.
pub fn abridge<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let shown = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "1 node", "1,024 nodes".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// "1,234,567".
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Escapes control characters, so that a name can't move a terminal's cursor or forge a line.
pub fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// At most `most` characters, without the middle: texts tend to differ at either end.
pub fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<_> = printable(name).chars().collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    let (start, end) = (&letters[..most / 2], &letters[letters.len() - (most - 1) / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_lists_each_name_once_and_in_order() {
        assert_eq!(suggest("second", &["nvme", "main", "nvme", "main"]), "use one of: nvme, main");
    }
}
