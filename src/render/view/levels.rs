//! A metric's medians and percentiles, for `onset rates --metric` and `onset test`.

use super::change::{exact, line};
use super::test_split::{Unit, finding};
use crate::analysis::estimate::{Comparison, Direction};
use crate::analysis::levels::{Level, MetricRates, Row, Spread};
use crate::model::metric::amount;
use crate::model::{Better, words};
use crate::render::{Column, Document, Render, Table, Text, Tone};

/// The columns that [`cells`] fills. `other` names what the window is compared with.
pub(super) fn columns(other: &str, better: Better) -> impl Iterator<Item = Column> {
    let tail = if better == Better::Lower { ["P75", "P95"] } else { ["P25", "P5"] };
    ["Runs", "Median", tail[0], tail[1], other].map(Column::number).into_iter().chain([Column::prose("Change")])
}

pub(super) fn cells(level: &Level, unit: Option<&str>, better: Better) -> [Text; 6] {
    let Spread { runs, p5, p25, median, p75, p95, .. } = level.current;
    let shown = |value: Option<f64>| Text::from(value.map_or("-".into(), |value| amount(value, unit)));
    let [near, far] = if better == Better::Lower { [p75, p95] } else { [p25, p5] };
    let change = verdict(&level.median, &level.mean, unit, better, false);
    [words::thousands(runs).into(), shown(median), shown(near), shown(far), shown(level.other.median), change]
}

/// What the medians say, or the means where only they differ. It has the levels too if `in_full`.
pub(super) fn verdict(
    median: &Comparison,
    mean: &Comparison,
    unit: Option<&str>,
    better: Better,
    in_full: bool,
) -> Text {
    let is_clear = |it: &Comparison| matches!(it.direction, Direction::Rose | Direction::Fell);
    let (good, bad) = ((Tone::Good, "better"), (Tone::Bad, "worse"));
    let (rose, fell) = if better == Better::Lower { (bad, good) } else { (good, bad) };
    let value = &|value| amount(value, unit);
    let unit =
        Unit { value, change: &|by| format!("{}{}", if by < 0.0 { '-' } else { '+' }, value(by.abs())), rose, fell };
    match !is_clear(median) && is_clear(mean) {
        true => Text::from("the mean is ") + finding(mean, &unit, true),
        false => finding(median, &unit, in_full),
    }
}

impl Render for MetricRates {
    fn document(&self) -> Document {
        let (mut document, unit, span) = (Document::default(), self.unit.as_deref(), words::span(self.window_s * 1000));
        let other = if self.against.is_some() { "Against" } else { "Before" };
        let sides =
            self.against.as_ref().map_or(format!("the {span} before"), |scope| format!("the jobs with {scope}"));
        document.heading(format!("{}, most clearly worse first", self.metric));
        document.paragraph(format!("The last {span} against the median of {sides}, with the change's 95% interval."));
        let is_mixed = self
            .levels
            .iter()
            .any(|it| (&it.release, it.presubmits) != (&self.levels[0].release, self.levels[0].presubmits));
        let name = |row: &Row| {
            let variants = row.variants.iter().map(|(dimension, value)| format!("{dimension}={value}"));
            let place =
                Vec::from_iter(is_mixed.then(|| line(&row.release, row.presubmits)).into_iter().chain(variants));
            Text::from(&*row.test)
                + Text::dim(if place.is_empty() { String::new() } else { format!(" · {}", place.join(" ")) })
        };
        let mut table = Table::new(columns(other, self.better).chain([Column::caption("Test")]));
        for (row, newest) in self.levels.iter().filter_map(|row| Some((row, row.windows.last()?))) {
            table.row(cells(newest, unit, self.better).into_iter().chain([name(row)]));
        }
        if self.levels.is_empty() {
            document.paragraph("No run in those windows has a value.");
        }
        document.table(table);
        if self.omitted > 0 {
            document.paragraph(Text::dim(format!("… and {} more: --limit 0", words::thousands(self.omitted))));
        }
        for row in self.levels.iter().take(self.detailed) {
            let mut table = Table::new([Column::fixed("Up to")].into_iter().chain(columns(other, self.better)));
            row.windows
                .iter()
                .for_each(|it| table.row([it.end.to_string().into()].into_iter().chain(cells(it, unit, self.better))));
            document.subheading(name(row)).table(table);
        }
        document.bullets(self.notes.iter().map(Text::warning));
        document
    }

    fn records(&self) -> Option<Table> {
        let figures = ["runs", "p5", "p25", "median", "p75", "p95", "mean"];
        let titles =
            ["release", "presubmits", "test", "metric"].into_iter().map(String::from).chain(self.by.iter().cloned());
        let titles = titles
            .chain(["start", "end"].into_iter().chain(figures).map(String::from))
            .chain(figures.map(|it| format!("other_{it}")));
        let mut table = Table::new(titles.map(Column::fixed));
        for (row, level) in self.levels.iter().flat_map(|row| row.windows.iter().map(move |level| (row, level))) {
            let keys = [
                row.release.clone().unwrap_or_default(),
                row.presubmits.to_string(),
                row.test.clone(),
                self.metric.clone(),
            ];
            let figures = [level.current, level.other].into_iter().flat_map(
                |Spread { runs, p5, p25, median, p75, p95, mean }| {
                    [runs.to_string()].into_iter().chain([p5, p25, median, p75, p95, mean].map(exact))
                },
            );
            let variants = self.by.iter().map(|dimension| row.variants[dimension].clone());
            table.row(
                keys.into_iter().chain(variants).chain([level.start.rfc3339(), level.end.rfc3339()]).chain(figures),
            );
        }
        Some(table)
    }
}
