//! The pages of `docs/reference/`, made from the definitions that the program itself runs on.

mod commands;
mod markdown;
mod metrics;
mod plan_keys;
mod presets;
mod warnings;

use markdown::Markdown;

const NOTICE: &str = "<!-- Generated from the code, so don't edit it. To generate it again:\n     \
                      UPDATE_REFERENCE=1 cargo test --test end_to_end reference:: -->";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Page {
    /// Every command, option and exit code
    Commands,
    /// Every key of a plan, with its type and default
    PlanKeys,
    /// Every metric, with its unit
    Metrics,
    /// Every code of a warning or a finding, with its remedy
    Warnings,
    /// Every preset and built-in limits file
    Presets,
}

/// `program` is the definition of the whole command line.
pub fn render(page: Page, program: clap::Command) -> anyhow::Result<String> {
    let mut text = Markdown::default();
    text.block(NOTICE);
    match page {
        Page::Commands => commands::write(&mut text, program),
        Page::PlanKeys => plan_keys::write(&mut text),
        Page::Metrics => metrics::write(&mut text),
        Page::Warnings => warnings::write(&mut text),
        Page::Presets => presets::write(&mut text)?,
    }
    Ok(text.finish())
}
