//! The readiness grid: one release's components by variant.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use regex::RegexSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::struck::Struck;
use crate::analysis::Selection;
use crate::config::Config;
use crate::facts::owners::Owners;
use crate::model::{Counts, DAY, History, HistoryRun, Incident, Job, JobIndex, PerTest, Scope, State};

const DAYS: i64 = 7;
const MOST_DIMENSIONS: usize = 4;
/// A dimension with more values than this has columns only if no other has, and then takes the room of them all.
const MOST_VALUES: usize = 12;
/// Components without an incident are left out beyond this many rows.
const MOST_ROWS: usize = 80;
/// A test is hopeless in a job after this many failures and no pass.
const HOPELESS_RUNS: u32 = 3;
const STEPS: &str = "jobs and CI steps";
const OTHER: &str = "other";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Grid {
    pub release: Option<String>,
    /// Set if the first column is of one job alone.
    pub only_job: Option<String>,
    /// The counts are of this many days, up to the release's as-of time.
    pub days: i64,
    /// The first is for all jobs.
    pub columns: Vec<GridColumn>,
    /// By state, then by their worst incident, then by name.
    pub rows: Vec<GridRow>,
    /// How many components without an incident are left out.
    pub more_rows: usize,
}

/// One variant. In the column for all jobs, both fields are empty.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct GridColumn {
    pub dimension: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GridRow {
    pub component: String,
    /// One for each column.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Readiness {
    /// It has an open incident.
    Regressed,
    /// It has an incident whose tests stopped running.
    Stale,
    /// It has a sign that is too weak to be an incident yet.
    Watched,
    /// It has no incident, but most results are failures, or one test has only failed in some job.
    Failing,
    Healthy,
    NoRuns,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cell {
    pub state: Readiness,
    /// The runs and passes of the component's tests, added up.
    #[serde(flatten)]
    pub counts: Counts,
    /// The ids of its open and stale incidents, worst first.
    pub incidents: Vec<String>,
    /// The first test of each of its watched signs.
    pub watched: Vec<String>,
}

impl GridColumn {
    /// Such as `platform=gcp`. `None` for all jobs.
    pub fn variant(&self) -> Option<String> {
        (!self.dimension.is_empty()).then(|| format!("{}={}", self.dimension, self.value))
    }

    fn holds(&self, job: &Job) -> bool {
        self.dimension.is_empty() || job.value(&self.dimension) == Some(&self.value)
    }
}

impl Grid {
    /// `incidents` are those of `history`, with its watched signs, and only the selected jobs and tests count.
    pub(super) fn of(
        history: &History,
        incidents: &[&Incident],
        selection: &Selection,
        owners: &Owners,
        config: &Config,
    ) -> Result<Grid> {
        let wanted = &Scope::of(&selection.variants);
        let owners: Vec<Vec<String>> = history.tests.raw.par_iter().map(|test| owners.of_test(test)).collect();
        let components = components(history, &owners, config)?;
        let listed =
            BTreeSet::from_iter(components.iter().zip(&owners).filter(|it| selection.lists(it.1)).map(|it| it.0));
        let names: Vec<&str> = BTreeSet::from_iter(components.iter().map(String::as_str)).into_iter().collect();
        let row_of: PerTest<usize> =
            components.iter().map(|name| names.partition_point(|other| *other < &**name)).collect();
        let counts = tally(history, &row_of);
        let jobs: Vec<(JobIndex, &Job)> =
            history.jobs.iter_enumerated().filter(|(_, job)| wanted.contains(job)).collect();
        let struck = Struck::new(history);
        let columns = columns(jobs.iter().flat_map(|&(_, job)| struck.values(job)), incidents);

        let jobs_in = |column: &GridColumn| Vec::from_iter(jobs.iter().filter(|it| column.holds(it.1)).map(|it| it.0));
        let mut column_of = history.per_job(vec![]);
        for (place, column) in columns.iter().enumerate() {
            jobs_in(column).into_iter().for_each(|job| column_of[job].push(place));
        }
        // For each row its incidents, each with the columns that it shows in.
        let mut current = vec![vec![]; names.len()];
        for incident in incidents.iter().filter(|it| !it.state.is_over()) {
            let struck = struck.variants(incident);
            let shows = Vec::from_iter(columns.iter().map(|it| it.variant().is_none_or(|it| struck.contains(&it))));
            // A CI step fails whenever one of its tests does, so it counts only if it leads the incident.
            let own = incident.tests.iter().filter(|test| !test.step || test.name == incident.lead());
            let mut rows = BTreeMap::<usize, Vec<bool>>::new();
            for test in own.filter_map(|test| history.test_index(&test.name)) {
                let row = rows.entry(row_of[test]).or_insert_with(|| vec![false; columns.len()]);
                if incident.kind.is_measured() || history.tests[test] == incident.lead() {
                    row.clone_from(&shows);
                } else {
                    let since = history.failures[test].iter().rev().map(|it| &history.runs[it.run]);
                    let since = since.take_while(|run| incident.onset.is_none_or(|onset| run.at >= onset.earliest));
                    since.flat_map(|run| &column_of[run.job]).chain([&0]).for_each(|&it| row[it] = shows[it]);
                }
            }
            rows.into_iter().for_each(|(row, shows)| current[row].push((incident, shows)));
        }
        let mut totals = vec![vec![Recent::default(); columns.len()]; names.len()];
        for ((job, row), own) in counts {
            for &column in &column_of[job] {
                totals[row][column].counts += own.counts;
                totals[row][column].has_hopeless |= own.has_hopeless;
            }
        }

        let row = |(row, name): (usize, &&str)| {
            let cell = |(column, &Recent { counts: total, has_hopeless }): (usize, &Recent)| {
                let all = current[row].iter().filter(|(_, shows)| shows[column]).map(|(incident, _)| incident);
                let here = all.clone().filter(|it| !it.id.is_empty());
                let watched = Vec::from_iter(all.filter(|it| it.id.is_empty()).map(|sign| sign.lead().to_owned()));
                let state = match (here.clone().map(|incident| incident.state).min(), total.rate()) {
                    (Some(State::Open), _) => Readiness::Regressed,
                    (Some(_), _) => Readiness::Stale,
                    (None, _) if !watched.is_empty() => Readiness::Watched,
                    (None, _) if has_hopeless => Readiness::Failing,
                    (None, Some(..0.5)) => Readiness::Failing,
                    (None, Some(_)) => Readiness::Healthy,
                    (None, None) => Readiness::NoRuns,
                };
                Cell { state, counts: total, incidents: here.map(|incident| incident.id.clone()).collect(), watched }
            };
            GridRow { component: (*name).into(), cells: totals[row].iter().enumerate().map(cell).collect() }
        };
        let mut rows: Vec<GridRow> = names.iter().enumerate().map(row).collect();
        rows.retain(|row| listed.contains(&row.component));
        let ranks = FxHashMap::from_iter(incidents.iter().map(|it| &it.id).zip(0..));
        rows.sort_by_key(|row| (row.cells[0].state, row.cells[0].incidents.first().map(|id| ranks[id])));
        let kept = MOST_ROWS.max(rows.partition_point(|row| row.cells[0].state <= Readiness::Watched));
        let more_rows = rows.len().saturating_sub(kept);
        rows.truncate(kept);
        let only_job = Some(&jobs).filter(|jobs| jobs.len() == 1).map(|jobs| jobs[0].1.name.clone());
        Ok(Grid { release: history.release.clone(), only_job, days: DAYS, columns, rows, more_rows })
    }
}

/// Chooses the columns from each job's `variants`. Dimensions in a current incident's scope come first, then those that split the jobs most
/// evenly.
fn columns<'a>(variants: impl Iterator<Item = (&'a str, &'a str)>, incidents: &[&Incident]) -> Vec<GridColumn> {
    let mut dimensions = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for (dimension, value) in variants {
        *dimensions.entry(dimension).or_default().entry(value).or_default() += 1;
    }
    let has_narrow = dimensions.values().any(|it| (2..=MOST_VALUES).contains(&it.len()));
    let (most, widest) = if has_narrow { (MOST_DIMENSIONS, MOST_VALUES) } else { (1, MOST_DIMENSIONS * MOST_VALUES) };
    let mut dimensions = Vec::from_iter(dimensions.into_iter().filter(|(_, it)| (2..=widest).contains(&it.len())));
    dimensions.sort_by_key(|(dimension, values)| {
        let bounds =
            incidents.iter().any(|it| !it.state.is_over() && !it.id.is_empty() && it.scope.0.contains_key(*dimension));
        (!bounds, values.values().map(|jobs| jobs * jobs).sum::<usize>())
    });
    let variants = dimensions.into_iter().take(most).flat_map(|(dimension, values)| {
        values.into_keys().map(move |value| GridColumn { dimension: dimension.into(), value: value.into() })
    });
    [GridColumn::default()].into_iter().chain(variants).collect()
}

