//! Recognizes common slips on the command line, and says what to write instead.

use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use stallbench_import::{FileKind, refuse_other_kind};
use stallbench_results::result::ParseError;

use crate::result_source::LoadError;
use crate::tool::Tool;

/// Replaces clap's tip for an unexpected argument, if `words` show its cause.
pub fn explain_usage(mut error: clap::Error, words: &[String]) -> clap::Error {
    let own = words.split(|word| word == "--").next().unwrap_or_default();
    let is_word =
        error.get(ContextKind::InvalidArg).is_some_and(|arg| !arg.to_string().starts_with('-'));
    let tip = hosts_with_spaces(own)
        .filter(|_| is_word)
        .or_else(|| flags_without_dashes(own).filter(|_| own == words));
    if let Some(tip) = tip.filter(|_| error.kind() == ErrorKind::UnknownArgument) {
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![StyledStr::from(tip)]));
    }
    error
}

fn hosts_with_spaces(words: &[String]) -> Option<String> {
    let at = words.iter().position(|word| word == "--hosts" || word.starts_with("--hosts="))?;
    let next = words.get(at + if words[at] == "--hosts" { 2 } else { 1 })?;
    (!next.starts_with('-')).then(|| {
        "--hosts takes one list, with commas and no spaces, as in --hosts a,b or --hosts 'n[1-8]'".into()
    })
}

fn flags_without_dashes(words: &[String]) -> Option<String> {
    let [command, tool, ..] = words else { return None };
    (["run", "import"].contains(&command.as_str()) && Tool::named(tool).is_some()).then(|| {
        format!("{tool}'s own flags go after `--`, as in `stallbench {command} {tool} -- FLAGS`")
    })
}

/// If a file could not be opened as a result, says which command it is for.
pub fn explain_failure(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(LoadError::Parse(path, ParseError::Malformed(_)) | LoadError::Read(path, _)) => {
            refuse_other_kind(path, &[FileKind::Result]).map_or_else(Into::into, |()| error)
        }
        _ => error,
    }
}
