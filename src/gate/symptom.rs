//! One way in which a payload may be broken, and the odds that it is.

use std::collections::BTreeSet;

use super::params::own::{BLOCK_ODDS, DOUBT_ODDS, MOST_RUNS_NEEDED, SEVERITIES};
use super::runs::Runs;
use super::{Cause, Effect, Reason};
use crate::model::stats::log_sum;
use crate::model::words::{count, list, percent};
use crate::model::{JobIndex, RunIndex, TestIndex, run_log_odds};

/// How many jobs a reason names.
const NAMED_JOBS: usize = 3;

/// A run that could show a symptom: whether it did (`hit`), and how likely that is without a break (`usual`).
#[derive(Clone, Copy)]
pub struct Trial {
    pub run: RunIndex,
    pub job: JobIndex,
    pub hit: bool,
    pub usual: f64,
}

impl Trial {
    fn log_odds(&self, severity: f64) -> f64 {
        run_log_odds(severity, self.usual, self.hit)
    }
}

/// A way in which the payload may be broken: in one test, or in the tests that one run failed together.
pub struct Symptom {
    pub tests: Vec<TestIndex>,
    pub prior: f64,
    pub trials: Vec<Trial>,
}

impl Symptom {
    fn failing_jobs(&self) -> BTreeSet<JobIndex> {
        self.trials.iter().filter(|trial| trial.hit).map(|trial| trial.job).collect()
    }

    /// A quick upper bound on [`Symptom::log_odds`], from the hits alone at the highest severity.
    pub fn may_raise_doubt(&self) -> bool {
        let hits = self.trials.iter().filter(|trial| trial.hit).map(|trial| trial.log_odds(SEVERITIES[0].0));
        self.prior.ln() + hits.sum::<f64>() + 1e-9 >= DOUBT_ODDS.ln()
    }

    /// The log odds of a break against none, summed over its severity and over whether it is in every job or only some.
    pub fn log_odds(&self) -> f64 {
        let mut trials = self.trials.clone();
        trials.sort_by_key(|trial| trial.job);
        let mut ways = vec![];
        for (severity, chance) in SEVERITIES {
            let of_job = |trials: &[Trial]| trials.iter().map(|trial| trial.log_odds(severity)).sum::<f64>();
            let by_job: Vec<f64> = trials.chunk_by(|a, b| a.job == b.job).map(of_job).collect();
            let half = (chance / 2.0).ln();
            ways.push(half + by_job.iter().sum::<f64>());
            // A break in only some jobs is in the likeliest one, and in each other with a chance of one half.
            let best = by_job.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let either = |job: f64| log_sum(&[job, 0.0]) - 2f64.ln();
            ways.push(half + best - either(best) + by_job.iter().copied().map(either).sum::<f64>());
        }
        self.prior.ln() + log_sum(&ways)
    }

    /// How many more passes, shared among the failing jobs, would bring the odds below [`DOUBT_ODDS`].
    fn runs_needed(mut self) -> usize {
        let hits: Vec<Trial> = self.trials.iter().copied().filter(|trial| trial.hit).collect();
        let settled = hits.iter().cycle().take(MOST_RUNS_NEEDED).position(|&trial| {
            self.trials.push(Trial { hit: false, ..trial });
            self.log_odds() < DOUBT_ODDS.ln()
        });
        settled.map_or(MOST_RUNS_NEEDED, |place| place + 1)
    }

    pub fn reason(self, runs: &Runs, log_odds: f64) -> Reason {
        let history = runs.history;
        let failing = self.failing_jobs();
        let mut jobs: Vec<String> =
            failing.iter().take(NAMED_JOBS).map(|&job| history.jobs[job].name.clone()).collect();
        jobs.extend((failing.len() > NAMED_JOBS).then(|| count(failing.len() - NAMED_JOBS, "other job")));
        let hits: Vec<&Trial> = self.trials.iter().filter(|trial| trial.hit).collect();
        let lead = &history.tests[self.tests[0]];
        let what = match self.tests.len() {
            1 => format!("\"{lead}\" failed"),
            tests => format!("Tests that usually pass ({tests} in one run, such as \"{lead}\") failed"),
        };
        let odds = match log_odds.exp() {
            odds if odds >= 1000.0 => "over 1,000".to_owned(),
            odds if odds >= BLOCK_ODDS => format!("{odds:.0}"),
            odds => format!("{odds:.1}"),
        };
        let text = format!(
            "{what} in {} of {} of {}, where {} is usual. The odds of a new break are {odds} to 1.",
            hits.len(),
            count(self.trials.iter().filter(|trial| failing.contains(&trial.job)).count(), "run"),
            list(jobs, "and"),
            percent(hits.iter().map(|trial| trial.usual).sum::<f64>() / hits.len() as f64),
        );
        let url = hits.first().and_then(|trial| history.runs[trial.run].url.clone());
        let (effect, runs_needed) = if log_odds >= BLOCK_ODDS.ln() {
            (Effect::Blocks, None)
        } else {
            (Effect::Holds, Some(self.runs_needed()))
        };
        Reason { url, runs_needed, ..Reason::new(effect, Cause::OwnRuns, text) }
    }
}
