//! The AWS variables, and the files, commands and hashes that reqsign needs to find credentials.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;

use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, Result, StaticEnv};
use ring::{digest, hmac};
use stallbench_common::text::read_file;

const MAX_FILE: u64 = 16 << 20;

#[derive(Clone)]
pub struct Environment(StaticEnv);

impl Environment {
    pub fn of_process() -> Self {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        Self::new(variables, std::env::var_os("HOME").map(Into::into))
    }

    pub fn new(
        variables: impl Iterator<Item = (String, String)>,
        home_dir: Option<PathBuf>,
    ) -> Self {
        // Trimmed, because an environment file saved on Windows leaves carriage returns.
        let trimmed = variables.map(|(name, value)| (name, value.trim().to_owned()));
        let mut envs: HashMap<String, String> = trimmed.collect();
        envs.retain(|name, value| name.starts_with("AWS_") && !value.is_empty());
        // The AWS CLI knows this name too. Ignoring it would select another identity and endpoint.
        if let Some(profile) = envs.remove("AWS_DEFAULT_PROFILE") {
            envs.entry("AWS_PROFILE".into()).or_insert(profile);
        }
        Self(StaticEnv { home_dir, envs })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.envs.get(name).map(String::as_str)
    }

    /// The first of `names` that is set. It must be fit for a header.
    pub fn word(&self, names: &[&str]) -> std::result::Result<Option<&str>, String> {
        match names.iter().find_map(|name| Some((name, self.get(name)?))) {
            Some((name, text)) if !text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(format!("{name} holds a space or a character outside ASCII; correct it"))
            }
            found => Ok(found.map(|(_, text)| text)),
        }
    }

    /// It has no way to send a request.
    pub fn context(&self) -> Context {
        let context = Context::new().with_env(self.0.clone()).with_crypto(Ring);
        context.with_file_read(Host).with_command_execute(Host)
    }
}

#[derive(Debug)]
struct Host;

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let text = read_file(path.as_ref(), MAX_FILE);
        let text = text.map_err(|error| Error::unexpected(error.to_string()))?;
        // The AWS tools take a setting's name in any case, and people paste the variables' names.
        let fold = |line: &str| match line.split_once('=') {
            Some((name, value)) if name.trim().starts_with("AWS_") => {
                format!("{}={value}", name.to_lowercase())
            }
            _ => line.into(),
        };
        Ok(Vec::from_iter(text.lines().map(fold)).join("\n").into())
    }
}

impl CommandExecute for Host {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        // An agent's standard input belongs to its launcher.
        let output = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|error| Error::unexpected(error.to_string()))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

#[derive(Debug)]
struct Ring;

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
