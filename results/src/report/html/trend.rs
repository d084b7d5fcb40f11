//! A trend on one page.

use askama::Template;

use crate::analysis::trend::Trend;
use crate::report::chart::{self, Chart};
use crate::report::trend as words;

#[derive(Template)]
#[template(path = "trend.html")]
struct Page<'a> {
    trend: &'a Trend,
    charts: Vec<Chart>,
}

pub fn trend(trend: &Trend) -> String {
    let charts = trend.figures.iter().filter_map(|figure| chart::trend::draw(trend, figure));
    super::page::finish(Page { trend, charts: charts.collect() })
}
