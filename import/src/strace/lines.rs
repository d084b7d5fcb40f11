//! Reads a trace line by line in bounded memory, however long a line is.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

/// Room for a rename's four paths with every byte escaped.
const MAX_LINE_BYTES: usize = 128 << 10;
/// The end of an overlong line is kept, because it holds the last arguments and the result.
const TAIL_BYTES: usize = 1 << 10;

pub struct Lines<R> {
    input: R,
    line: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: Vec::new() }
    }

    pub fn next(&mut self) -> io::Result<Option<Cow<'_, str>>> {
        self.line.clear();
        self.append_line()?;
        // On standard error, strace announces a new process in the middle of a call's line.
        while let Some(cut) = self.attach_message_start() {
            self.line.truncate(cut);
            self.append_line()?;
        }
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        Ok((!self.line.is_empty()).then(|| String::from_utf8_lossy(line.trim_ascii())))
    }

    fn attach_message_start(&self) -> Option<usize> {
        let before = self.line.trim_ascii_end().strip_suffix(b" attached")?;
        let pid = before.iter().rposition(|byte| !byte.is_ascii_digit())?;
        let call = before[..=pid].strip_suffix(b"strace: Process ")?;
        call.contains(&b'(').then_some(call.len())
    }

    /// Drops the string arguments of an overlong line. They are only data, printed by a large `-s`.
    fn append_line(&mut self) -> io::Result<()> {
        let mut head = None;
        loop {
            let mut limited = self.input.by_ref().take(MAX_LINE_BYTES as u64);
            let ended = limited.read_until(b'\n', &mut self.line)? == 0;
            if self.line.len() > MAX_LINE_BYTES {
                let first_quote =
                    || self.line[..MAX_LINE_BYTES / 2].iter().position(|byte| *byte == b'"');
                let head = *head.get_or_insert_with(|| first_quote().map_or(0, |at| at + 1));
                self.line.drain(head..self.line.len() - TAIL_BYTES);
            }
            if ended || self.line.ends_with(b"\n") {
                break;
            }
        }
        if let Some(head) = head {
            let last_quote = self.line[head..].iter().rposition(|byte| *byte == b'"');
            self.line.drain(head..head + last_quote.unwrap_or(0));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        let mut lines = Lines::new(text.as_bytes());
        std::iter::from_fn(|| lines.next().unwrap().map(Cow::into_owned)).collect()
    }

    #[test]
    fn a_long_line_keeps_its_numbers() {
        for length in [MAX_LINE_BYTES - 10, MAX_LINE_BYTES, 5 * MAX_LINE_BYTES + 1] {
            let text = format!("read(3, \"{}\"..., 9) = 9\r\nnext", "\\\"".repeat(length));
            assert_eq!(lines(&text), ["read(3, \"\"..., 9) = 9", "next"]);
        }
    }

    #[test]
    fn an_endless_line_takes_bounded_memory() {
        let mut lines = Lines::new(io::BufReader::new(io::repeat(b'x').take(20 << 20)));
        assert!(lines.next().unwrap().is_some());
        assert!(lines.line.capacity() <= 4 * MAX_LINE_BYTES);
    }

    #[test]
    fn a_call_is_joined_around_an_attach_message() {
        let text = "vfork(strace: Process 7 attached\n) = 7\nstrace: Process 8 attached\n";
        assert_eq!(lines(text), ["vfork() = 7", "strace: Process 8 attached"]);
    }
}
