//! Tells slow nodes from noise. All comparisons are of the logarithm of time for the same work.
//!
//! A node must lag by a margin, beyond the spread among the other nodes, and beyond the noise of
//! its own samples over time. The thresholds grow with the number of nodes that are tested.

use stallbench_common::text::abridge;
use stallbench_common::usage::PaceSample;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

use super::phase::{Phase, mean_and_variance, median};
use crate::result::NodeUsage;

/// The least slowness that is named. It lies below 1.2, so that noise hides no node at 20%.
pub const MIN_FACTOR: f64 = 1.13;
/// A node that lags this much is slow even if it wasn't all the time.
pub const CLEAR_FACTOR: f64 = 1.5;
/// A node that takes this many times as long as the next stands out, however much the others differ.
/// No way of sharing one server leaves the last node more than twice behind.
const FAR_BEHIND: f64 = 3.0;
/// The seconds that a node must lose in all. Less is scheduling noise.
const MIN_LOSS: f64 = 0.1;
/// The chance of a false alarm that each test allows, for all nodes together.
const FALSE_ALARMS: f64 = 0.002;
const MIN_SAMPLES: usize = 4;
/// The share of its samples in which a steady node lags.
const STEADY: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lag {
    pub node: usize,
    /// Its time for the same work over the median node's.
    pub factor: f64,
    /// False if it lost its time in a few stretches, as through one stall.
    pub is_steady: bool,
}

/// Each node's time for the same work, over the median node's.
pub fn slowness(nodes: &[NodeUsage]) -> Vec<Option<f64>> {
    let pace = |node: &NodeUsage| {
        Some(node.work_time / node.work as f64).filter(|p| p.is_normal() && *p > 0.0)
    };
    let typical = median(nodes.iter().filter_map(pace));
    nodes.iter().map(|node| Some(pace(node)? / typical?)).collect()
}

/// The slow nodes, the worst first. At most half of the nodes can be slow.
pub fn find(nodes: &[NodeUsage]) -> Vec<Lag> {
    let gaps = slowness(nodes).into_iter().enumerate();
    let mut ranked = Vec::from_iter(gaps.filter_map(|(node, gap)| Some((node, gap?.ln()))));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let gaps = Vec::from_iter(ranked.iter().map(|(_, gap)| *gap));
    let confidence = 1.0 - FALSE_ALARMS / gaps.len().max(1) as f64;
    let normal = Normal::standard().inverse_cdf(confidence);
    // The distance from the nodes after `at` to that one, in their standard deviations.
    let distance = |at: usize, rest: &[f64]| {
        let (mean, variance) = mean_and_variance(rest);
        (gaps[at] - mean) / (variance * (1.0 + 1.0 / rest.len() as f64)).sqrt()
    };
    let stands_out = |count: &usize| {
        let (last, rest) = (gaps[count - 1], &gaps[*count..]);
        let is_apart = distance(count - 1, rest) >= normal || last - rest[0] >= FAR_BEHIND.ln();
        last >= MIN_FACTOR.ln() && is_apart
    };
    let Some(count) = (1..=gaps.len() / 2).rev().find(stands_out) else { return Vec::new() };
    let (samples, rest) = (Samples::new(nodes), &gaps[count..]);
    let noise = samples.noise(ranked[count..].iter().map(|(node, _)| *node));
    let (own_test, rest_test) =
        (student(noise.freedom, confidence), student(rest.len() as f64 - 1.0, confidence));
    let judge = |(at, &(node, gap)): (usize, &(usize, f64))| {
        let (factor, own) = (gap.exp(), samples.gaps(node));
        let is_steady = if own.len() < MIN_SAMPLES {
            factor >= CLEAR_FACTOR || distance(at, rest) >= rest_test
        } else {
            let (mean, variance) = mean_and_variance(&own);
            let error = (variance.max(noise.variance) * noise.inflation / own.len() as f64).sqrt();
            let lagging = own.iter().filter(|gap| **gap > MIN_FACTOR.ln() / 2.0).count();
            let is_certain = mean >= own_test * error || mean >= CLEAR_FACTOR.ln();
            is_certain && lagging as f64 >= STEADY * own.len() as f64
        };
        let matters = nodes[node].work_time * (1.0 - 1.0 / factor) >= MIN_LOSS;
        let is_slow = matters && (is_steady || factor >= CLEAR_FACTOR) && !samples.caught_up(node);
        is_slow.then_some(Lag { node, factor, is_steady })
    };
    ranked[..count].iter().enumerate().filter_map(judge).collect()
}

/// Student's threshold. Without any degree of freedom, nothing passes it.
fn student(freedom: f64, confidence: f64) -> f64 {
    let distribution = StudentsT::new(0.0, 1.0, freedom.min(200.0)).ok().filter(|_| freedom >= 1.0);
    distribution.map_or(f64::NAN, |distribution| distribution.inverse_cdf(confidence))
}

