//! Reads the token from a file or the environment. It is never an argument, since other users can
//! see those.

use std::path::Path;

use anyhow::{Context, anyhow};
use stallbench_common::text::read_file;
use stallbench_common::token::{TOKEN_VARIABLE, Token};

pub fn read(file: Option<&Path>) -> anyhow::Result<Token> {
    let (text, source) = match file {
        Some(file) => (
            read_file(file, 4096).with_context(|| format!("can't read the token file {file:?}"))?,
            format!("{file:?}"),
        ),
        None => {
            let missing = format!(
                "no token: set {TOKEN_VARIABLE} or pass --token-file; `stallbench token` makes one"
            );
            (std::env::var(TOKEN_VARIABLE).map_err(|_| anyhow!(missing))?, TOKEN_VARIABLE.into())
        }
    };
    text.parse().map_err(|cause| anyhow!("{source}: {cause}"))
}
