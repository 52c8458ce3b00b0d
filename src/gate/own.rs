//! Whether a payload's own runs are worse than their baseline: one figure, the odds of its likeliest new break.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::{Baseline, FEWEST_RUNS, total};
use super::policy::Roles;
use super::runs::Runs;
use super::{Cause, Effect, Reason};
use crate::model::stats::log_sum;
use crate::model::words::{count, list, percent};
use crate::model::{Counts, Incident, JobIndex, Kind, RunIndex, TestIndex, run_log_odds};

/// The odds that a payload brings a new break, before its runs are seen.
const PRIOR: f64 = 0.1;
/// The share of runs that a break strikes, and the chance of each share.
const SEVERITIES: [(f64, f64); 3] = [(0.98, 0.5), (0.7, 0.3), (0.35, 0.2)];
/// The odds of a break from which a payload is blocked, and from which it cannot ship.
const BLOCK: f64 = 10.0;
const DOUBT: f64 = 0.5;
/// No estimate of the runs needed goes beyond this.
const MOST_RUNS: usize = 99;
/// How many jobs a reason names.
const NAMED_JOBS: usize = 3;

/// One of the payload's runs, and its failures that nothing explains.
struct Own {
    run: RunIndex,
    job: JobIndex,
    failed: Vec<TestIndex>,
}

/// A run that could show a symptom.
#[derive(Clone, Copy)]
struct Look {
    run: RunIndex,
    job: JobIndex,
    hit: bool,
    usual: f64,
}

impl Look {
    fn log_odds(&self, severity: f64) -> f64 {
        run_log_odds(severity, self.usual, self.hit)
    }
}

/// A way in which the payload may be broken: in one test, or in the tests that one run failed together.
struct Symptom {
    tests: Vec<TestIndex>,
    prior: f64,
    looks: Vec<Look>,
}

/// `carried` are the incidents whose failures have been judged already.
pub fn reasons(runs: &Runs, own: &[RunIndex], carried: &[&Incident], roles: &Roles) -> Vec<Reason> {
    if own.iter().all(|&run| runs.facts[run].failed.is_empty()) {
        return vec![];
    }
    let history = runs.history;
    let baseline = Baseline::new(runs, own);
    let (mut blocking, mut informing) = (vec![], vec![]);
    for &run in own {
        let job = history.job_of(&history.runs[run]);
        if roles.is_summary(&job.name) {
            continue;
        }
        let name = |test: TestIndex| &history.tests[test];
        let explains = |incident: &&Incident, test: TestIndex| {
            !matches!(incident.kind, Kind::Duration | Kind::FlakeRate)
                && incident.scope.contains(job)
                && incident
                    .tests
                    .iter()
                    .any(|known| known.name == *name(test) && (!known.step || runs_on_steps(incident)))
        };
        let can_block = roles.is_blocking(job) && roles.blocks_on(Kind::PassRate);
        let failed = runs.facts[run].failed.iter().filter(|&&test| !carried.iter().any(|it| explains(it, test)));
        let (serious, other) =
            failed.partition(|&&test| can_block && !roles.policy.informing_tests.is_match(name(test)));
        let job = history.runs[run].job;
        blocking.extend(can_block.then_some(Own { run, job, failed: serious }));
        informing.push(Own { run, job, failed: other });
    }
    let warning = judge(runs, &baseline, &informing).into_iter().map(|reason| Reason {
        effect: Effect::Warns,
        text: format!("{} This cannot block.", reason.text),
        runs_needed: None,
        ..reason
    });
    let settle = |reason: Reason| match reason.runs_needed {
        Some(needed) => {
            Reason { text: format!("{} {} would settle it.", reason.text, count(needed, "more passing run")), ..reason }
        }
        None => reason,
    };
    judge(runs, &baseline, &blocking).into_iter().map(settle).chain(warning).collect()
}

/// Its steps fail by themselves, and do not merely echo its tests.
fn runs_on_steps(incident: &Incident) -> bool {
    incident.tests.iter().all(|test| test.step)
}

fn judge(runs: &Runs, baseline: &Baseline, own: &[Own]) -> Option<Reason> {
    let history = runs.history;
    let failed: BTreeSet<TestIndex> = own.iter().flat_map(|run| run.failed.iter().copied()).collect();
    let pasts: BTreeMap<TestIndex, _> = failed.into_iter().map(|test| (test, baseline.counts(test))).collect();
    let (known, new): (BTreeMap<_, _>, BTreeMap<_, _>) =
        pasts.into_iter().partition(|(_, past)| total(past).runs >= FEWEST_RUNS);

    let weighed = symptoms(runs, baseline, own, &known)
        .into_iter()
        .filter(Symptom::may_raise_doubt)
        .map(|symptom| (symptom.log_odds(), symptom));
    if let Some((log_odds, symptom)) = weighed.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|it| it.0 >= DOUBT.ln()) {
        return Some(symptom.reason(runs, log_odds));
    }
    // A test with no past is excused only by passing in another run of the same job.
    own.iter().find_map(|run| {
        let passes = |other: &Own, test: TestIndex| {
            other.job == run.job
                && runs.ran(other.run, test)
                && runs.facts[other.run].failed.binary_search(&test).is_err()
        };
        // A run with no test results is missing rather than worse.
        let mut failed = run.failed.iter().filter(|_| runs.facts[run.run].size > 0);
        let test = failed.find(|&test| new.contains_key(test) && !own.iter().any(|other| passes(other, *test)))?;
        let (name, run) = (&history.tests[*test], &history.runs[run.run]);
        let text = format!("\"{name}\" failed in {}, with too few earlier runs to compare.", history.job_of(run).name);
        Some(Reason { url: run.url.clone(), runs_needed: Some(1), ..Reason::new(Effect::Holds, Cause::OwnRuns, text) })
    })
}

