//! Parses strace's lines, calls and arguments.

use std::borrow::Cow;

/// Linux has no larger process id, so a larger number is a time.
const MAX_PID: u64 = 1 << 22;
/// A smaller timestamp is relative to the previous line (`-r`), not to 1970 (`-ttt`).
const EARLIEST_DATE: f64 = 1e8;

/// A line's time, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timestamp {
    Date(f64),
    TimeOfDay(f64),
    SinceLast(f64),
}

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub pid: Option<u32>,
    pub timestamp: Option<Timestamp>,
    pub body: Body<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Body<'a> {
    Complete(&'a str),
    /// The start of a call, which a later line resumes.
    Unfinished(&'a str),
    Resumed {
        name: &'a str,
        rest: &'a str,
    },
    Exited,
    /// The thread with this id called exec, and continues under the line's process id.
    Superseded(u32),
    /// A signal, a stack frame, a dump of data, or a message of strace's.
    Ignored,
}

#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<&'a str>,
    /// The return value as printed, with any path that `-y` adds.
    pub returned: &'a str,
    /// The call's duration, which `-T` adds.
    pub seconds: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub struct Descriptor<'a> {
    /// None for `AT_FDCWD`.
    pub number: Option<u32>,
    /// What `-y` adds: a path, or something like `pipe:[7]`.
    pub annotation: Option<Cow<'a, str>>,
}

/// Parses the digits that `text` starts with.
pub fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text[..text.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
}

/// The number after `key`, such as `st_size=`.
pub fn field(text: &str, key: &str) -> Option<u64> {
    number(text.split_once(key)?.1)
}

fn decimal(text: &str) -> Option<f64> {
    let plain = text.len() < 24 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    text.parse().ok().filter(|seconds| plain && *seconds < 1e11)
}

fn timestamp(word: &str) -> Option<Timestamp> {
    let Some((hours, rest)) = word.split_once(':') else {
        let seconds = decimal(word)?;
        let kind = if seconds < EARLIEST_DATE { Timestamp::SinceLast } else { Timestamp::Date };
        return Some(kind(seconds));
    };
    let (minutes, seconds) = rest.split_once(':')?;
    Some(Timestamp::TimeOfDay(
        decimal(hours)? * 3600.0 + decimal(minutes)? * 60.0 + decimal(seconds)?,
    ))
}

/// Strips a leading `[pid 7]` or `7`. With `-Y`, the number is followed by `<name>`.
fn split_pid(text: &str) -> Option<(u32, &str)> {
    let text = text.strip_prefix("[pid ").unwrap_or(text).trim_ascii_start();
    let pid = number(text).filter(|pid| (1..=MAX_PID).contains(pid))?;
    let mut rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.starts_with('<') {
        rest = rest.split_once('>')?.1;
    }
    Some((pid as u32, rest.strip_prefix([']', ' ', '\t'])?.trim_ascii_start()))
}

/// The name of the call that `text` starts.
pub fn call_name(text: &str) -> Option<&str> {
    let length = text.bytes().take_while(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_')).count();
    (length > 0 && text[length..].starts_with('(')).then(|| &text[..length])
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        // On standard error, the job's own output may precede strace's on the same line.
        Self::parse_from_start(text)
            .or_else(|| Self::parse_from_start(&text[text.find("[pid ")?..]))
    }

    fn parse_from_start(text: &'a str) -> Option<Self> {
        let (pid, mut rest) = split_pid(text).map_or((None, text), |(pid, rest)| (Some(pid), rest));
        let timed =
            rest.split_once([' ', '\t']).and_then(|(word, rest)| Some((timestamp(word)?, rest)));
        rest = timed.map_or(rest, |(_, rest)| rest.trim_ascii_start());
        // Skips the relative time (`-r` with `-t`), the call number (`-n`) and the address (`-i`).
        for (open, close) in [("(+", ") "), ("[", "] "), ("[", "] ")] {
            if let Some((_, after)) = rest.strip_prefix(open).and_then(|r| r.split_once(close)) {
                rest = after;
            }
        }
        Some(Self {
            pid,
            timestamp: timed.map(|(timestamp, _)| timestamp),
            body: Body::parse(rest)?,
        })
    }
}

impl<'a> Body<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if call_name(text).is_some() {
            return Some(match text.strip_suffix(" <unfinished ...>") {
                Some(start) => Body::Unfinished(start),
                // The call never returns: strace detached, or another thread called exec.
                None if text.ends_with(" ...>") => Body::Ignored,
                None => Body::Complete(text),
            });
        }
        if let Some(resumed) = text.strip_prefix("<... ") {
            let (name, rest) = resumed.split_once(" resumed>")?;
            return Some(Body::Resumed { name, rest });
        }
        if let Some(thread) = text.strip_prefix("+++ superseded by execve in pid ") {
            return number(thread).map(Body::Superseded);
        }
        if text.starts_with("+++ ") {
            return Some(Body::Exited);
        }
        let remarks = ["--- ", "> ", "| ", "* ", "#", "strace: ", "[ Process ", "???"];
        (text.is_empty() || remarks.iter().any(|start| text.starts_with(start)))
            .then_some(Body::Ignored)
    }
}

