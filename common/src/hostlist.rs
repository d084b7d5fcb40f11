//! Host lists with Slurm's ranges: `n[01-04,07],login gpu[1-2]-ib`.

/// The most nodes in a run.
pub const MAX_NODES: usize = 100_000;
pub const MAX_NAME_LENGTH: usize = 255;

/// Splits at commas and white space, and expands ranges. Order and duplicates are kept.
/// Brackets that hold a colon are an IPv6 address and stay as they are.
pub fn expand(list: &str) -> Result<Vec<String>, String> {
    let mut hosts = Vec::new();
    for entry in entries(list) {
        let room = MAX_NODES - hosts.len();
        hosts.extend(expand_entry(entry, room).map_err(|cause| format!("`{entry:.80}`: {cause}"))?);
    }
    Ok(hosts)
}

pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut bracketed = false;
    let separates = move |c: char| {
        bracketed = (bracketed || c == '[') && c != ']';
        !bracketed && (c == ',' || c.is_whitespace())
    };
    list.split(separates).filter(|entry| !entry.is_empty())
}

fn too_many() -> String {
    format!("the list is above the limit of {MAX_NODES} hosts")
}

pub fn expand_entry(entry: &str, room: usize) -> Result<Vec<String>, String> {
    let mut names = vec![String::new()];
    let mut rest = entry;
    while !rest.is_empty() {
        let (choices, tail) = match rest.strip_prefix('[').map(|inner| inner.split_once(']')) {
            Some(None) => return Err("a `[` is never closed".into()),
            Some(Some((inner, tail))) if inner.contains(':') => (vec![format!("[{inner}]")], tail),
            Some(Some((inner, tail))) => (numbers(inner)?, tail),
            None => match rest.split_at(rest.find('[').unwrap_or(rest.len())) {
                (text, _) if text.contains(']') => return Err("a `]` has no `[`".into()),
                (text, tail) => (vec![text.to_owned()], tail),
            },
        };
        if names.len() * choices.len() > room {
            return Err(too_many());
        }
        if names[0].len() + choices[0].len() > MAX_NAME_LENGTH {
            return Err(format!("a name is longer than {MAX_NAME_LENGTH} bytes"));
        }
        let extend =
            |name: &String| choices.iter().map(|end| format!("{name}{end}")).collect::<Vec<_>>();
        names = names.iter().flat_map(extend).collect();
        rest = tail;
    }
    Ok(names)
}

fn numbers(ranges: &str) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let parse = |text: &str| match text.trim().parse::<u32>() {
            Ok(number) if text.len() <= 16 && !text.contains('+') => Ok(number),
            _ => Err(format!("`{range:.40}` is not a number or a range such as 01-16")),
        };
        let (low, high, width) = (parse(first)?, parse(last)?, first.trim().len());
        if low > high {
            return Err(format!("the range {range} runs backwards"));
        }
        if numbers.len() + (high - low) as usize >= MAX_NODES {
            return Err(too_many());
        }
        numbers.extend((low..=high).map(|number| format!("{number:0width$}")));
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        let hosts = expand("n[08-10,3] r[1-2]g[0-1]-ib,,me@[fe80::1]").unwrap();
        assert_eq!(hosts.join(" "), "n08 n09 n10 n3 r1g0-ib r1g1-ib r2g0-ib r2g1-ib me@[fe80::1]");
    }

    #[test]
    fn faults_are_named() {
        for (list, cause) in [
            ("n[3-1]", "backwards"),
            ("n[1-2", "never closed"),
            ("n1]", "has no"),
            ("n[]", "not a number"),
            ("n[0-4000000000]", "limit"),
            ("a[1-999]b[1-999]", "limit"),
        ] {
            assert!(expand(list).unwrap_err().contains(cause), "{list}");
        }
    }

    proptest! {
        #[test]
        fn an_expanded_list_expands_to_itself(list in r"[an0-9\[\], -]{0,14}") {
            if let Ok(hosts) = expand(&list) {
                prop_assert_eq!(expand(&hosts.join(",")), Ok(hosts));
            }
        }
    }
}
