//! Parses host lists and MPI-style host files.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use stallbench_common::hostlist::{self, MAX_NODES};
use stallbench_common::text;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_ERRORS: usize = 10;
/// MPI's keys for process counts. They are accepted and ignored: each host gets one agent.
const SLOT_KEYS: [&str; 4] = ["slots", "max_slots", "max-slots", "count"];
/// In `host:N`, a larger N is more likely a port than a count.
const MAX_SLOTS: u32 = 1024;

/// Neither part starts with `-` or holds anything that a shell would act on.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub user: Option<String>,
    /// Also the agent's name. An IPv6 address has no brackets.
    pub name: String,
}

impl Host {
    /// `[USER@]HOST`, as ssh expects it.
    pub fn destination(&self) -> String {
        self.user.as_ref().map_or(self.name.clone(), |user| format!("{user}@{}", self.name))
    }

    /// A normal form of the name, for detecting duplicates.
    fn identity(&self) -> String {
        match self.name.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().to_string(),
            Err(_) => self.name.trim_end_matches('.').to_ascii_lowercase(),
        }
    }
}

pub fn read_file(path: &Path) -> Result<Vec<Host>, String> {
    parse(&text::read_file(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?, true)
}

pub fn parse_list(list: &str) -> Result<Vec<Host>, String> {
    parse(list, list.trim_end().contains('\n'))
}

/// The error has a line for each faulty line of the text.
fn parse(text: &str, has_lines: bool) -> Result<Vec<Host>, String> {
    let (mut list, mut errors) = (List::default(), Vec::new());
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let content = line.split('#').next().unwrap_or_default();
        match list.add_line(content, has_lines.then_some(number)) {
            Ok(()) => {}
            Err(_) if errors.len() == MAX_ERRORS => {
                errors.push(format!("and more from line {number} on"));
                break;
            }
            Err(error) if has_lines => errors.push(format!("line {number}: {error}")),
            Err(error) => errors.push(error),
        }
    }
    match (errors.is_empty(), list.hosts.is_empty()) {
        (false, _) => Err(errors.join("\n")),
        (true, true) => Err("it names no host; list them as in gpu[01-16]".into()),
        (true, false) => Ok(list.hosts),
    }
}

#[derive(Default)]
struct List {
    hosts: Vec<Host>,
    /// Maps each host's identity to the line on which it first appeared.
    seen: HashMap<String, Option<usize>>,
}

impl List {
    fn add_line(&mut self, line: &str, number: Option<usize>) -> Result<(), String> {
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let before = self.hosts.len();
        for entry in hostlist::entries(&line) {
            match entry.split_once('=') {
                Some((key, value)) => check_setting(key, value, self.hosts.len() > before),
                None => {
                    hostlist::expand_entry(entry, MAX_NODES - self.hosts.len()).and_then(|names| {
                        names.iter().try_for_each(|name| self.add(host(name)?, number))
                    })
                }
            }
            .map_err(|cause| format!("`{entry:.80}`: {cause}"))?;
        }
        let is_address = |host: &Host| host.name.parse::<IpAddr>().is_ok();
        match &self.hosts[before..] {
            // Reading an /etc/hosts line as two hosts would put two agents on one node.
            [first, rest @ ..]
                if number.is_some()
                    && !line.contains(',')
                    && is_address(first)
                    && !rest.is_empty()
                    && !rest.iter().any(is_address) =>
            {
                Err("an address and a name, as in /etc/hosts, may be one host; keep one of them, \
                     or put a comma between two hosts"
                    .into())
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, host: Host, line: Option<usize>) -> Result<(), String> {
        match self.seen.entry(host.identity()) {
            Entry::Vacant(vacant) => vacant.insert(line),
            Entry::Occupied(first) => {
                let place = first.get().map_or(String::new(), |line| format!(" of line {line}"));
                return Err(format!(
                    "{} is a duplicate{place}; list each host once, and set ranks_per_node in the \
                     plan for more ranks",
                    host.name
                ));
            }
        };
        self.hosts.push(host);
        Ok(())
    }
}

fn check_setting(key: &str, value: &str, follows_host: bool) -> Result<(), String> {
    if !SLOT_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)) {
        Err("only slots=N and max_slots=N may follow a host; ssh's settings go in --ssh".into())
    } else if !follows_host {
        Err("no host comes before it on its line".into())
    } else {
        value.parse::<u32>().map(drop).map_err(|_| format!("write a number, as in {key}=8"))
    }
}

/// `[USER@]HOST[:SLOTS]`
fn host(entry: &str) -> Result<Host, String> {
    let (user, place) = entry.rsplit_once('@').map_or((None, entry), |(u, p)| (Some(u), p));
    if let Some(user) = user {
        check_word("user name", user, ".-_@")?;
    }
    let (name, slots) = match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, "")) => (address, None),
        Some((address, rest)) => (address, Some(rest.strip_prefix(':').unwrap_or("?"))),
        None if place.matches(':').count() > 1 => (place, None),
        None => place.split_once(':').map_or((place, None), |(name, slots)| (name, Some(slots))),
    };
    match slots.map(str::parse::<u32>) {
        None | Some(Ok(0..=MAX_SLOTS)) => check_name(name)?,
        Some(Ok(port)) => {
            return Err(format!(
                "a number after `:` is MPI's count of slots; for a port, use --ssh 'ssh -p \
                 {port}' or Port in ~/.ssh/config"
            ));
        }
        Some(Err(_)) => return Err("write HOST, USER@HOST or HOST:SLOTS".into()),
    }
    Ok(Host { user: user.map(Into::into), name: name.into() })
}