/// `known` has each failed test's past, by job.
fn symptoms(
    runs: &Runs,
    baseline: &Baseline,
    own: &[Own],
    known: &BTreeMap<TestIndex, BTreeMap<JobIndex, Counts>>,
) -> Vec<Symptom> {
    let wholesale = baseline.wholesale_rates();
    let looks = |tests: &[TestIndex], enough: usize, usual: &BTreeMap<JobIndex, f64>| -> Vec<Look> {
        let ran = |run: &&Own| tests.iter().filter(|&&test| runs.ran(run.run, test)).count() >= enough;
        let look = |&Own { run, job, ref failed }: &Own| {
            let accident = if runs.facts[run].wholesale { wholesale[&job] } else { 0.0 };
            let hit = tests.iter().filter(|test| failed.binary_search(test).is_ok()).count() >= enough;
            Look { run, job, hit, usual: usual[&job].max(accident) }
        };
        own.iter().filter(ran).map(look).collect()
    };
    // The break could have been in any test, which is what allows for looking at them all.
    let searched = own.iter().map(|run| runs.facts[run.run].size).max().unwrap_or(0).max(own.len()).max(1) as f64;
    let singles = known.iter().map(|(&test, past)| Symptom {
        tests: vec![test],
        prior: PRIOR / searched,
        looks: looks(&[test], 1, &baseline.test_rates(past)),
    });
    let bursts = own.iter().filter_map(|run| {
        let steady = |test: &TestIndex| known.contains_key(test) && baseline.is_steady(run.job, *test);
        let tests: Vec<TestIndex> = run.failed.iter().copied().filter(steady).collect();
        (tests.len() > 1).then(|| Symptom {
            looks: looks(&tests, (tests.len() / 4).max(2), &baseline.burst_rates(tests.len())),
            prior: PRIOR,
            tests,
        })
    });
    singles.chain(bursts).collect()
}

impl Symptom {
    fn struck_jobs(&self) -> BTreeSet<JobIndex> {
        self.looks.iter().filter(|look| look.hit).map(|look| look.job).collect()
    }

    /// Its odds cannot beat those of its hits alone at the highest severity, which are far quicker to work out.
    fn may_raise_doubt(&self) -> bool {
        let hits = self.looks.iter().filter(|look| look.hit).map(|look| look.log_odds(SEVERITIES[0].0));
        self.prior.ln() + hits.sum::<f64>() + 1e-9 >= DOUBT.ln()
    }

    /// For a break against none, summed over its severity and over whether it strikes every job or only some.
    fn log_odds(&self) -> f64 {
        let mut looks = self.looks.clone();
        looks.sort_by_key(|look| look.job);
        let mut ways = vec![];
        for (severity, chance) in SEVERITIES {
            let of_job = |looks: &[Look]| looks.iter().map(|look| look.log_odds(severity)).sum::<f64>();
            let by_job: Vec<f64> = looks.chunk_by(|a, b| a.job == b.job).map(of_job).collect();
            let half = (chance / 2.0).ln();
            ways.push(half + by_job.iter().sum::<f64>());
            // Only some: the likeliest job, and each other with one chance in two.
            let best = by_job.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let either = |job: f64| log_sum(&[job, 0.0]) - 2f64.ln();
            ways.push(half + best - either(best) + by_job.iter().copied().map(either).sum::<f64>());
        }
        self.prior.ln() + log_sum(&ways)
    }

    /// How many passes, dealt out among the struck jobs, would bring the odds below doubt.
    fn runs_needed(mut self) -> usize {
        let hits: Vec<Look> = self.looks.iter().copied().filter(|look| look.hit).collect();
        let settled = hits.iter().cycle().take(MOST_RUNS).position(|&look| {
            self.looks.push(Look { hit: false, ..look });
            self.log_odds() < DOUBT.ln()
        });
        settled.map_or(MOST_RUNS, |place| place + 1)
    }

    fn reason(self, runs: &Runs, log_odds: f64) -> Reason {
        let history = runs.history;
        let struck = self.struck_jobs();
        let mut jobs: Vec<String> = struck.iter().take(NAMED_JOBS).map(|&job| history.jobs[job].name.clone()).collect();
        jobs.extend((struck.len() > NAMED_JOBS).then(|| count(struck.len() - NAMED_JOBS, "other job")));
        let hits: Vec<&Look> = self.looks.iter().filter(|look| look.hit).collect();
        let lead = &history.tests[self.tests[0]];
        let what = match self.tests.len() {
            1 => format!("\"{lead}\" failed"),
            tests => format!("Tests that usually pass ({tests} in one run, such as \"{lead}\") failed"),
        };
        let odds = match log_odds.exp() {
            odds if odds >= 1000.0 => "over 1,000".to_owned(),
            odds if odds >= BLOCK => format!("{odds:.0}"),
            odds => format!("{odds:.1}"),
        };
        let text = format!(
            "{what} in {} of {} of {}, where {} is usual. The odds of a new break are {odds} to 1.",
            hits.len(),
            count(self.looks.iter().filter(|look| struck.contains(&look.job)).count(), "run"),
            list(jobs, "and"),
            percent(hits.iter().map(|look| look.usual).sum::<f64>() / hits.len() as f64),
        );
        let url = hits.first().and_then(|look| history.runs[look.run].url.clone());
        let (effect, runs_needed) =
            if log_odds >= BLOCK.ln() { (Effect::Blocks, None) } else { (Effect::Holds, Some(self.runs_needed())) };
        Reason { url, runs_needed, ..Reason::new(effect, Cause::OwnRuns, text) }
    }
}
