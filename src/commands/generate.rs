//! `stallbench generate`

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::exit::Exit;
use crate::output::emit;
use crate::reference::{self, Page};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    file: File,
}

#[derive(clap::Subcommand)]
enum File {
    /// Prints a script that completes commands and options in a shell
    Completions {
        /// The shell that the script is for
        shell: Shell,
    },
    /// Prints the man page, which covers every command
    Man,
    /// Prints a page of the manual's reference, in Markdown
    Reference {
        /// The page to print
        #[arg(ignore_case = true)]
        page: Page,
    },
}

pub fn execute(args: Args, mut program: Command) -> anyhow::Result<Exit> {
    let mut text = Vec::new();
    match args.file {
        File::Completions { shell } => {
            clap_complete::generate(shell, &mut program, "stallbench", &mut text)
        }
        File::Man => write_man_page(program, &mut text)?,
        File::Reference { page } => text = reference::render(page, program)?.into(),
    }
    emit(&String::from_utf8(text)?)?;
    Ok(Exit::Success)
}

/// Writes one page for all commands, so that it can be piped to `man` without being installed.
fn write_man_page(program: Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let man = Man::new(program.clone());
    // The library's own title line drops the empty date, which shifts the version into its place.
    writeln!(page, r#".TH STALLBENCH 1 "" "stallbench {}""#, stallbench_common::VERSION)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;
    program.get_subcommands().try_for_each(|command| write_section(command, page))?;
    writeln!(page, ".SH NOTES\n.nf\n{}\n.fi", crate::exit::help())
}

/// Writes a command's own man page as a section, with its headings one level down.
fn write_section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|inner| write_section(inner, page));
    }
    let (man, mut own_page) = (Man::new(command.clone()), Vec::new());
    man.render_description_section(&mut own_page)?;
    man.render_synopsis_section(&mut own_page)?;
    man.render_options_section(&mut own_page)?;
    if let Some(exit_codes) = command.get_after_help() {
        writeln!(own_page, ".SH EXIT CODES\n{exit_codes}")?;
    }
    let heading = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
    let body = String::from_utf8_lossy(&own_page).replace(".SH DESCRIPTION\n", "");
    write!(page, ".SH \"{heading}\"\n{}", body.replace("\n.SH ", "\n.SS "))
}
