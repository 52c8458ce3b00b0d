//! The tests that the page can look up, packed for its script.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::listed::{Facets, Listed};
use crate::analysis::report::Overview;
use crate::analysis::report::directory::{DAYS, Entry, MOST_INCIDENTS, Rate};
use crate::model::{Counts, words};
use crate::render::format::html;
use crate::render::harmless;
use crate::render::view::test::health;

/// The most tests in the page, and the most bytes that they may take.
const MOST_TESTS: usize = 60_000;
const MOST_BYTES: usize = 1_500_000;
const NAME_CHARS: usize = 150;

/// What `tests.js` reads.
#[derive(Serialize)]
struct Packed<'a> {
    days: usize,
    tests: Vec<Test>,
    /// Rows of a place, 1 if it differs, and the runs, passes and retries of each window. Many tests have the same.
    tables: Vec<Vec<[u32; 8]>>,
    places: Vec<String>,
    /// Ids with the present one last, a state, a summary and the test that it is about.
    incidents: Vec<(Vec<String>, &'static str, String, String)>,
    /// For the incidents that get no card, with their first tests.
    listed: Vec<(&'a Facets, String)>,
}

/// A name, release, verdict, reason, owners, day of the last run, incidents, notes, table and percentage for each day.
#[derive(Serialize)]
struct Test(String, String, String, String, String, String, Vec<String>, Vec<String>, usize, Vec<Option<u8>>);

/// The packed text, and how many of the least worrying tests it leaves out.
pub fn pack(overview: &Overview, listed: &[Listed]) -> Result<(String, usize)> {
    let all = &overview.directory.tests;
    let mut kept = all.len().min(MOST_TESTS);
    loop {
        let text = html::packed(&first(overview, listed, &all[..kept]))?;
        if text.len() <= MOST_BYTES || kept == 0 {
            return Ok((text, all.len() - kept));
        }
        kept = kept * (MOST_BYTES / 100 * 90) / text.len();
    }
}

fn first<'a>(
    Overview { directory, quarantined, .. }: &Overview,
    listed: &'a [Listed],
    entries: &[Entry],
) -> Packed<'a> {
    let in_force = quarantined.iter().map(|it| &it.standing.quarantine).filter(|it| it.in_force);
    let until = FxHashMap::from_iter(in_force.map(|it| (&it.test, it.expires)));
    let (mut tables, mut known) = (vec![], FxHashMap::<&[Rate], usize>::default());
    let mut tests = vec![];
    for it in entries {
        let table = *known.entry(&it.rates).or_insert_with(|| {
            tables.push(it.rates.iter().map(row).collect());
            tables.len() - 1
        });
        let quarantine = until.get(&it.name).map(|until| format!("It is quarantined until {}.", until.date()));
        tests.push(Test(
            harmless(&it.name),
            harmless(it.release.as_deref().unwrap_or_default()),
            health(it.verdict).plain(),
            harmless(&it.reason),
            harmless(&words::list(&it.owners, "and")),
            it.last_run.map(|time| time.date()).unwrap_or_default(),
            it.incidents.clone(),
            it.notes.iter().map(|note| harmless(note)).chain(quarantine).collect(),
            table,
            it.days.iter().map(|day: &Counts| day.rate().map(|rate| (rate * 100.0) as u8)).collect(),
        ));
    }
    Packed {
        days: DAYS,
        listed: listed
            .iter()
            .take(MOST_INCIDENTS)
            .map(|it| (&it.facets, harmless(&words::excerpt(it.incident.lead_id(), NAME_CHARS))))
            .collect(),
        tests,
        tables,
        places: directory.places.iter().map(|place| harmless(place)).collect(),
        incidents: directory
            .incidents
            .iter()
            .map(|it| (it.ids.clone(), it.state.name(), harmless(&it.summary), harmless(&it.lead)))
            .collect(),
    }
}

fn row(&Rate { place, windows: [a, b], differs }: &Rate) -> [u32; 8] {
    [place as u32, differs.into(), a.counts.runs, a.counts.passes, a.flakes, b.counts.runs, b.counts.passes, b.flakes]
}
