//! Runs contenders in turn, and prints their median figures and ratios.

use anyhow::Result;
use stallbench_common::units::three_digits;

use crate::harness::{on_path, with_binary};

const ROUNDS: usize = 12;
/// Of twelve values, the third lowest and third highest enclose the true median with 96% confidence.
const OUTSIDE_INTERVAL: usize = 2;

/// A name, and one measurement of each of the race's figures.
/// It is skipped if it is a peer that isn't on PATH.
pub type Contender<'a, const N: usize> = (&'static str, &'a dyn Fn() -> Result<[f64; N]>);

/// Like `race`. The first contender also runs with the build that BENCH_BASELINE names.
pub fn race_with_baseline<const N: usize>(
    figures: [&str; N],
    contenders: &[Contender<N>],
) -> Result<()> {
    let Ok(binary) = std::env::var("BENCH_BASELINE") else { return race(figures, contenders) };
    let baseline = || with_binary(&binary, contenders[0].1);
    race(figures, &[contenders, &[("baseline", &baseline)]].concat())
}

/// Interleaves the contenders, so that changes in the machine's speed affect all alike. Each ratio
/// is the first contender's figure over another's.
pub fn race<const N: usize>(figures: [&str; N], contenders: &[Contender<N>]) -> Result<()> {
    let is_absent = |name: &str| crate::peers::PROGRAMS.contains(&name) && !on_path(name);
    let (absent, present): (Vec<_>, Vec<_>) =
        contenders.iter().partition::<Vec<&Contender<N>>, _>(|c| is_absent(c.0));
    let mut runs = vec![Vec::new(); present.len()];
    for round in 0..ROUNDS {
        for turn in (0..present.len()).map(|turn| (turn + round) % present.len()) {
            runs[turn].push(present[turn].1()?);
        }
    }
    for (index, figure) in figures.iter().enumerate() {
        let values = |runs: &[[f64; N]]| Vec::from_iter(runs.iter().map(|run| run[index]));
        let ours = values(&runs[0]);
        let [low, median, high] = median_with_interval(ours.clone()).map(three_digits);
        println!("  {figure}: {median} ({low} to {high})");
        for ((name, _), runs) in present.iter().zip(&runs).skip(1) {
            // Runs of one round saw the same conditions, so their ratios vary less than their figures.
            let ratios = ours.iter().zip(values(runs)).map(|(ours, theirs)| ours / theirs);
            let [low, ratio, high] = median_with_interval(ratios.collect());
            let theirs = three_digits(median_with_interval(values(runs))[1]);
            println!("    {name} {theirs}: x{ratio:.2} ({low:.2} to {high:.2})");
        }
    }
    absent.iter().for_each(|(name, _)| println!("  {name} is not on PATH"));
    Ok(())
}

/// The low end, the median and the high end.
fn median_with_interval(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    let median = values[ROUNDS / 2 - 1].midpoint(values[ROUNDS / 2]);
    [values[OUTSIDE_INTERVAL], median, values[ROUNDS - 1 - OUTSIDE_INTERVAL]]
}
