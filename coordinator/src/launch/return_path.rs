//! The addresses at which agents on other machines can reach the coordinator.

use std::fs::read_to_string;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

/// The coordinator listens before any agent starts, so one that can't reach it soon never will.
const AGENT_JOIN_TIMEOUT: &str = "30s";
const MAX_ADDRESSES: usize = 64;

/// `HOST[:PORT]`
#[derive(Clone, Debug, PartialEq)]
pub struct Advertised {
    /// An IPv6 address has its brackets.
    host: String,
    port: Option<u16>,
}

impl FromStr for Advertised {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write HOST or HOST:PORT, as in login1-ib, 10.0.0.1:7447 or [fd00::1]:7447";
        let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if address(text).is_none() => {
                (host, Some(port.parse().ok().filter(|port| *port != 0).ok_or(FORM)?))
            }
            _ => (text, None),
        };
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        match address(host) {
            Some(address) if address.is_unspecified() => {
                Err("that is an address to --listen on; give one that the nodes can dial")
            }
            Some(address) => Ok(Self { host: dialable(address), port }),
            None if is_name => Ok(Self { host: host.into(), port }),
            None => Err(FORM),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ReturnPath {
    pub(super) listen: SocketAddr,
    hosts: Vec<String>,
    /// The advertised port, which differs from the listening port if it is forwarded.
    port: Option<u16>,
}

impl ReturnPath {
    pub fn new(listen: Option<SocketAddr>, advertised: Option<Advertised>) -> Self {
        let table = |name| read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
        let own = own_addresses(&table("fib_trie"), &table("if_inet6"));
        let hostname = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self::choose(listen, advertised, own, hostname)
    }

    fn choose(
        listen: Option<SocketAddr>,
        advertised: Option<Advertised>,
        mut own: Vec<IpAddr>,
        hostname: String,
    ) -> Self {
        let port = advertised.as_ref().and_then(|advertised| advertised.port);
        // Linux gives an IPv6 socket the IPv4 connections too.
        let everywhere: IpAddr = match own.iter().any(IpAddr::is_ipv6) {
            true => Ipv6Addr::UNSPECIFIED.into(),
            false => Ipv4Addr::UNSPECIFIED.into(),
        };
        let listen = listen.unwrap_or((everywhere, port.unwrap_or(0)).into());
        let hosts = match advertised {
            Some(advertised) => vec![advertised.host],
            None if !listen.ip().is_unspecified() => vec![dialable(listen.ip())],
            None => {
                own.retain(|address| listen.is_ipv6() || address.is_ipv4());
                own.sort_by_key(|address| (address.is_loopback(), *address));
                own.dedup();
                own.into_iter().take(MAX_ADDRESSES).map(dialable).chain([hostname]).collect()
            }
        };
        Self { listen, hosts, port }
    }

    /// The command-line arguments of a remote agent, except for its name.
    pub(super) fn agent_arguments(&self, listening: SocketAddr) -> Vec<String> {
        let port = self.port.unwrap_or(listening.port());
        let join: Vec<_> = self.hosts.iter().map(|host| format!("{host}:{port}")).collect();
        tracing::debug!("listening on {listening}; agents will try {}", join.join(", "));
        ["agent", "--join", &join.join(","), "--attached", "--join-timeout", AGENT_JOIN_TIMEOUT]
            .map(String::from)
            .into()
    }
}

fn dialable(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

/// Parses this machine's addresses from /proc/net. Link-local IPv6 addresses are left out, because
/// they mean nothing on another machine.
fn own_addresses(fib_trie: &str, if_inet6: &str) -> Vec<IpAddr> {
    let (mut addresses, mut leaf) = (Vec::new(), None);
    for line in fib_trie.lines().map(str::trim) {
        match line.strip_prefix("|-- ") {
            Some(address) => leaf = address.parse::<IpAddr>().ok(),
            None if line == "/32 host LOCAL" => addresses.extend(leaf),
            None => {}
        }
    }
    let ipv6 = if_inet6.lines().filter_map(|line| u128::from_str_radix(line.get(..32)?, 16).ok());
    let ipv6 = ipv6.map(Ipv6Addr::from).filter(|address| !address.is_unicast_link_local());
    addresses.extend(ipv6.map(IpAddr::from));
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The listening address, and what agents dial if the port turns out to be 5000.
    fn path(listen: Option<&str>, advertised: Option<&str>) -> String {
        let own = own_addresses(
            "Main:\n |-- 10.0.0.0\n /24 link UNICAST\n |-- 10.0.0.7\n /32 host LOCAL\n |-- \
             10.0.0.255\n /32 link BROADCAST\n |-- 127.0.0.1\n /32 host LOCAL\nLocal:\n |-- \
             10.0.0.7\n /32 host LOCAL\n",
            "fe800000000000000000000000000001 02 40 20 80 eth0\nfd000000000000000000000000000007 \
             02 40 00 80 eth0\n",
        );
        let listen = listen.map(|text| text.parse().unwrap());
        let advertised = advertised.map(|text| text.parse().unwrap());
        let path = ReturnPath::choose(listen, advertised, own, "head".into());
        format!("{} {}", path.listen, path.agent_arguments((path.listen.ip(), 5000).into())[2])
    }

    #[test]
    fn agents_dial_only_what_the_coordinator_answers_on() {
        assert_eq!(
            path(None, None),
            "[::]:0 10.0.0.7:5000,[fd00::7]:5000,127.0.0.1:5000,head:5000"
        );
        assert_eq!(
            path(Some("0.0.0.0:5000"), None),
            "0.0.0.0:5000 10.0.0.7:5000,127.0.0.1:5000,head:5000"
        );
        assert_eq!(path(Some("10.0.0.7:0"), None), "10.0.0.7:0 10.0.0.7:5000");
        assert_eq!(path(None, Some("fd00::7")), "[::]:0 [fd00::7]:5000");
        assert_eq!(path(None, Some("[fd00::7]:5000")), "[::]:5000 [fd00::7]:5000");
        assert_eq!(path(Some("0.0.0.0:5000"), Some("gate:80")), "0.0.0.0:5000 gate:80");
    }

    #[test]
    fn what_cannot_be_dialled_is_not_advertised() {
        for text in ["", ":80", "a:0", "a:b", "a:70000", "a b", "a,b", "-a", "0.0.0.0", "[::]:80"] {
            assert!(text.parse::<Advertised>().is_err(), "{text}");
        }
    }
}
