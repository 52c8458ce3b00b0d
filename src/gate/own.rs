//! Whether a payload's own runs are worse than their baseline. The answer is the odds of its likeliest new break.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::{Baseline, total};
use super::params::baseline::FEWEST_RUNS;
use super::params::own::{ACCIDENT_RATE, BURST_REPEAT_ONE_IN, DOUBT_ODDS, PRIOR_ODDS, SMALLEST_BURST};
use super::policy::Roles;
use super::runs::Runs;
use super::symptom::{Symptom, Trial};
use super::{Cause, Effect, Reason};
use crate::model::words::count;
use crate::model::{Counts, Incident, JobIndex, Kind, RunIndex, TestIndex};

/// One of the payload's runs, and its failures that nothing explains.
struct OwnRun {
    run: RunIndex,
    job: JobIndex,
    failed: Vec<TestIndex>,
}

/// What a payload's `own` runs say against it. The failures of the `carried` incidents have been judged already.
pub fn reasons(runs: &Runs, own: &[RunIndex], carried: &[&Incident], roles: &Roles) -> Vec<Reason> {
    if own.iter().all(|&run| runs.summaries[run].failed.is_empty()) {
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
                    .any(|known| known.name == *name(test) && (!known.step || has_only_steps(incident)))
        };
        let can_block = roles.is_blocking(job) && roles.blocks_on(Kind::PassRate);
        let failed = runs.summaries[run].failed.iter().filter(|&&test| !carried.iter().any(|it| explains(it, test)));
        let (serious, other) = failed.partition(|&&test| can_block && !roles.policy.only_informs(history, name(test)));
        let job = history.runs[run].job;
        blocking.extend(can_block.then_some(OwnRun { run, job, failed: serious }));
        informing.push(OwnRun { run, job, failed: other });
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

/// Whether the incident is about steps that fail by themselves, and not because tests fail.
fn has_only_steps(incident: &Incident) -> bool {
    incident.tests.iter().all(|test| test.step)
}

fn judge(runs: &Runs, baseline: &Baseline, own: &[OwnRun]) -> Option<Reason> {
    let history = runs.history;
    let failed: BTreeSet<TestIndex> = own.iter().flat_map(|run| run.failed.iter().copied()).collect();
    let pasts: BTreeMap<TestIndex, _> = failed.into_iter().map(|test| (test, baseline.counts(test))).collect();
    let (known, new): (BTreeMap<_, _>, BTreeMap<_, _>) =
        pasts.into_iter().partition(|(_, past)| total(past).runs >= FEWEST_RUNS);

    let weighed = symptoms(runs, baseline, own, &known)
        .into_iter()
        .filter(Symptom::may_raise_doubt)
        .map(|symptom| (symptom.log_odds(), symptom));
    if let Some((log_odds, symptom)) = weighed.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|it| it.0 >= DOUBT_ODDS.ln()) {
        return Some(symptom.reason(runs, log_odds));
    }
    // A test with no past is excused only by passing in another run of the same job.
    own.iter().find_map(|run| {
        let passes = |other: &OwnRun, test: TestIndex| {
            other.job == run.job
                && runs.ran(other.run, test)
                && runs.summaries[other.run].failed.binary_search(&test).is_err()
        };
        // A run with no test results counts as a missing run, which `missing.rs` judges.
        let mut failed = run.failed.iter().filter(|_| runs.summaries[run.run].tests > 0);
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
    own: &[OwnRun],
    known: &BTreeMap<TestIndex, BTreeMap<JobIndex, Counts>>,
) -> Vec<Symptom> {
    // The payload's runs that ran `enough` of these tests. A run is a hit if that many failed.
    let trials = |tests: &[TestIndex], enough: usize, usual: &dyn Fn(&OwnRun) -> f64| {
        let mut trials = vec![];
        for run in own {
            if tests.iter().filter(|&&test| runs.ran(run.run, test)).count() >= enough {
                let hit = tests.iter().filter(|test| run.failed.binary_search(test).is_ok()).count() >= enough;
                trials.push(Trial { run: run.run, job: run.job, hit, usual: usual(run) });
            }
        }
        trials
    };
    // The prior is shared among all tests, since the break could have been in any of them.
    let searched = own.iter().map(|run| runs.summaries[run.run].tests).max().unwrap_or(0).max(own.len()).max(1) as f64;
    let is_outage = |run: &OwnRun| runs.outages.would_contain(run.run, run.failed.len());
    let has_outage = own.iter().any(is_outage);
    let singles = known.iter().map(|(&test, past)| {
        // In an outage, a test's failure is no rarer than the outages that fail it. The outage is weighed as a burst.
        let (rates, outage_rates) = (baseline.test_rates(past), has_outage.then(|| baseline.outage_rates(test)));
        let outage_rate =
            |run: &OwnRun| outage_rates.as_ref().filter(|_| is_outage(run)).map_or(0.0, |it| it[&run.job]);
        let trials = trials(&[test], 1, &|run| rates[&run.job].max(outage_rate(run)));
        Symptom { tests: vec![test], prior: PRIOR_ODDS / searched, trials }
    });
    let bursts = own.iter().filter_map(|run| {
        let steady = |test: &TestIndex| known.contains_key(test) && baseline.is_steady(run.job, *test);
        let tests: Vec<TestIndex> = run.failed.iter().copied().filter(steady).collect();
        let rates = baseline.burst_rates(&tests);
        let least = if runs.outages.is_most_of(run.run, run.failed.len()) { ACCIDENT_RATE } else { 0.0 };
        (tests.len() >= SMALLEST_BURST).then(|| Symptom {
            trials: trials(&tests, (tests.len() / BURST_REPEAT_ONE_IN).max(SMALLEST_BURST), &|run| {
                rates[&run.job].max(least)
            }),
            prior: PRIOR_ODDS,
            tests,
        })
    });
    singles.chain(bursts).collect()
}
