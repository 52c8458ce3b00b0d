//! Keeps a failing test from hiding the break of another with the same name.
//!
//! Cases that nothing tells apart share one row, which fails if any of them does. Where more of them fail than in the
//! run before, the larger number gets a row of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::repeats::Counted;
use crate::model::{Cases, Failure, History, JobIndex, RunIndex, TestIndex};

/// A row that fails in `failed`, and passes in every other run that has the test `of`.
pub struct Row {
    name: String,
    of: String,
    failed: Vec<RunIndex>,
}

fn row_name(test: &str, failed: u32) -> String {
    format!("{test} [{failed} cases at once]")
}

/// Finds the rows that the history needs, and sets its `failing_namesakes`. Retries must be settled already.
pub fn find(history: &mut History, counted: &[Counted]) -> Vec<Row> {
    let mut by_test = BTreeMap::<TestIndex, BTreeMap<RunIndex, Cases>>::new();
    for &Counted { test, run, cases } in counted {
        let failures = &history.failures[test];
        if failures.binary_search_by_key(&run, |failure| failure.run).is_ok_and(|place| !failures[place].flake) {
            by_test.entry(test).or_default().insert(run, cases);
        }
    }
    let (runs_of_job, mut rows) = (history.runs_of_jobs(), vec![]);
    for (test, results) in by_test {
        let (name, mut numbers) = (&history.tests[test], BTreeSet::new());
        for (&run, cases) in results.iter().filter(|(_, cases)| cases.passed > 0) {
            let job = history.runs[run].job;
            let later = &runs_of_job[job][runs_of_job[job].partition_point(|&other| other <= run)..];
            match later.iter().find(|&&next| history.ran(&history.runs[next], test)) {
                Some(next) if results.get(next).is_some_and(|next| next.failed > cases.failed) => {
                    numbers.insert(cases.failed + 1);
                }
                Some(_) => {}
                None => drop(history.failing_namesakes.insert((name.clone(), job), cases.failed)),
            }
        }
        rows.extend(numbers.into_iter().map(|number| Row {
            name: row_name(name, number),
            of: name.clone(),
            failed: results.iter().filter(|(_, cases)| cases.failed >= number).map(|(&run, _)| run).collect(),
        }));
    }
    rows.retain(|row| history.test_index(&row.name).is_none());
    rows
}

pub fn add(history: &mut History, rows: Vec<Row>) {
    if rows.is_empty() {
        return;
    }
    history.insert_tests(rows.iter().map(|row| row.name.clone()).collect());
    let mut rows_of = history.per_test(vec![]);
    for Row { name, of, failed } in rows {
        let Some((row, test)) = history.test_index(&name).zip(history.test_index(&of)) else { continue };
        rows_of[test].push(row);
        history.failures[row] = failed.into_iter().map(|run| Failure { run, flake: false, signature: 0 }).collect();
        if history.informing.contains(&of) {
            history.informing.insert(name);
        }
    }
    for roster in &mut history.rosters {
        let more: Vec<TestIndex> = roster.iter().flat_map(|&test| &rows_of[test]).copied().collect();
        roster.extend(more);
        roster.sort();
    }
}

/// The rows that a new run fails, if `failed` cases of the name `test` fail in it, and its job is among the `chosen`.
pub fn failed_rows(history: &History, test: &str, failed: u32, chosen: impl Fn(JobIndex) -> bool) -> Vec<String> {
    let standing = |job| history.failing_namesakes.get(&(test.to_owned(), job)).copied();
    let before = history.jobs.indices().filter(|&job| chosen(job)).filter_map(standing).min();
    let rows = (2..=failed).map(|number| (number, row_name(test, number)));
    let is_row = |(number, name): &(u32, String)| before == Some(number - 1) || history.test_index(name).is_some();
    rows.filter(is_row).map(|(_, name)| name).collect()
}
