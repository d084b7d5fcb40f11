//! What packages ship: completions, the man page, and the agent that stands by.

use std::process::Command;

use rustix::process::Signal;

use crate::support::{Scratch, free_address, metric};

const PLAN: &str = r#"
[[workload]]
name = "save"
kind = "checkpoint"
bytes_per_rank = "64KiB"
count = 1
"#;

/// The first word of each line under a heading of `--help`.
fn listed<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    lines.map_while(|line| line.split_whitespace().next()).collect()
}

#[test]
fn the_man_page_has_every_command_with_its_options() {
    let scratch = Scratch::new();
    let page = scratch.stallbench("generate man").exits(0).stdout.replace("\\-", "-");
    let help = scratch.stallbench("-h").exits(0).stdout;
    let commands = listed(&help, "Commands:");
    assert!(commands.contains(&"run"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let heading = format!("\"STALLBENCH {}", command.to_uppercase());
        let section = page.split("\n.SH ").find(|section| section.starts_with(&heading));
        let section = section.unwrap_or_else(|| panic!("no {heading} in:\n{page}"));
        let help = scratch.stallbench(&format!("{command} -h")).exits(0).stdout;
        let first_words = help.lines().filter_map(|line| line.split_whitespace().next());
        for option in first_words.filter(|word| word.starts_with("--")) {
            assert!(section.contains(option), "no {option} in:\n{section}");
        }
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    scratch.write("script", scratch.stallbench("generate completions bash").exits(0).stdout);
    let press_tab = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _stallbench "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("stallbench ag", "agent\n"), ("stallbench agent --st", "--stay\n")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", press_tab, "bash"]).args(typed.split(' '));
        assert_eq!(scratch.spawn_command(&mut bash).wait().exits(0).stdout, offered);
    }
    scratch.stallbench("generate completions csh").exits(2).says("zsh");
}

#[test]
fn the_chart_has_the_programs_version() {
    let chart = include_str!("../../deploy/helm/stallbench/Chart.yaml");
    // It is the default tag of the image.
    let wanted = concat!("appVersion: ", env!("CARGO_PKG_VERSION"));
    assert!(chart.lines().any(|line| line == wanted), "{chart}");
}

#[test]
fn a_standing_agent_serves_run_after_run_even_after_one_it_refused() {
    let (scratch, address) = (Scratch::with_plan(PLAN), free_address());
    scratch.write("elsewhere/precious", "");
    let agent = scratch.spawn(&format!("agent --join {address} --stay --root data"));
    let listen = format!("--listen {address} --agents 1");

    assert_eq!(metric(&scratch.run(&listen), "save", "write_bytes"), 65536.0);
    let outside = format!("run plan.toml --target elsewhere --out refused {listen}");
    scratch.stallbench(&outside).exits(3).says("--root");
    let second = scratch.run(&format!("{listen} --set save.count=3"));
    assert_eq!(metric(&second, "save", "write_bytes"), 3.0 * 65536.0);

    assert!(scratch.target_is_empty());
    assert_eq!(std::fs::read_dir(scratch.path("elsewhere")).unwrap().count(), 1);
    agent.signal(Signal::TERM);
    agent.wait().exits(130);
}
