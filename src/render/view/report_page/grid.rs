//! A readiness grid on the report's page.

use std::cmp::Reverse;

use minijinja::{Value, context};

use crate::analysis::report::{Cell, Grid, GridColumn, Readiness};
use crate::model::{Incident, words};
use crate::render::harmless;

/// The dimensions that confine the most incidents come first, since a wide grid scrolls.
pub fn grid(grid: &Grid, incidents: &[Incident]) -> Value {
    let placed = Vec::from_iter(grid.columns.iter().enumerate());
    let mut groups = Vec::from_iter(placed.chunk_by(|a, b| a.1.dimension == b.1.dimension));
    groups.sort_by_key(|group| {
        let dimension = &group[0].1.dimension;
        let confined = incidents.iter().filter(|it| it.ended().is_none() && it.scope.0.contains_key(dimension));
        (!dimension.is_empty(), Reverse(confined.count()))
    });
    let dimensions = groups.iter().map(|it| context! { name => harmless(&it[0].1.dimension), span => it.len() });
    let columns = groups.iter().flat_map(|group| group.iter().enumerate()).map(|(place, (_, column))| {
        let value = if column.dimension.is_empty() { "all jobs" } else { &column.value };
        context! { value => harmless(value), first => place == 0 }
    });
    let (idle, rows): (Vec<_>, Vec<_>) = grid.rows.iter().partition(|row| row.cells[0].state == Readiness::NoRuns);
    let rows = rows.into_iter().map(|row| {
        let cells = groups.iter().copied().flatten().map(|&(at, column)| cell(&row.cells[at], &row.component, column));
        context! { component => harmless(&row.component), cells => Value::from_iter(cells) }
    });
    let release = grid.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    context! {
        title => harmless(&format!("The last {}{release}", words::count(grid.days, "day"))),
        dimensions => Value::from_iter(dimensions),
        columns => Value::from_iter(columns),
        rows => Value::from_iter(rows),
        more => grid.more_rows + idle.len(),
    }
}

fn cell(cell: &Cell, component: &str, column: &GridColumn) -> Value {
    let (sign, tone) = match cell.state {
        Readiness::Regressed => ("✕", "bad"),
        Readiness::Stale => ("○", "warning"),
        Readiness::Failing => ("!", "warning"),
        Readiness::Healthy => ("✓", "good"),
        Readiness::NoRuns => ("", ""),
    };
    let mut label = words::rate_of(cell.counts);
    if !cell.incidents.is_empty() {
        let place = match &*column.dimension {
            "" => "all jobs".into(),
            dimension => format!("{dimension}={}", column.value),
        };
        label = format!("{component} on {place}: {}, {label}", words::count(cell.incidents.len(), "incident"));
    }
    let incidents = Value::from_iter(cell.incidents.iter().map(String::as_str));
    context! { sign => sign, tone => tone, label => harmless(&label), incidents => incidents }
}
