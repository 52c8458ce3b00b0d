//! The rule of Sippy's Component Readiness, which onset is compared with. For each test and combination of variants, it
//! compares the last week with all the runs before.

use std::collections::BTreeMap;

use crate::model::stats::fisher_drop;
use crate::model::{Counts, DAY, History, HistoryRun, TestIndex, Variants};

const WEEK: i64 = 7 * DAY;
const MIN_FAILURES: u32 = 3;
const MIN_DROP: f64 = 0.05;
const SIGNIFICANCE: f64 = 0.05;

/// Whether any run is older than the last week, so that the rule has something to compare with.
pub fn has_base(history: &History) -> bool {
    let starts = || history.runs.iter().map(|run| run.started_at);
    starts().min().zip(starts().max()).is_some_and(|(first, last)| last - first > WEEK)
}

pub struct Rule<'a> {
    history: &'a History,
    /// For each combination of variants and each set of tests, the number of runs before the last week and in it.
    cells: BTreeMap<&'a Variants, BTreeMap<u32, [u32; 2]>>,
}

impl<'a> Rule<'a> {
    pub fn new(history: &'a History) -> Rule<'a> {
        let mut cells = BTreeMap::<_, BTreeMap<_, [u32; 2]>>::new();
        for run in &history.runs {
            let rosters = cells.entry(&history.job_of(run).variants).or_default();
            rosters.entry(run.roster).or_default()[period(history, run)] += 1;
        }
        Rule { history, cells }
    }

    /// The combinations of variants in which the rule reports this test. Each is one row on Sippy's list.
    pub fn rows(&self, test: TestIndex) -> Vec<&'a Variants> {
        let history = self.history;
        let mut failures = BTreeMap::<_, [u32; 2]>::new();
        for failure in history.failures[test].iter().filter(|failure| !failure.flake) {
            let run = &history.runs[failure.run];
            failures.entry(&history.job_of(run).variants).or_default()[period(history, run)] += 1;
        }
        failures.retain(|variants, failures| failures[1] >= MIN_FAILURES && self.dropped(test, variants, *failures));
        failures.into_keys().collect()
    }

    fn dropped(&self, test: TestIndex, variants: &Variants, failures: [u32; 2]) -> bool {
        let [base, recent] = [0, 1].map(|period| {
            let has_test = |roster: u32| self.history.rosters[roster as usize].binary_search(&test).is_ok();
            let runs =
                self.cells[variants].iter().filter(|(roster, _)| has_test(**roster)).map(|(_, runs)| runs[period]);
            let runs = runs.sum();
            Counts { runs, passes: runs - failures[period] }
        });
        base.rate().zip(recent.rate()).is_some_and(|(before, now)| before - now > MIN_DROP)
            && fisher_drop(base, recent) < SIGNIFICANCE
    }
}

/// 0 before the last week, 1 in it.
fn period(history: &History, run: &HistoryRun) -> usize {
    usize::from(run.started_at >= history.as_of - WEEK)
}
