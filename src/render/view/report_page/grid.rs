//! A readiness grid on the report's page.

use std::cmp::Reverse;

use minijinja::{Value, context};

use crate::analysis::report::{Cell, Grid, GridColumn, Readiness};
use crate::model::{Incident, words};
use crate::render::harmless;

/// The dimensions that confine the most incidents come first, since a wide grid scrolls. If it is `one_of_several`, its
/// links keep to its release.
pub fn grid(grid: &Grid, incidents: &[Incident], one_of_several: bool, most_rows: usize) -> Value {
    let placed = Vec::from_iter(grid.columns.iter().enumerate());
    let mut groups = Vec::from_iter(placed.chunk_by(|a, b| a.1.dimension == b.1.dimension));
    groups.sort_by_key(|group| {
        let dimension = &group[0].1.dimension;
        let confined = incidents.iter().filter(|it| it.ended().is_none() && it.scope.0.contains_key(dimension));
        (!dimension.is_empty(), Reverse(confined.count()))
    });
    // What a link shows is just what the cells under it count.
    let link = |component: Option<&str>, variant: Option<String>| {
        let release = grid.release.as_deref().filter(|_| one_of_several);
        let state = Some("new,continuing,stale");
        address(
            "incidents",
            &[("variant", variant.as_deref()), ("component", component), ("release", release), ("state", state)],
        )
    };
    let all = grid.only_job.as_deref().unwrap_or("all jobs");
    let dimensions = groups.iter().map(|it| context! { name => harmless(&it[0].1.dimension), span => it.len() });
    let columns = groups.iter().flat_map(|group| group.iter().enumerate()).map(|(place, (_, column))| {
        let value = if column.dimension.is_empty() { all } else { &column.value };
        context! { value => harmless(value), first => place == 0, link => link(None, column.variant()) }
    });
    let rows = Vec::from_iter(grid.rows.iter().filter(|row| row.cells[0].state != Readiness::NoRuns).take(most_rows));
    let more = grid.more_rows + grid.rows.len() - rows.len();
    let rows = rows.into_iter().map(|row| {
        let cell = |&(at, column): &(usize, &GridColumn)| {
            let place = format!("{} on {}", row.component, column.variant().as_deref().unwrap_or(all));
            cell(&row.cells[at], &place, || link(Some(&row.component), column.variant()))
        };
        let cells = Value::from_iter(groups.iter().copied().flatten().map(cell));
        context! { component => harmless(&row.component), link => link(Some(&row.component), None), cells => cells }
    });
    let release = grid.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    context! {
        title => harmless(&format!("The last {}{release}", words::count(grid.days, "day"))),
        dimensions => Value::from_iter(dimensions),
        columns => Value::from_iter(columns),
        rows => Value::from_iter(rows),
        more => more,
    }
}

fn cell(cell: &Cell, place: &str, link: impl Fn() -> String) -> Value {
    let (sign, tone) = match cell.state {
        Readiness::Regressed => ("✕", "bad"),
        Readiness::Stale => ("○", "warning"),
        Readiness::Watched => ("?", "warning"),
        Readiness::Failing => ("!", "warning"),
        Readiness::Healthy => ("✓", "good"),
        Readiness::NoRuns => ("", ""),
    };
    let rate = words::rate_of(cell.counts);
    let (count, label, link) = match (cell.incidents.len(), cell.watched.first()) {
        (count @ 1.., _) => {
            (Some(count), format!("{place}: {}, {rate}", words::count(count, "incident")), Some(link()))
        }
        (0, Some(test)) => {
            let signs = words::count(cell.watched.len(), "watched sign");
            (None, format!("{place}: {signs}, {rate}"), Some(address("", &[("test", Some(test))])))
        }
        (0, None) => (None, rate, None),
    };
    context! { sign => sign, tone => tone, label => harmless(&label), count => count, link => link }
}

/// A place in the page, as `address.js` reads it.
fn address(place: &str, choices: &[(&str, Option<&str>)]) -> String {
    let chosen = choices.iter().filter_map(|&(key, value)| Some((key, harmless(value?))));
    format!("#{place}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(chosen).finish())
}
