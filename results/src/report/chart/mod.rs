//! Charts as lists of shapes, which `templates/chart.html` writes as SVG and the style sheet colours.
//!
//! The number of shapes never grows with the number of nodes.

mod axis;
mod contention;
mod heat;
mod latency;
pub mod ratios;
mod rounds;
pub mod scaling;
mod throughput;
mod tiers;
mod timeline;
mod waterfall;

use askama::Template;
use stallbench_common::plan::Workload;
use stallbench_common::text::shortened;

use crate::result::{RunResult, WorkloadResult};
use axis::Axis;

const FULL_WIDTH: f64 = 960.0;
const HALF_WIDTH: f64 = 468.0;
/// Charts over time share these margins, so that their axes line up down the page.
const TIME_MARGINS: [f64; 2] = [128.0, 150.0];

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    /// How to read it, and what it leaves out.
    note: String,
    /// The class of a colour, and what it stands for.
    legend: Vec<(String, String)>,
    width: f64,
    height: f64,
    shapes: Vec<Shape>,
}

enum Shape {
    Path { class: String, outline: String },
    Text { class: &'static str, x: f64, y: f64, text: String },
}

/// The part of a chart that lies between its axes.
struct Plot {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    across: Axis,
}

/// A workload to draw. Beside another, it has a letter.
#[derive(Clone, Copy)]
struct Side<'a> {
    letter: Option<char>,
    result: &'a RunResult,
    workload: &'a WorkloadResult,
    planned: Option<&'a Workload>,
}

/// Every chart for which the workload has data.
pub fn of_workload(result: &RunResult, workload: &WorkloadResult) -> Vec<Chart> {
    let sides = [Side::new(None, result, workload)];
    let beside = waterfall::draw(workload)
        .or_else(|| rounds::draw(&sides))
        .or_else(|| tiers::payback(result, workload));
    let latency = latency::draw(&sides, if beside.is_some() { HALF_WIDTH } else { FULL_WIDTH });
    [
        throughput::draw(&sides),
        contention::draw(workload),
        tiers::drains(workload),
        latency,
        beside,
        heat::draw(sides[0]),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// One workload of two runs, on common axes.
pub fn overlaid(a: (&RunResult, &WorkloadResult), b: (&RunResult, &WorkloadResult)) -> Vec<Chart> {
    let sides = [Side::new(Some('a'), a.0, a.1), Side::new(Some('b'), b.0, b.1)];
    let beside = rounds::draw(&sides);
    let latency = latency::draw(&sides, if beside.is_some() { HALF_WIDTH } else { FULL_WIDTH });
    [throughput::draw(&sides), latency, beside].into_iter().flatten().collect()
}

impl<'a> Side<'a> {
    fn new(letter: Option<char>, result: &'a RunResult, workload: &'a WorkloadResult) -> Self {
        Self { letter, result, workload, planned: result.plan.workload(&workload.name) }
    }

    /// The class and the label of the `index`th line. Alone, colour tells the lines apart; in a
    /// comparison it tells the sides apart, and dashes the lines.
    fn style(&self, index: usize, name: &str) -> (String, String) {
        match self.letter {
            None => (name.into(), name.into()),
            Some(letter) => (
                format!("side-{letter} dash-{index}"),
                format!("{} {name}", letter.to_ascii_uppercase()),
            ),
        }
    }
}

impl Chart {
    /// An empty chart whose plot is `height` high, with the ticks of `across` below it.
    fn new(title: &str, width: f64, height: f64, margins: [f64; 2], across: Axis) -> (Self, Plot) {
        let top = 20.0;
        let plot =
            Plot { left: margins[0], right: width - margins[1], top, bottom: top + height, across };
        let mut chart = Self {
            title: title.into(),
            note: String::new(),
            legend: Vec::new(),
            width,
            height: plot.bottom + 24.0,
            shapes: Vec::new(),
        };
        for (value, label) in &plot.across.ticks {
            let x = plot.x(*value);
            chart.line("axis", [(x, plot.bottom), (x, plot.bottom + 4.0)]);
            chart.text("middle", x, plot.bottom + 14.0, label);
        }
        chart.line("axis", [(plot.left, plot.bottom), (plot.right, plot.bottom)]);
        (chart, plot)
    }

    fn is_wide(&self) -> bool {
        self.width > HALF_WIDTH
    }

    fn rule(&mut self, plot: &Plot, up: &Axis) {
        for (value, label) in &up.ticks {
            let y = plot.y(up, *value);
            self.line("grid", [(plot.left, y), (plot.right, y)]);
            self.text("end", plot.left - 8.0, y, label);
        }
    }

    fn path(&mut self, class: &str, outline: String) {
        self.shapes.push(Shape::Path { class: class.into(), outline });
    }

    fn line(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        self.path(class, polyline(points));
    }

    fn bar(&mut self, class: &str, across: [f64; 2], down: [f64; 2]) {
        self.path(&format!("fill {class}"), rectangle(across, down));
    }

    fn dot(&mut self, class: &str, x: f64, y: f64) {
        self.path(&format!("dot {class}"), format!("M{x:.1} {y:.1}h0"));
    }

    /// `y` is the middle of the line of text.
    fn text(&mut self, class: &'static str, x: f64, y: f64, text: &str) {
        self.shapes.push(Shape::Text {
            class,
            x: x.round(),
            y: (y + 4.0).round(),
            text: text.into(),
        });
    }
}

impl Plot {
    fn x(&self, value: f64) -> f64 {
        self.left + self.across.share(value) * (self.right - self.left)
    }

    fn y(&self, up: &Axis, value: f64) -> f64 {
        self.bottom - up.share(value) * (self.bottom - self.top)
    }

    /// The top and bottom of one of `count` rows.
    fn row(&self, index: usize, count: usize) -> [f64; 2] {
        [index, index + 1]
            .map(|edge| self.top + (self.bottom - self.top) * edge as f64 / count as f64)
    }
}

fn polyline(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let mut points: Vec<_> = points.into_iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect();
    points.dedup();
    if points.is_empty() { String::new() } else { format!("M{}", points.join(" ")) }
}

fn rectangle([left, right]: [f64; 2], [top, bottom]: [f64; 2]) -> String {
    format!("M{left:.1} {top:.1}H{right:.1}V{bottom:.1}H{left:.1}z")
}

/// Says which repeat a chart shows, if there is a choice.
fn which_repeat(workload: &WorkloadResult) -> &'static str {
    if workload.repeats.len() > 1 { " The last repeat." } else { "" }
}
