//! A chart as a list of shapes, which `templates/chart.html` writes as SVG.

use askama::Template;

use super::axis::Axis;

pub const FULL_WIDTH: f64 = 960.0;
pub const HALF_WIDTH: f64 = 468.0;
/// Charts over time share these margins, so that their axes line up down the page.
pub const TIME_MARGINS: [f64; 2] = [128.0, 150.0];

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    /// How to read it, and what it leaves out.
    pub note: String,
    /// The CSS class and the label of each entry.
    pub legend: Vec<(String, String)>,
    width: f64,
    height: f64,
    shapes: Vec<Shape>,
}

enum Shape {
    Path { class: String, outline: String },
    Text { class: &'static str, x: f64, y: f64, text: String },
}

/// The part of a chart that lies between its axes.
pub struct Plot {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    pub x_axis: Axis,
}

impl Chart {
    /// An empty chart whose plot is `height` high, with the ticks of `x_axis` below it. `margins`
    /// are left and right.
    pub fn new(
        title: &str,
        width: f64,
        height: f64,
        margins: [f64; 2],
        x_axis: Axis,
    ) -> (Self, Plot) {
        let top = 20.0;
        let plot =
            Plot { left: margins[0], right: width - margins[1], top, bottom: top + height, x_axis };
        let mut chart = Self {
            title: title.into(),
            note: String::new(),
            legend: Vec::new(),
            width,
            height: plot.bottom + 24.0,
            shapes: Vec::new(),
        };
        for (value, label) in &plot.x_axis.ticks {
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

    pub fn y_grid(&mut self, plot: &Plot, y_axis: &Axis) {
        for (value, label) in &y_axis.ticks {
            let y = plot.y(y_axis, *value);
            self.line("grid", [(plot.left, y), (plot.right, y)]);
            self.text("end", plot.left - 8.0, y, label);
        }
    }

    pub fn path(&mut self, class: &str, outline: String) {
        self.shapes.push(Shape::Path { class: class.into(), outline });
    }

    pub fn line(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        self.path(class, polyline(points));
    }

    pub fn bar(&mut self, class: &str, x_range: [f64; 2], y_range: [f64; 2]) {
        self.path(&format!("fill {class}"), rectangle(x_range, y_range));
    }

    pub fn dot(&mut self, class: &str, x: f64, y: f64) {
        self.path(&format!("dot {class}"), format!("M{x:.1} {y:.1}h0"));
    }

    /// `y` is the middle of the line of text.
    pub fn text(&mut self, class: &'static str, x: f64, y: f64, text: &str) {
        self.shapes.push(Shape::Text {
            class,
            x: x.round(),
            y: (y + 4.0).round(),
            text: text.into(),
        });
    }
}

impl Plot {
    pub fn x(&self, value: f64) -> f64 {
        self.left + self.x_axis.fraction(value) * (self.right - self.left)
    }

    pub fn y(&self, y_axis: &Axis, value: f64) -> f64 {
        self.bottom - y_axis.fraction(value) * (self.bottom - self.top)
    }

    /// The top and bottom of one of `count` rows.
    pub fn row(&self, index: usize, count: usize) -> [f64; 2] {
        [index, index + 1]
            .map(|edge| self.top + (self.bottom - self.top) * edge as f64 / count as f64)
    }
}

pub fn polyline(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let mut points: Vec<_> = points.into_iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect();
    points.dedup();
    if points.is_empty() { String::new() } else { format!("M{}", points.join(" ")) }
}

pub fn rectangle([left, right]: [f64; 2], [top, bottom]: [f64; 2]) -> String {
    format!("M{left:.1} {top:.1}H{right:.1}V{bottom:.1}H{left:.1}z")
}
