//! The page of `onset test --html`.

use anyhow::Result;

use crate::analysis::test::{Dossier, Standing};
use crate::model::{Scope, Time, words};
use crate::render::format::html::{self, Chart, Series, Unit};
use crate::render::{Render, harmless};

impl Dossier {
    /// The charts of the first release, above what the terminal shows.
    pub fn page(&self) -> Result<String> {
        let mut document = self.document();
        // The page has the heading as its title.
        document.blocks.remove(0);
        html::page(&harmless(&self.test), &Vec::from_iter(self.releases.iter().take(1).flat_map(charts)), &document)
    }
}

fn charts(standing: &Standing) -> impl Iterator<Item = Chart> {
    let Standing { curves, incidents, split, metrics, .. } = standing;
    let series = move |(scope, points): &(Scope, Vec<(Time, f64)>)| Series {
        name: harmless(&standing.name_of(scope)),
        points: points.clone(),
    };
    let measures =
        [("Pass rate", Unit::Share, &curves.pass_rates), ("Median duration", Unit::Seconds, &curves.durations)];
    let of_metrics = metrics.iter().map(|it| (&*it.metric, Unit::named(it.unit.as_deref()), &it.curves.durations));
    let drawn = measures
        .into_iter()
        .chain(of_metrics)
        .filter(|(_, _, lines)| lines.iter().any(|(_, points)| !points.is_empty()));
    drawn.map(move |(measure, unit, lines)| Chart {
        title: harmless(&format!("{measure} in a sliding window of {}, UTC", words::span(curves.window))),
        unit,
        series: lines.iter().map(series).collect(),
        band: incidents.first().and_then(|incident| incident.began()).map(|onset| (onset.earliest, onset.latest)),
        marks: vec![],
        mark_name: "",
        key: split.as_ref().map(|split| (split.cut.at, "split".into())),
    })
}
