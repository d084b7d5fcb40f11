//! Suggests a remedy for a remote agent that didn't start, based on its error output.

pub const SEE_LOG: &str = "RUST_LOG=debug shows its full output";
const INSTALL: &str =
    "install a stallbench binary that runs on that node, and name it with --remote-binary";

/// Pairs of a phrase in the error and its remedy. The first match wins.
const REMEDIES: [(&str, &str); 14] = [
    (
        "can't reach the coordinator",
        "give an address that the node can reach with --advertise, or an open port with --listen \
         :PORT",
    ),
    ("refused this agent", "name a matching binary with --remote-binary, or leave that out"),
    ("Host key verification failed", "check its key and add it to ~/.ssh/known_hosts"),
    (
        "Permission denied (",
        "ssh must log in without asking: load a key with ssh-add, or set USER@",
    ),
    ("Could not resolve hostname", "check the name's spelling, or list its address"),
    ("connect to host", "check that it is up and runs sshd, or take it off the list"),
    ("banner exchange", "check that its sshd answers, or lower --ssh-fanout"),
    ("kex_exchange_identification", "lower --ssh-fanout, since sshd limits logins under way"),
    ("GLIBC_", INSTALL),
    ("Exec format error", INSTALL),
    ("No space left", INSTALL),
    ("not found", INSTALL),
    ("No such file", INSTALL),
    ("Permission denied", INSTALL),
];

/// Appends the remedy that fits the message, or else `otherwise`.
pub fn with_remedy(message: String, otherwise: &str) -> String {
    let known = REMEDIES.iter().find(|(phrase, _)| message.contains(phrase));
    format!("{message}; {}", known.map_or(otherwise, |(_, remedy)| remedy))
}
