//! As much Markdown as the reference needs.

const LINE_WIDTH: usize = 110;

#[derive(Default)]
pub struct Markdown {
    blocks: Vec<String>,
}

impl Markdown {
    /// Adds text as it is.
    pub fn block(&mut self, text: impl Into<String>) {
        self.blocks.push(text.into());
    }

    pub fn heading(&mut self, level: usize, title: &str) {
        self.block(format!("{} {title}", "#".repeat(level)));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.block(wrapped(text, "\n"));
    }

    pub fn list(&mut self, items: &[String]) {
        let item = |text: &String| format!("- {}", wrapped(text, "\n  "));
        self.block(Vec::from_iter(items.iter().map(item)).join("\n"));
    }

    /// Adds nothing if there are no rows.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let line = |cells: [String; N]| {
            format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
        };
        let rows = Vec::from_iter(rows.into_iter().map(line)).join("\n");
        if !rows.is_empty() {
            self.block(format!("{}\n|{}\n{rows}", line(header.map(Into::into)), "---|".repeat(N)));
        }
    }

    pub fn finish(self) -> String {
        self.blocks.join("\n\n") + "\n"
    }
}

pub fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

/// As in "`a`, `b`, `c`".
pub fn code_list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(items.into_iter().map(code)).join(", ")
}

fn wrapped(text: &str, line_break: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        // At the start of a line, a word such as `>=` or `-` would begin a quote or a list.
        let may_start_line = !word.starts_with(['>', '-', '+', '#']);
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE_WIDTH || !may_start_line => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines.join(line_break)
}
