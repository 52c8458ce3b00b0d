//! Which failures a quarantine covers, and whether its test has become a hard failure or is healthy again.

use std::collections::{BTreeMap, BTreeSet};

use regex::RegexSet;
use rustc_hash::FxHashMap;

use super::flaky::{LEAST_CHANCE, LEAST_RATE, WINDOW_DAYS};
use super::outage::Outages;
use super::{test_name, way};
use crate::model::{Condition, DAY, History, HistoryRun, OWN_VERDICT, Quarantine, Quarantined, words};

/// A test is healthy once its passes in a row had less than this chance at its former rate. Judged.
const HEALTHY_CHANCE: f64 = 0.01;
/// The fewest passes in a row that make it healthy, and the fewest failures that make it a hard failure. Judged.
const FEWEST_PASSES: usize = 10;
const FEWEST_FAILURES: usize = 3;
/// A flake is taken to fail no more often than this, so that a test which always failed is a hard failure too. Judged.
const HIGHEST_RATE: f64 = 0.5;
/// A job has stopped running a test if main has gone on for this long without. Judged.
const SILENCE: i64 = 7 * DAY;

/// One result of the test on main.
struct Seen<'a> {
    history: &'a History,
    run: &'a HistoryRun,
    /// The way in which it went wrong, and whether it then passed on a retry.
    fault: Option<(&'a str, bool)>,
}

impl<'a> Seen<'a> {
    fn key(&self) -> ((&'a Option<String>, usize), &'a str) {
        (job_of(self), &self.run.id)
    }

    fn failed(&self) -> bool {
        self.fault.is_some_and(|(_, retried)| !retried)
    }
}

pub struct Cover<'a> {
    pub quarantine: &'a Quarantine,
    test: &'a str,
    /// By start, without outages.
    results: Vec<Seen<'a>>,
    /// The ways in which it failed up to the quarantine, and in which it needed a retry.
    ways: [BTreeSet<&'a str>; 2],
    histories: &'a [History],
}

impl<'a> Cover<'a> {
    /// By test. A row for a job or a CI step is no test, and has none. A test that fails whenever its quarantined subtest
    /// does has one too, for the ways in which it failed then.
    pub fn of_all(all: &'a [Quarantine], histories: &'a [History], steps: &RegexSet) -> FxHashMap<&'a str, Cover<'a>> {
        let of_main = histories.iter().filter(|history| !history.presubmits && !all.is_empty());
        let of_main = Vec::from_iter(of_main.map(|history| (history, Outages::of(history, steps))));
        let (mut covers, mut of_parents) = (vec![], vec![]);
        for quarantine in all.iter().filter(|it| is_test(&it.test, steps)) {
            let results = results_of(&quarantine.test, &of_main);
            let faults = flakes_of(results.iter().filter(|seen| seen.run.started_at <= quarantine.seen_until));
            let failed = BTreeSet::from_iter(faults.iter().filter(|seen| seen.failed()).map(|seen| seen.key()));
            for test in test_name::parents(&quarantine.test).filter(|it| is_test(it, steps) && !failed.is_empty()) {
                let results = results_of(test, &of_main);
                let then = Vec::from_iter(results.iter().filter(|it| it.failed() && failed.contains(&it.key())));
                if then.len() == failed.len() {
                    let ways = ways_of(&then);
                    of_parents.push((test, Cover { quarantine, test, results, ways, histories }));
                }
            }
            let (test, ways) = (&*quarantine.test, ways_of(&faults));
            covers.push((test, Cover { quarantine, test, results, ways, histories }));
        }
        of_parents.sort_by_key(|(_, cover)| cover.quarantine.in_force);
        of_parents.into_iter().chain(covers).collect()
    }

    /// Whether the quarantine is of this very test, and not of a subtest.
    pub fn is_own(&self) -> bool {
        self.test == self.quarantine.test
    }

    pub fn covers(&self, way: &str) -> bool {
        self.quarantine.in_force && self.knows(way)
    }

    /// The signatures of the ways that it covers.
    pub fn signatures(&self) -> BTreeSet<&'a str> {
        self.ways.iter().flatten().map(|way| way::signature(way)).collect()
    }

