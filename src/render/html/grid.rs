//! A readiness grid on the report's page.

use minijinja::{Value, context};

use crate::model::words;
use crate::nightly::{Cell, Grid, GridColumn, Readiness};
use crate::render::harmless;

pub fn grid(grid: &Grid) -> Value {
    let groups = || grid.columns.chunk_by(|a, b| a.dimension == b.dimension);
    let dimensions = groups().map(|group| context! { name => harmless(&group[0].dimension), span => group.len() });
    let columns = groups().flat_map(|group| group.iter().enumerate()).map(|(place, column)| {
        let value = if column.dimension.is_empty() { "all" } else { &column.value };
        context! { value => harmless(value), first => place == 0 }
    });
    let rows = grid.rows.iter().map(|row| {
        let cells = row.cells.iter().zip(&grid.columns).map(|(it, column)| cell(it, &row.component, column));
        context! { component => harmless(&row.component), cells => Value::from_iter(cells) }
    });
    let release = grid.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    context! {
        title => harmless(&format!("The last {}{release}", words::count(grid.days, "day"))),
        dimensions => Value::from_iter(dimensions),
        columns => Value::from_iter(columns),
        rows => Value::from_iter(rows),
        more => grid.more_rows,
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
