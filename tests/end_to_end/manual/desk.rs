//! A folder with the files that the manual's commands name, in which they are tried.

use std::process::Command;

use super::pages::{Page, ROOT};
use crate::support::{BINARY, Ended, Scratch, free_address};

const PLAN: &str = r#"
workload = [
    { name = "save", kind = "checkpoint", bytes_per_rank = "64KiB" },
    { name = "train", kind = "epoch", files = 64, sample_size = "4KiB" },
]"#;
const TRACE: &str = "tests/end_to_end/fixtures/pytorch.strace";
const RESULTS: [&str; 11] = [
    "RESULT",
    "A",
    "B",
    "stallbench-results/night",
    "delivery",
    "first",
    "second",
    "third",
    "before",
    "after",
    "accepted",
];

/// The options of `run` that mean other machines.
const REMOTE: [&str; 4] = ["--hosts", "--hostfile", "--slurm", "--listen"];
/// The options of `run` that `plan` takes too.
const OF_PLAN: [&str; 5] = ["--target", "--set", "--limits", "--hosts", "--hostfile"];

pub struct Desk(pub Scratch);

/// The settings that make a plan small enough to run.
fn shrunk(plan: &str) -> Vec<String> {
    let settings = match plan {
        "fio" | "mdtest" => "",
        "plan.toml" => "save.count=1",
        "quick" => "save.bytes_per_rank=64KiB save.count=1 train.files=128 train.compute=1ms",
        "llama3-70b" => "save.scale=0.000001 save.count=1",
        "acceptance" => {
            "alone.bytes_per_rank=128KiB metadata.files_per_rank=2 metadata.depth=1 metadata.cache=keep \
             bandwidth.bytes_per_rank=128KiB bandwidth.duration= bandwidth.ramp_up=0s \
             latency.bytes_per_rank=128KiB latency.duration= latency.ramp_up=0s \
             save.bytes_per_rank=64KiB save.interval=0s save.count=1 \
             coherence.count=2 coherence.files=2 coherence.folders=2"
        }
        _ => panic!("say here how to make {plan} small"),
    };
    settings.split_whitespace().map(|setting| format!("--set={setting}")).collect()
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

impl Desk {
    pub fn new() -> Self {
        let scratch = Scratch::with_plan(PLAN);
        for (name, page, language) in [
            ("drill.toml", "docs/faults.md", "toml"),
            ("hosts", "docs/launching.md", "text"),
            ("nodes", "docs/launching.md", "text"),
        ] {
            scratch.write(name, Page::read(page).blocks(language).next().unwrap());
        }
        let acceptance = Page::read("docs/acceptance.md");
        let limits = acceptance.blocks("toml").find(|block| block.starts_with("[limits]")).unwrap();
        for name in ["contract.toml", "stricter.toml"] {
            scratch.write(name, limits);
        }
        for (name, fixture) in [
            ("job.strace", TRACE),
            ("io500.ini", "tests/fixtures/io500/site.ini"),
            ("unet3d_h100.yaml", "tests/fixtures/dlio/older.yaml"),
        ] {
            let text = std::fs::read_to_string(format!("{ROOT}/{fixture}")).unwrap();
            scratch.write(name, text.replace("/job", "/mnt/fs"));
        }
        scratch.write("database.fio", "[oltp]\nrw=randrw\nbs=8k\nsize=16m\n");
        scratch.write("taken/result.json", "");
        scratch.write("taken/comparison.json", "");
        Self(scratch)
    }

    /// One real result of `acceptance` stands in for all that clusters would have made.
    pub fn with_results(self) -> Self {
        let run = words("run acceptance --local 1 --repeat 2 --target data --out out");
        self.call(&[run, shrunk("acceptance")].concat()).exits(0);
        let result = std::fs::read(self.0.path("out/result.json")).unwrap();
        RESULTS.iter().for_each(|name| self.0.write(&format!("{name}/result.json"), &result));
        self
    }

    /// With no token, no S3 endpoint and no program to find, such as ssh, srun or strace.
    pub fn call(&self, arguments: &[String]) -> Ended {
        let mut command = Command::new(BINARY);
        command.args(arguments).env_clear().env("PATH", self.0.path("no-programs"));
        self.0.spawn_command(&mut command).wait()
    }

    /// Takes a command as far as one machine allows.
    pub fn try_out(&self, mut arguments: Vec<String>) {
        let in_bucket = arguments.iter().any(|word| word.starts_with("s3://"));
        let is_remote = in_bucket || arguments.iter().any(|word| REMOTE.contains(&word.as_str()));
        match arguments[0].as_str() {
            "run" if arguments[1] == "--resume" => {
                self.call(&arguments).exits(2).says("that run has finished");
            }
            "run" if is_remote => self.rehearse(arguments),
            "run" => {
                arguments.extend(shrunk(&arguments[1]));
                self.call(&self.rerooted(arguments)).exits(0).says("saved in");
            }
            "clean" if in_bucket => {
                self.call(&arguments).exits(2).says("the environment lacks AWS_ENDPOINT_URL");
            }
            "clean" => drop(self.call(&self.rerooted(arguments)).exits(0)),
            "agent" => {
                let join = arguments.iter().position(|word| word == "--join").unwrap();
                arguments[join + 1] = free_address();
                let ended = self.call(&self.rerooted(arguments)).exits(2);
                let refusals = ["no token", "can't read the token file"];
                assert!(
                    refusals.iter().any(|text| ended.stderr.contains(text)),
                    "{}",
                    ended.stderr
                );
            }
            // The stand-in kept no files, so no agent is started.
            "verify" => drop(self.call(&arguments).exits(3).says("nothing could be checked")),
            "profile" => drop(self.call(&arguments).exits(2).says("profile needs strace")),
            "import" | "presets" if arguments.len() > 1 => {
                // Standard input is empty here.
                let piped = arguments.iter_mut().filter(|word| *word == "-");
                piped.for_each(|word| *word = "job.strace".into());
                self.accepts_plan(&self.call(&arguments).exits(0).stdout, 8);
            }
            // The stand-in is far too small to meet a contract, or to pass a gate.
            "check" => drop(self.call(&arguments).exits(1).says("limits")),
            "compare" if arguments.iter().any(|word| word == "--fail-on-regression") => {
                drop(self.call(&arguments).exits(3).says("too few operations"))
            }
            _ => assert_ne!(self.call(&arguments).exits(0).stdout, ""),
        }
    }

    pub fn accepts_plan(&self, plan: &str, nodes: usize) {
        self.0.write("example.toml", plan);
        self.call(&words(&format!("plan example.toml --nodes {nodes} --node-memory 1TiB")))
            .exits(0);
    }

    /// `run` reads its arguments, plan and limits and then refuses a taken `--out`, before it listens
    /// or starts anything. `plan` shows that the plan resolves.
    fn rehearse(&self, mut arguments: Vec<String>) {
        if let Some(out) = arguments.iter().position(|word| word == "--out") {
            arguments.drain(out..out + 2);
        }
        let taken = [&arguments[..1], &words("--out taken"), &arguments[1..]].concat();
        self.call(&taken).exits(2).says("taken/");
        // `plan` takes no other tool's flags.
        if arguments.iter().any(|word| word == "--") {
            return;
        }

        let name = arguments[1..].iter().find(|word| !word.starts_with('-')).unwrap();
        let mut plan = words(&format!("plan {name} --node-memory 1TiB"));
        let shared = arguments.windows(2).filter(|pair| OF_PLAN.contains(&pair[0].as_str()));
        plan.extend(shared.flatten().cloned());
        self.call(&plan).exits(0);
    }

    /// With each absolute path as a new folder in here.
    fn rerooted(&self, mut arguments: Vec<String>) -> Vec<String> {
        for path in arguments.iter_mut().filter(|word| word.starts_with('/')) {
            path.insert(0, '.');
            // `clean` would watch an empty folder with a run's name for seconds.
            self.0.write(&format!("{path}/notes"), "theirs");
        }
        arguments
    }
}