/// The recent results of some tests in some jobs.
#[derive(Clone, Copy, Default)]
struct Recent {
    counts: Counts,
    has_hopeless: bool,
}

/// The recent results of each job, by row.
fn tally(history: &History, row_of: &PerTest<usize>) -> FxHashMap<(JobIndex, usize), Recent> {
    let is_recent = |run: &&HistoryRun| history.as_of - run.started_at < DAYS * DAY;
    let mut alike = BTreeMap::<(JobIndex, u32), u32>::new();
    history.runs.iter().filter(is_recent).for_each(|run| *alike.entry((run.job, run.roster)).or_default() += 1);
    let mut all = FxHashMap::<_, Recent>::default();
    for (&(job, roster), runs) in &alike {
        for tests in history.rosters[roster as usize].chunk_by(|&a, &b| row_of[a] == row_of[b]) {
            let runs = runs * tests.len() as u32;
            all.entry((job, row_of[tests[0]])).or_default().counts += Counts { runs, passes: runs };
        }
    }
    for (test, failures) in history.failures.iter_enumerated() {
        let failed = failures.iter().filter(|failure| !failure.flake).map(|it| &history.runs[it.run]);
        let mut jobs = Vec::from_iter(failed.filter(is_recent).map(|run| run.job));
        jobs.sort_unstable();
        for (job, failed) in jobs.chunk_by(JobIndex::eq).map(|same| (same[0], same.len() as u32)) {
            let rosters = alike.range((job, 0)..=(job, u32::MAX));
            let runs =
                rosters.filter(|it| history.rosters[it.0.1 as usize].binary_search(&test).is_ok()).map(|it| it.1);
            let own = all.entry((job, row_of[test])).or_default();
            own.counts.passes -= failed;
            own.has_hopeless |= failed >= HOPELESS_RUNS && failed == runs.sum::<u32>();
        }
    }
    all
}

