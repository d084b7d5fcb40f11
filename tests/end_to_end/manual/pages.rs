//! The manual's pages, in as much Markdown as they use.

use std::path::{Path, PathBuf};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    pub path: PathBuf,
    /// What stands outside fenced blocks.
    prose: String,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

/// The README, and then the pages in `docs` and its reference.
pub fn all() -> Vec<Page> {
    let folders = ["docs", "docs/reference"].into_iter();
    let docs = folders.flat_map(|name| std::fs::read_dir(Path::new(ROOT).join(name)).unwrap());
    let mut docs: Vec<_> = docs.map(|entry| entry.unwrap().path()).collect();
    docs.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    docs.sort();
    ["README.md".into()].into_iter().chain(docs).map(Page::read).collect()
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        for (index, part) in std::fs::read_to_string(&path).unwrap().split("```").enumerate() {
            match part.split_once('\n').filter(|_| index % 2 == 1) {
                Some((language, text)) => blocks.push((language.into(), text.into())),
                None => prose += part,
            }
        }
        Self { path, prose, blocks }
    }

    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |block| block.0 == language).map(|block| block.1.as_str())
    }

    pub fn relative_links(&self) -> impl Iterator<Item = &str> {
        let links = self.prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        links.filter(|link| !link.contains("://"))
    }

    /// As GitHub makes them of headings.
    pub fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.lines().filter(|line| line.starts_with('#')).map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        })
    }
}

/// The arguments of each call of stallbench in a script. No shell runs, nor any other program.
pub fn calls(script: &str) -> Vec<Vec<String>> {
    let script = script
        .replace("\\\n", "")
        .replace("cargo run --release -- ", "stallbench ")
        .replace("deploy/slurm/stallbench.sbatch ", "stallbench run --slurm ");
    let call = |line: &str| {
        let words = shlex::split(&line.replace(['(', ')'], " ; ")).unwrap();
        let after = words.into_iter().skip_while(|word| word != "stallbench").skip(1);
        let arguments = after.take_while(|word| !word.starts_with(['|', '>', '&', ';']));
        Some(Vec::from_iter(arguments)).filter(|arguments| !arguments.is_empty())
    };
    script.lines().filter_map(call).collect()
}
