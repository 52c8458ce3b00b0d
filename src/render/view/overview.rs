//! A report's gaps, freshness, verdicts, readiness grids and flakes.

use super::gate::decision;
use super::payloads::why;
use crate::analysis::report::{Cell, Grid, Overview, Readiness, Report, Standing};
use crate::model::{HOUR, Payload, words};
use crate::render::{Column, Document, Table, Text};

/// What the report is narrowed to, and how old its data is.
pub(super) fn basis(Overview { chosen, freshness, .. }: &Overview, document: &mut Document) {
    if !chosen.is_empty() {
        let chosen = words::list(chosen, "and");
        document.paragraph(Text::warning(format!("This report is only of {chosen}, but its verdicts go by all runs.")));
    }
    document.bullets(freshness.iter().map(|it| {
        let age = if it.age_hours == 0 { "under an hour".into() } else { words::span(it.age_hours * HOUR) };
        let runs = words::count(it.runs_in_last_day, "run");
        let line = format!("The newest run{} is {age} old; {runs} started in the last day.", of(&it.release));
        if it.old { Text::warning(line) } else { line.into() }
    }));
}

pub(super) fn verdicts(streams: &[Standing], document: &mut Document) {
    if streams.is_empty() {
        return;
    }
    let noun = Payload::noun(&streams[0].newest.payload);
    let columns = [&*format!("Newest {noun}"), "Verdict", "Last fit to ship"].map(Column::fixed);
    let mut table = Table::new(columns.into_iter().chain([Column::caption("Why")]));
    for Standing { newest, last_fit_to_ship, .. } in streams {
        let fit = last_fit_to_ship.as_deref().map_or("none", Payload::short_name);
        table.row([
            Payload::short_name(&newest.payload).into(),
            decision(newest.verdict),
            fit.into(),
            why(newest).into(),
        ]);
    }
    document.heading(format!("{}s", Payload::title(&streams[0].newest.payload))).table(table);
}

/// Adds a table for each dimension, since all columns together would be too wide for a page.
pub(super) fn grid(grid: &Grid, document: &mut Document) {
    document.heading(format!("Readiness{}", of(&grid.release)));
    document.paragraph(format!(
        "Pass rates of the last {} days, with the open and stale incidents and the watched signs.",
        grid.days
    ));
    let places: Vec<usize> = (0..grid.columns.len()).collect();
    for places in places.chunk_by(|&a, &b| grid.columns[a].dimension == grid.columns[b].dimension) {
        let dimension = &*grid.columns[places[0]].dimension;
        let all = dimension.is_empty();
        let titles = places.iter().map(|&place| {
            Column::prose(if all { grid.only_job.as_deref().unwrap_or("All jobs") } else { &grid.columns[place].value })
        });
        let corner = if all { "Component".into() } else { format!("By {dimension}") };
        let mut table = Table::new([Column::name(corner)].into_iter().chain(titles));
        for row in &grid.rows {
            // Only a component with trouble is worth breaking down.
            if all || places.iter().any(|&place| row.cells[place].state < Readiness::Healthy) {
                let cells = places.iter().map(|&place| cell(&row.cells[place], all));
                table.row([Text::from(&row.component)].into_iter().chain(cells));
            }
        }
        document.table(table);
    }
    if grid.more_rows > 0 {
        document
            .paragraph(Text::dim(format!("… and {} without an incident.", words::count(grid.more_rows, "component"))));
    }
}

fn cell(cell: &Cell, with_ids: bool) -> Text {
    let rate = if with_ids || cell.counts.runs == 0 { words::rate_of(cell.counts) } else { words::rate(cell.counts) };
    let incidents =
        if with_ids { words::list_first(&cell.incidents, 5) } else { words::count(cell.incidents.len(), "incident") };
    match cell.state {
        Readiness::Regressed => Text::bad(format!("{rate}, {incidents}")),
        Readiness::Stale => Text::warning(format!("{rate}, stale: {incidents}")),
        Readiness::Watched => Text::warning(format!("{rate}, watched")),
        Readiness::Failing => Text::warning(format!("{rate}, failing")),
        Readiness::Healthy => rate.into(),
        Readiness::NoRuns => Text::dim(rate),
    }
}

/// Empty if there are neither flakes nor quarantines.
pub(super) fn flakes(Overview { flakes, more_flakes, only_retried, quarantined, grids, .. }: &Overview) -> Document {
    let mut document = Document::default();
    if !flakes.is_empty() || !quarantined.is_empty() {
        document.heading("Flaky tests");
        super::flakes::list(flakes, *more_flakes, grids.len() > 1, &mut document);
        super::flakes::only_retried(*only_retried, &mut document);
        super::quarantine::list(quarantined, &mut document);
    }
    document
}

fn of(release: &Option<String>) -> String {
    release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default()
}

/// The warning for a report that lacks some input.
pub(super) fn gap(report: &Report) -> Option<String> {
    let refused = report.refused.len();
    (refused > 0).then(|| format!("This report is incomplete: {} could not be read.", words::count(refused, "source")))
}