/// Each test's component: its `owners`, else by `[[suspects.map]]`, else by its name.
fn components(history: &History, owners: &[Vec<String>], config: &Config) -> Result<Vec<String>> {
    let map = &config.suspects.map;
    let (mapped, steps) = (RegexSet::new(map.iter().map(|it| &it.tests))?, config.detect.steps()?);
    let component = |(test, owners): (&String, &Vec<String>)| {
        let code = mapped.matches(test).iter().next().map(|index| &map[index]);
        match code.and_then(|code| code.components.first().or(code.repos.first())) {
            _ if !owners.is_empty() && !steps.is_match(test) => owners.join(" "),
            Some(name) => name.clone(),
            None if steps.is_match(test) => STEPS.into(),
            None => component_in(test).into(),
        }
    };
    Ok(history.tests.iter().zip(owners).map(component).collect())
}

/// The `[sig-…]` tag, else the suite or module: what comes before the last separator of the first word.
fn component_in(test: &str) -> &str {
    let tag = test.find("[sig-").and_then(|start| test[start + 1..].split_once(']')).map(|(tag, _)| tag);
    let word = test.split([' ', '[', '(']).next().unwrap_or_default();
    let module = word.rsplit_once("::").or_else(|| word.rsplit_once('.')).map(|(module, _)| module);
    tag.or(module).filter(|name| !name.is_empty()).unwrap_or(OTHER)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_gives_its_tag_or_module() {
        for (test, component) in [
            ("openshift-tests.[sig-network] pods v1.2 [Serial]", "sig-network"),
            ("pytest.tests.test_api.test_get[1.5]", "pytest.tests.test_api"),
            ("tests/test_api.py::test_get", "tests/test_api.py"),
            ("cart.adds 1.5 items", "cart"),
            ("adds 1.5 items", "other"),
        ] {
            assert_eq!(super::component_in(test), component);
        }
    }
}