    fn knows(&self, way: &str) -> bool {
        let retries = self.ways[1].iter().filter(|retry| way::retry_shows(retry, way));
        way::is_known(way, &self.ways[0].iter().chain(retries).copied().collect())
    }

    /// Such as `quarantined until … (…)`, with a warning if the test is a hard failure.
    pub fn terms(&self) -> String {
        let Quarantine { expires, reason, .. } = self.quarantine;
        let hard = self.hard_streak().map(|streak| {
            format!(", but it has become a hard failure, with {} in a row on main", words::count(streak, "failure"))
        });
        let with = if self.is_own() { "" } else { " with its subtest" };
        format!("quarantined{with} until {expires} UTC ({reason}){}", hard.unwrap_or_default())
    }

    pub fn standing(&self) -> Quarantined {
        let troubled = BTreeSet::from_iter(self.running().filter(|it| it.fault.is_some()).map(job_of));
        let own = Vec::from_iter(self.running().filter(|it| troubled.is_empty() || troubled.contains(&job_of(it))));
        let passes = own.iter().rev().take_while(|seen| seen.fault.is_none()).count();
        let rate = recent_rate(&own[..own.len() - passes], |seen| seen.fault.is_some());
        let enough = runs_until(1.0 - rate, HEALTHY_CHANCE).max(FEWEST_PASSES);
        let (condition, streak) = match self.hard_streak() {
            Some(failures) => (Condition::HardFailure, failures),
            None if own.is_empty() => (Condition::NotRunning, 0),
            None if passes >= enough => (Condition::Healthy, passes),
            None => (Condition::StillFlaky, passes),
        };
        let is_other = |seen: &&Seen| seen.failed() && seen.fault.is_some_and(|(way, _)| !self.knows(way));
        Quarantined {
            quarantine: self.quarantine.clone(),
            condition,
            streak,
            runs_needed: (condition == Condition::StillFlaky).then(|| enough - passes),
            ways: self.signatures().into_iter().map(String::from).collect(),
            other_failures: self.results.iter().filter(is_other).count(),
        }
    }

    /// Its longest run of failures up to now, in all jobs or in one, if that is too long for a flake.
    fn hard_streak(&self) -> Option<usize> {
        let mut of_jobs = BTreeMap::<_, Vec<&Seen>>::new();
        self.running().for_each(|seen| of_jobs.entry(job_of(seen)).or_default().push(seen));
        let hard = |results: Vec<&Seen>| {
            let streak = results.iter().rev().take_while(|seen| seen.failed()).count();
            let rate = recent_rate(&results[..results.len() - streak], Seen::failed);
            Some(streak).filter(|&streak| streak >= runs_until(rate, LEAST_CHANCE).max(FEWEST_FAILURES))
        };
        of_jobs.into_values().chain([self.running().collect()]).filter_map(hard).max()
    }

    /// Its results in the jobs that still run it.
    fn running(&self) -> impl Iterator<Item = &Seen<'a>> {
        let now = self.histories.iter().filter(|it| !it.presubmits).filter_map(History::newest_start).max();
        let recent =
            self.results.iter().rev().take_while(|seen| now.is_none_or(|now| now - seen.run.started_at < SILENCE));
        let jobs = BTreeSet::from_iter(recent.map(job_of));
        self.results.iter().filter(move |seen| jobs.contains(&job_of(seen)))
    }
}

/// By start, without outages.
fn results_of<'a>(test: &str, histories: &[(&'a History, Outages)]) -> Vec<Seen<'a>> {
    let mut results = vec![];
    for &(history, ref outages) in histories {
        let Some(test) = history.test_index(test) else { continue };
        let faults = BTreeMap::from_iter(
            history.failures[test].iter().map(|it| (it.run, (history.way(test, it).as_str(), it.flake))),
        );
        let runs = history.runs.iter_enumerated().filter(|it| history.ran(it.1, test) && !outages.contains(it.0));
        results.extend(runs.map(|(index, run)| Seen { history, run, fault: faults.get(&index).copied() }));
    }
    results.sort_by_key(|seen| seen.run.started_at);
    results
}