/// The index of the first unescaped `end` at or after `at`.
fn closing(bytes: &[u8], mut at: usize, end: u8) -> Option<usize> {
    while *bytes.get(at)? != end {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

impl<'a> Call<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (name, bytes) = (call_name(text)?, text.as_bytes());
        let (mut args, mut depth) = (Vec::with_capacity(6), 0u32);
        let (mut start, mut at) = (name.len() + 1, name.len() + 1);
        loop {
            match *bytes.get(at)? {
                b'"' => at = closing(bytes, at + 1, b'"')?,
                b'<' if bytes.get(at + 1) == Some(&b'/') => at = closing(bytes, at, b'>')?,
                b'(' | b'[' | b'{' => depth += 1,
                end @ (b',' | b')') if depth == 0 => {
                    args.push(text[start..at].trim_ascii());
                    start = at + 1;
                    if end == b')' {
                        break;
                    }
                }
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        let returned = text[start..].trim_ascii_start().strip_prefix("= ")?;
        let timed = returned.strip_suffix('>').and_then(|rest| rest.rsplit_once(" <"));
        Some(match timed.and_then(|(returned, time)| Some((returned, decimal(time)?))) {
            Some((returned, seconds)) => Self { name, args, returned, seconds: Some(seconds) },
            None => Self { name, args, returned, seconds: None },
        })
    }

    /// Empty if the call has no such argument.
    pub fn arg(&self, index: usize) -> &'a str {
        self.args.get(index).unwrap_or(&"")
    }
}

impl<'a> Descriptor<'a> {
    pub fn parse(text: &'a str) -> Self {
        let annotation = text.split_once('<').and_then(|(_, rest)| rest.split(['<', '>']).next());
        let annotation =
            annotation.map(|path| unescape(path.strip_suffix(" (deleted)").unwrap_or(path)));
        Self { number: number(text), annotation }
    }
}

/// The text of a quoted argument, unless strace cut it short.
pub fn string(arg: &str) -> Option<Cow<'_, str>> {
    Some(unescape(arg.strip_prefix('"')?.strip_suffix('"')?))
}

/// Names that aren't UTF-8 stay escaped, so that they stay distinct.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut plain, mut rest) = (Vec::new(), text.as_bytes());
    let digits = |bytes: &[u8], max: usize, radix: u32| {
        let digits = bytes.iter().take(max).map_while(|byte| char::from(*byte).to_digit(radix));
        digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
    };
    while let Some((first, after)) = rest.split_first() {
        let (byte, length) = match (first, after.first()) {
            (b'\\', Some(b'0'..=b'7')) => digits(after, 3, 8),
            (b'\\', Some(b'x')) => {
                let (byte, length) = digits(&after[1..], 2, 16);
                (byte, length + 1)
            }
            (b'\\', Some(letter)) => {
                let control = b"tnvfr".iter().position(|known| known == letter);
                (control.map_or((*letter).into(), |index| 9 + index as u32), 1)
            }
            _ => ((*first).into(), 0),
        };
        plain.push(byte as u8);
        rest = &after[length..];
    }
    String::from_utf8(plain).unwrap_or_else(|bad| bad.as_bytes().escape_ascii().to_string()).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_prefix_is_understood() {
        for (prefix, pid, timestamp) in [
            ("", None, None),
            ("71    ", Some(71), None),
            ("[pid    71] ", Some(71), None),
            ("50%|##  | [pid 71<my job>] ", Some(71), None),
            ("71<python3> 01:02:03 ", Some(71), Some(Timestamp::TimeOfDay(3723.0))),
            ("01:02:03.5 (+     0.25) ", None, Some(Timestamp::TimeOfDay(3723.5))),
            ("1700000000 ", None, Some(Timestamp::Date(1.7e9))),
            ("71 1700000000.5 [   3] [00007f00] ", Some(71), Some(Timestamp::Date(1.7e9 + 0.5))),
            ("2.500000 ", None, Some(Timestamp::SinceLast(2.5))),
            ("[pid 71]      0.250000 ", Some(71), Some(Timestamp::SinceLast(0.25))),
        ] {
            let body = Body::Complete("close(3) = 0");
            assert_eq!(
                Line::parse(&format!("{prefix}close(3) = 0")),
                Some(Line { pid, timestamp, body })
            );
        }
    }

    #[test]
    fn sockets_and_structures_are_single_arguments() {
        let text = r#"writev(3<UNIX:[1->2,"/a)"]>, [{iov_base="a,"..., iov_len=9}], 1) = 9 <0.5>"#;
        let call = Call::parse(text).unwrap();
        assert_eq!((call.args.len(), call.returned, call.seconds), (3, "9", Some(0.5)));
    }

    /// As strace quotes: in hexadecimal with `-xx`, else with C's escapes and octal.
    fn escaped(text: &str, hexadecimal: bool) -> String {
        let escape = |byte: u8| match byte {
            _ if hexadecimal => format!("\\x{byte:02x}"),
            b'"' | b'\\' | b'\n' | b'\t' | b'\r' => byte.escape_ascii().to_string(),
            b' '..=b'~' if !b"<>".contains(&byte) => char::from(byte).into(),
            _ => format!("\\{byte:03o}"),
        };
        text.bytes().map(escape).collect()
    }

    proptest! {
        #[test]
        fn any_name_survives(name in r#"/([ ,"<>()=\[\\0-9\n]|.){0,24}"#, hexadecimal: bool) {
            let quoted = escaped(&name, hexadecimal);
            let text = format!("openat(7<{quoted}>, \"{quoted}\", O_RDONLY) = 3<{quoted}> <0.25>");
            let call = Call::parse(&text).unwrap();
            prop_assert_eq!((call.args.len(), call.seconds), (3, Some(0.25)));
            prop_assert_eq!(string(call.arg(1)).unwrap(), name.as_str());
            for (text, number) in [(call.arg(0), 7), (call.returned, 3)] {
                let expected = Descriptor { number: Some(number), annotation: Some((&name).into()) };
                prop_assert_eq!(Descriptor::parse(text), expected);
            }
        }
    }
}