fn check_name(name: &str) -> Result<(), String> {
    if name.contains(':') {
        let (address, zone) = name.split_once('%').unwrap_or((name, "0"));
        address.parse::<Ipv6Addr>().map_err(|_| "it is not an IPv6 address")?;
        return check_word("zone", zone, ".-_");
    }
    check_word("host name", name, ".-_")?;
    // The resolver would read `8` as 0.0.0.8, and `010` as octal.
    if name.chars().all(|c| c.is_ascii_digit() || c == '.') && name.parse::<Ipv4Addr>().is_err() {
        return Err("it is neither a host name nor an IPv4 address without padding; write a \
                    count as slots=8, and a range as n[1-8]"
            .into());
    }
    Ok(())
}

fn check_word(what: &str, word: &str, punctuation: &str) -> Result<(), String> {
    match word.chars().find(|c| !c.is_ascii_alphanumeric() && !punctuation.contains(*c)) {
        Some(invalid) => Err(format!(
            "a {what} can't hold {invalid:?}; separate hosts with commas, spaces or lines"
        )),
        None if word.is_empty() => Err(format!("the {what} is missing")),
        None if word.starts_with(['-', '.']) => {
            Err(format!("a {what} can't start with `{word:.1}`"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn destinations(text: &str) -> Vec<String> {
        parse(text, true).unwrap().iter().map(Host::destination).collect()
    }

    #[test]
    fn every_way_to_write_a_host() {
        let text = "# rack 1\r\nn[08-10] slots=8 max_slots = 16\r\n\r\n me@a:4, b\tc # \
                    spare\rfd00::1 me@corp@[fd00::2]:8 fe80::1%ib0\n10.0.0.[1-2]";
        assert_eq!(
            destinations(text).join(" "),
            "n08 n09 n10 me@a b c fd00::1 me@corp@fd00::2 fe80::1%ib0 10.0.0.1 10.0.0.2"
        );
    }

    #[test]
    fn an_error_names_its_line() {
        for (line, cause) in [
            ("me@N2.", "N2. is a duplicate of line 1"),
            ("[fd00:0::1]", "duplicate of line 1"),
            ("-oProxyCommand", "can't start with `-`"),
            ("-l@a", "can't start with `-`"),
            ("a;b", "can't hold ';'"),
            ("me@", "host name is missing"),
            ("a 8", "slots=8"),
            ("10.0.0.[08-09]", "without padding"),
            ("a:2222", "ssh -p 2222"),
            ("a:b", "HOST:SLOTS"),
            ("fd00:::1", "not an IPv6 address"),
            ("slots=8", "no host"),
            ("a slots=many", "write a number"),
            ("a port=22", "only slots=N"),
            ("a[3-1]", "backwards"),
            ("a[1-99999]", "limit"),
            ("10.0.0.1 a", "/etc/hosts"),
        ] {
            let error = parse(&format!("n[1-3] fd00::1\r\n\r\n{line}\r\nz"), true).unwrap_err();
            assert!(error.starts_with("line 3: ") && error.contains(cause), "{line}: {error}");
        }
        assert!(parse("# none\n", true).unwrap_err().contains("no host"));
        assert_eq!(parse(&"a\n".repeat(500), true).unwrap_err().lines().count(), MAX_ERRORS + 1);
    }

    proptest! {
        #[test]
        fn decoration_changes_nothing_and_hides_no_duplicate(
            entries in prop::collection::btree_map(
                "[a-z][a-z0-9-]{0,5}",
                ("(:8| slots=8| SLOTS = 2 max-slots=4)?", "(,|, | |\t|\n|\r\n\r\n| # a, b\n)"),
                1..12,
            ),
            pick: prop::sample::Index,
        ) {
            let text: String =
                entries.iter().map(|(name, (slots, gap))| format!("{name}{slots}{gap}")).collect();
            let names: Vec<_> = entries.into_keys().collect();
            prop_assert_eq!(&destinations(&text), &names);

            let text = format!("{text}\nme@{}", pick.get(&names).to_uppercase());
            let error = parse(&text, true).unwrap_err();
            let place = format!("line {}: ", text.lines().count());
            prop_assert!(error.starts_with(&place) && error.contains("duplicate"), "{}", error);
        }

        #[test]
        fn what_is_accepted_is_inert_and_reads_back(text in r"([an1é$'@:%=#\[\], .-]|::|\[1-2\]){0,7}") {
            if let Ok(hosts) = parse_list(&text) {
                let written: Vec<_> = hosts.iter().map(Host::destination).collect();
                for word in &written {
                    prop_assert!(!word.starts_with('-') && !word.contains(['$', '\'', ' ', '[']));
                }
                prop_assert_eq!(parse_list(&written.join(",")), Ok(hosts));
            }
        }
    }
}