/// The `results` that went wrong, less the breaks that were mended: those in a way that came only as one streak in each
/// job, which was long in some job and is over in all. If the test had no other, they stay.
fn flakes_of<'a, 'b>(results: impl Iterator<Item = &'b Seen<'a>>) -> Vec<&'b Seen<'a>> {
    let mut of_jobs = BTreeMap::<_, Vec<&Seen>>::new();
    results.for_each(|seen| of_jobs.entry(job_of(seen)).or_default().push(seen));
    let signature = |seen: &Seen<'a>| seen.fault.map(|(way, _)| way::signature(way));
    let (mut long, mut recurring) = (BTreeSet::new(), BTreeSet::new());
    for results in of_jobs.values() {
        let mut seen = BTreeSet::new();
        for streak in results.chunk_by(|a, b| signature(a) == signature(b)) {
            let way = signature(streak[0]);
            long.extend((streak.len() >= FEWEST_FAILURES).then_some(way));
            recurring.extend((!seen.insert(way)).then_some(way));
        }
        recurring.extend(results.last().map(|last| signature(last)));
    }
    let faults = of_jobs.into_values().flatten().filter(|seen| seen.fault.is_some());
    let (mended, others): (Vec<_>, Vec<_>) =
        faults.partition(|seen| long.contains(&signature(seen)) && !recurring.contains(&signature(seen)));
    if others.is_empty() { mended } else { others }
}

fn ways_of<'a>(faults: &[&Seen<'a>]) -> [BTreeSet<&'a str>; 2] {
    let mut ways = <[BTreeSet<&str>; 2]>::default();
    faults.iter().filter_map(|seen| seen.fault).for_each(|(way, retried)| _ = ways[usize::from(retried)].insert(way));
    ways
}

pub fn is_test(row: &str, steps: &RegexSet) -> bool {
    row != OWN_VERDICT && !steps.is_match(row)
}

fn job_of<'a>(seen: &Seen<'a>) -> (&'a Option<String>, usize) {
    (&seen.history.release, seen.run.job.index())
}

/// The share of `results` that are `bad`, in the [`WINDOW_DAYS`] up to the last of them.
fn recent_rate<'a>(results: &[&Seen<'a>], bad: impl Fn(&Seen<'a>) -> bool) -> f64 {
    let Some(last) = results.last() else { return HIGHEST_RATE };
    let recent = &results[results.partition_point(|it| last.run.started_at - it.run.started_at >= WINDOW_DAYS * DAY)..];
    (recent.iter().filter(|seen| bad(seen)).count() as f64 / recent.len() as f64).clamp(LEAST_RATE, HIGHEST_RATE)
}

/// How many runs in a row, each with this `chance`, are less likely than `limit`.
fn runs_until(chance: f64, limit: f64) -> usize {
    (limit.ln() / chance.ln()).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Time;
    use crate::model::testing::history;

    /// A run a day, of two tests. A space is a run without the quarantined one.
    fn standing(outcomes: &str) -> (Condition, usize, Option<usize>) {
        let runs = Vec::from_iter(outcomes.chars().map(|outcome| format!("{outcome}.")));
        let histories = [history(&Vec::from_iter(runs.iter().map(String::as_str)))];
        let test = histories[0].tests.raw[0].clone();
        let all =
            [Quarantine { test, reason: String::new(), expires: Time(0), in_force: true, seen_until: Time(9 * DAY) }];
        let standing = Cover::of_all(&all, &histories, &RegexSet::empty())[&*all[0].test].standing();
        (standing.condition, standing.streak, standing.runs_needed)
    }

    #[test]
    fn a_streak_counts_against_the_former_rate() {
        let flaky = ".F...F....";
        assert_eq!(standing(&format!("{flaky}FFF")), (Condition::StillFlaky, 0, Some(10)));
        assert_eq!(standing(&format!("{flaky}FFFF")), (Condition::HardFailure, 4, None));
        assert_eq!(standing(&format!("{flaky}.......")), (Condition::StillFlaky, 11, Some(1)));
        assert_eq!(standing(&format!("{flaky}........")), (Condition::Healthy, 12, None));
        assert_eq!(standing(&format!("{flaky}        ")), (Condition::NotRunning, 0, None));
        assert_eq!(standing("FFFFFFFFFF"), (Condition::HardFailure, 10, None));
    }
}
