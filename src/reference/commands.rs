//! The page of commands, from clap's definitions.

use clap::builder::{PossibleValue, StyledStr};
use clap::{Arg, Command};

use super::markdown::{Markdown, code, code_list};
use crate::exit;

pub fn write(page: &mut Markdown, program: Command) {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let commands = runnable(&program);

    page.heading(1, "Commands");
    page.paragraph(
        "This page lists every command and option. `stallbench help COMMAND` prints the same text, \
         and `--version` prints the version. Results go to standard output, and \
         progress and logs go to standard error. If you are new to stallbench, read [Getting \
         started](../getting-started.md) first.",
    );
    let summary = |command: &&Command| {
        let link = format!("[{}](#{})", code(name(command)), name(command).replace(' ', "-"));
        [link, prose(command.get_about())]
    };
    page.table(["Command", "What it does"], commands.iter().map(summary));

    page.heading(2, "Exit codes");
    let meanings = exit::MEANINGS.map(|(exit, meaning)| [(exit as u8).to_string(), meaning.into()]);
    page.table(["Code", "Meaning"], meanings);
    page.paragraph("Where a command uses these codes in a way of its own, its section says so.");

    commands.into_iter().for_each(|command| write_command(page, command));
}

/// The commands that have no subcommands, at any depth.
fn runnable(command: &Command) -> Vec<&Command> {
    match command.has_subcommands() {
        true => command.get_subcommands().flat_map(runnable).collect(),
        false => vec![command],
    }
}

/// As it is typed after `stallbench`, such as `import fio`.
fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or_default().trim_start_matches("stallbench ")
}

fn write_command(page: &mut Markdown, command: &Command) {
    page.heading(2, &code(name(command)));
    page.paragraph(&format!("{}.", prose(command.get_about())));
    let usage = command.clone().render_usage().to_string();
    page.block(format!("```text\n{}\n```", usage.trim_start_matches("Usage: ")));

    let is_listed = |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help";
    let mut args = Vec::from_iter(command.get_arguments().filter(is_listed));
    let headings = Vec::from_iter(args.iter().map(|arg| arg.get_help_heading()));
    args.sort_by_key(|arg| {
        let heading = arg.get_help_heading();
        (heading.map(|_| headings.iter().position(|each| *each == heading)), !arg.is_positional())
    });
    for group in args.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()) {
        if let Some(heading) = group[0].get_help_heading() {
            page.heading(3, heading);
        }
        page.table(["Argument", "Default", "Meaning"], group.iter().map(|arg| row(arg)));
    }
    if let Some(notes) = command.get_after_help() {
        page.paragraph(&prose(Some(notes)));
    }
}

fn row(arg: &Arg) -> [String; 3] {
    let help = prose(arg.get_help());
    let takes_values = arg.get_action().takes_values();
    // A default that clap doesn't know stands at the end of the help, in clap's own form.
    let (meaning, default) = match help.split_once(" [default: ") {
        Some((meaning, default)) => (meaning, default.trim_end_matches(']').into()),
        None if arg.is_required_set() => (&*help, "required".into()),
        None => {
            let defaults = arg.get_default_values().iter().filter(|_| takes_values);
            (&*help, code_list(defaults.map(|value| value.to_string_lossy())))
        }
    };
    let value = |value: &PossibleValue| match value.get_help() {
        None => format!("<br>{}", code(value.get_name())),
        help => format!("<br>{}: {}", code(value.get_name()), prose(help)),
    };
    let values = String::from_iter(arg.get_possible_values().iter().map(value));
    let dashes = if arg.is_last_set() { "-- " } else { "" };
    [code(format!("{dashes}{arg}")), default, format!("{meaning}{values}")]
}

/// Help text, with the options that it names set as code.
fn prose(help: Option<&StyledStr>) -> String {
    let word = |word: &str| {
        let option = word.trim_end_matches([',', '.', ';', ']']);
        match option.starts_with("--") && !option.contains('`') {
            true => code(option) + &word[option.len()..],
            false => word.into(),
        }
    };
    let help = help.map(ToString::to_string).unwrap_or_default();
    Vec::from_iter(help.split_whitespace().map(word)).join(" ")
}
