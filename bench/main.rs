//! Benchmarks of stallbench itself: `cargo bench -- [speed|scale|s3] [ROW...]`.
//!
//! Run them on an otherwise idle machine. Peers are used where they are on PATH.
//! BENCH_TMPFS names a folder on tmpfs to use instead of /dev/shm.
//! BENCH_BASELINE names another build of stallbench, which joins the rows that release 0.1 can run.

mod bare;
mod harness;
mod peers;
mod process;
mod race;
mod s3;
mod scale;
mod speed;
mod swarm;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: limit, maximum: limit },
    )?;
    match arguments.split_first() {
        Some((role, rest)) if role == "swarm" => swarm::serve(rest),
        Some((suite, rows)) if suite == "speed" => harness::run_rows(speed::ROWS, rows),
        Some((suite, rows)) if suite == "scale" => harness::run_rows(scale::ROWS, rows),
        Some((suite, rows)) if suite == "s3" => harness::run_rows(s3::ROWS, rows),
        Some(_) => anyhow::bail!("usage: cargo bench -- [speed|scale|s3] [ROW...]"),
        None => {
            harness::run_rows(speed::ROWS, &[]).and_then(|()| harness::run_rows(scale::ROWS, &[]))
        }
    }
}