fn log_pace(sample: &PaceSample) -> Option<f64> {
    Some((sample.time / sample.work as f64).ln()).filter(|pace| pace.is_finite())
}

/// The nodes' samples over time.
pub struct Samples<'a> {
    nodes: &'a [NodeUsage],
    /// For each sample, the median node's pace, unless too many nodes were idle or had finished.
    typical: Vec<Option<f64>>,
    /// The median of those.
    overall: Option<f64>,
}

struct Noise {
    /// Of one sample of one node.
    variance: f64,
    /// Neighbouring samples resemble each other, which raises the variance of their mean so much.
    inflation: f64,
    freedom: f64,
}

impl<'a> Samples<'a> {
    pub fn new(nodes: &'a [NodeUsage]) -> Self {
        let working = nodes.iter().filter(|node| node.work > 0).count();
        let typical = |at: usize| {
            let paces =
                Vec::from_iter(nodes.iter().filter_map(|node| log_pace(node.pace.get(at)?)));
            median(paces.iter().copied()).filter(|_| 4 * paces.len() > 3 * working)
        };
        let length = nodes.iter().map(|node| node.pace.len()).max().unwrap_or(0);
        let typical = Vec::from_iter((0..length).map(typical));
        Self { nodes, overall: median(typical.iter().flatten().copied()), typical }
    }

    /// How far each of a node's samples lies behind the median node's.
    fn gaps(&self, node: usize) -> Vec<f64> {
        let both = self.nodes[node].pace.iter().zip(&self.typical);
        both.filter_map(|(own, typical)| Some(log_pace(own)? - typical.or(self.overall)?)).collect()
    }

    fn noise(&self, nodes: impl Iterator<Item = usize>) -> Noise {
        let (mut squares, mut products, mut freedom) = (0.0, 0.0, 0.0);
        for gaps in nodes.map(|node| self.gaps(node)).filter(|gaps| gaps.len() > 1) {
            let mean = mean_and_variance(&gaps).0;
            squares += gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>();
            products += gaps.windows(2).map(|two| (two[0] - mean) * (two[1] - mean)).sum::<f64>();
            freedom += gaps.len() as f64 - 1.0;
        }
        // Short series understate their correlation by about this much.
        let bias = 3.0 / self.typical.len().max(1) as f64;
        let correlation = (products / squares.max(f64::MIN_POSITIVE) + bias).clamp(0.0, 0.8);
        let inflation = (1.0 + correlation) / (1.0 - correlation);
        Noise { variance: squares / f64::max(freedom, 1.0), inflation, freedom: freedom.max(3.0) }
    }

    /// True if the node reached the others' pace once they had finished. It had only been given a
    /// smaller share of something that all nodes use.
    fn caught_up(&self, node: usize) -> bool {
        let last_together = self.typical.iter().rposition(Option::is_some).map_or(0, |at| at + 1);
        let late =
            Vec::from_iter(self.nodes[node].pace.iter().skip(last_together).filter_map(log_pace));
        late.len() > 1 && median(late).zip(self.overall).is_some_and(|(own, all)| own <= all)
    }

    /// True if one node's gain was the others' loss: the sum of their rates was far steadier than
    /// independent limits would make it.
    pub fn show_competition(&self) -> bool {
        /// Of a node's rate. Steadier rates than this show nothing.
        const MIN_VARIATION: f64 = 0.05;
        let working = Vec::from_iter(self.nodes.iter().filter(|node| node.work > 0));
        let rates = |at: usize| -> Option<Vec<f64>> {
            working.iter().map(|node| Some((-log_pace(node.pace.get(at)?)?).exp())).collect()
        };
        let all = Vec::from_iter((0..self.typical.len()).filter_map(rates));
        // The first and the last sample hold the start and the end.
        let [_, rows @ .., _] = &all[..] else { return false };
        let freedom = rows.len() as f64 / 2.0;
        let Some(chance) = ChiSquared::new(freedom).ok().filter(|_| freedom >= 4.0) else {
            return false;
        };
        let variance =
            |node: usize| mean_and_variance(&Vec::from_iter(rows.iter().map(|row| row[node]))).1;
        let apart: f64 = (0..working.len()).map(variance).sum();
        let (total, together) =
            mean_and_variance(&Vec::from_iter(rows.iter().map(|row| row.iter().sum())));
        let varies = (apart * working.len() as f64).sqrt() >= MIN_VARIATION * total;
        varies && chance.cdf(together / apart * freedom) < 5.0 * FALSE_ALARMS
    }
}

pub fn describe(phase: &Phase, lags: &[Lag]) -> String {
    let each = |lag: &Lag| format!("{} took {:.2} times", phase.name_of(lag.node), lag.factor);
    let all = abridge(&Vec::from_iter(lags.iter().map(each)), 4);
    format!("For the same work, {all} as long as the median node.")
}
