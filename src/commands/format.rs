//! `--json` and `--html`, which several commands take.

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
    Html,
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Prints a self-contained HTML page
    #[arg(long, conflicts_with = "json")]
    html: bool,
}

impl FormatArgs {
    pub fn chosen(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { html: true, .. } => Format::Html,
            _ => Format::Text,
        }
    }
}
