//! Trial builds: broken code with some changes reverted, in a stream that has nothing else. They never landed, so their
//! runs speak of those changes and of nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::revert;
use super::timing::Tally;
use crate::facts::coverage::{self, Coverage};
use crate::facts::way;
use crate::model::stats::median;
use crate::model::words::count;
use crate::model::{
    Catalog, Change, Failure, Finding, History, Kind, Observation, ObservedRun, Payload, RevertResult, RunIndex,
    TestChange, TestIndex,
};

pub struct Trial<'a> {
    pub payload: &'a Payload,
    /// The [`Change::key`] of each change that it reverts.
    reverted: FxHashSet<String>,
}

/// The payloads of the streams in which every payload only reverts changes of other streams, by reverts that those lack.
pub fn all(catalog: &Catalog) -> Vec<Trial<'_>> {
    let mut streams = BTreeMap::<&str, Vec<&Payload>>::new();
    catalog.payloads.iter().for_each(|payload| streams.entry(&payload.stream).or_default().push(payload));
    let of_stream =
        |payloads: Vec<_>| payloads.into_iter().map(|it| Trial::of(it, catalog)).collect::<Option<Vec<_>>>();
    streams.into_values().filter_map(of_stream).flatten().collect()
}

impl<'a> Trial<'a> {
    fn of(payload: &'a Payload, catalog: &Catalog) -> Option<Trial<'a>> {
        let (own, mut reverted, mut streams) = (payload.changes.as_ref()?, FxHashSet::default(), FxHashSet::default());
        let others = || {
            let others = catalog.payloads.iter().filter(|it| it.stream != payload.stream);
            others.flat_map(|other| other.changes.iter().flatten().map(move |change| (other, change)))
        };
        for revert in own {
            let targets = Some(revert::targets(&revert.title)).filter(|targets| !targets.is_empty())?;
            let is_named = |it: &Change| it.repo == revert.repo && targets.iter().any(|target| target.is(it));
            for (other, change) in others().filter(|it| is_named(it.1)) {
                reverted.insert(change.key());
                streams.insert(&other.stream);
            }
        }
        let has_landed = |revert: &Change| {
            let mut earlier =
                others().filter(|it| it.0.created_at <= payload.created_at && streams.contains(&it.0.stream));
            earlier.any(|it| it.1.key() == revert.key())
        };
        (!reverted.is_empty() && !own.iter().all(has_landed)).then_some(Trial { payload, reverted })
    }

    /// Whether it was built while the finding's cause was there.
    pub fn bears_on(&self, finding: &Finding) -> bool {
        !matches!(coverage::in_scope(finding, self.payload.created_at), Coverage::BeganLater | Coverage::WasOver)
    }
}

/// The runs of `trials` that tell of the finding's first test, in one of its jobs. The `history` must have the trials' runs.
pub fn runs(finding: &Finding, history: &History, trials: &[Trial]) -> Vec<Observation> {
    let names = FxHashSet::from_iter(trials.iter().filter(|it| it.bears_on(finding)).map(|it| &*it.payload.name));
    let Some(lead) = finding.tests.first().filter(|_| !names.is_empty()) else { return vec![] };
    let usual = FxHashMap::from_iter(finding.trace.observations.iter().map(|seen| (&seen.job, seen.usual)));
    let of_trial = |run: &RunIndex| history.runs[*run].payload.as_deref().is_some_and(|name| names.contains(name));
    let runs = history.runs.indices().filter(of_trial);
    let hits: Vec<_> = match (finding.kind.is_measured(), history.test_index(&lead.name)) {
        (true, _) => at_the_bad_level(finding, lead, history, runs),
        (false, Some(test)) => failing_alike(finding, test, history, runs),
        (false, None) => vec![],
    };
    let observe = |(run, hit)| {
        let run = ObservedRun::of(history, run);
        Some(Observation { usual: *usual.get(&run.job)?, run: Arc::new(run), hit })
    };
    hits.into_iter().filter_map(observe).collect()
}

/// Whether the test failed in each run as it does in the finding. A run in which it failed in another way tells nothing.
fn failing_alike(
    finding: &Finding,
    test: TestIndex,
    history: &History,
    runs: impl Iterator<Item = RunIndex>,
) -> Vec<(RunIndex, bool)> {
    let hits = FxHashSet::from_iter(coverage::hits(finding).map(|seen| (&seen.job, &seen.run_id)));
    let signature = |failure: &Failure| &*history.signatures[failure.signature as usize];
    let known = history.failures[test].iter().filter(|it| hits.contains(&key(history, it.run)));
    let known = BTreeSet::from_iter(known.map(signature));
    let judge = |run| match history.failure(run, test).filter(|it| !it.flake || finding.kind == Kind::FlakeRate) {
        Some(failure) => way::is_known(signature(failure), &known).then_some((run, true)),
        None => history.ran(&history.runs[run], test).then_some((run, false)),
    };
    runs.filter_map(judge).collect()
}

/// A run's job and id.
fn key(history: &History, run: RunIndex) -> (&String, &String) {
    (&history.job_of(&history.runs[run]).name, &history.runs[run].id)
}

/// Whether each run's value is nearer to those of its job's runs that show the problem than to the others.
fn at_the_bad_level(
    finding: &Finding,
    lead: &TestChange,
    history: &History,
    runs: impl Iterator<Item = RunIndex>,
) -> Vec<(RunIndex, bool)> {
    let readings = match &lead.metric {
        Some(metric) => {
            history.metrics.iter().find(|it| it.test == lead.name && it.metric == metric.name).map(|it| &it.readings)
        }
        None => history.test_index(&lead.name).and_then(|test| history.timings.get(test)),
    };
    let key = |run| key(history, run);
    let values = FxHashMap::from_iter(readings.into_iter().flatten().map(|it| (key(it.run), f64::from(it.value))));
    let mut levels = FxHashMap::<_, Vec<f64>>::default();
    for seen in &finding.trace.observations {
        levels.entry((&seen.job, seen.hit)).or_default().extend(values.get(&(&seen.job, &seen.run_id)));
    }
    let judge = |run: RunIndex| {
        let value = values.get(&key(run))?;
        let mut distance = |hit| Some((median(levels.get_mut(&(key(run).0, hit))?)? - value).abs());
        Some((run, distance(true)? < distance(false)?))
    };
    runs.filter_map(judge).collect()
}

/// What the trials have shown about one finding.
pub(super) struct Outcomes<'a>(Vec<(&'a Trial<'a>, Tally)>);

impl<'a> Outcomes<'a> {
    /// `runs` are from [`runs`].
    pub fn new(finding: &Finding, trials: &'a [Trial<'a>], runs: &[Observation]) -> Outcomes<'a> {
        let tally = |trial: &Trial| {
            let own = runs.iter().filter(|seen| seen.payload.as_deref() == Some(&trial.payload.name));
            own.map(|seen| Tally::of(seen, &finding.trace)).fold(Tally::default(), Tally::plus)
        };
        let mut all = Vec::from_iter(trials.iter().filter(|it| it.bears_on(finding)).map(|it| (it, tally(it))));
        all.sort_by_key(|it| (it.0.reverted.len(), it.0.payload.created_at));
        Outcomes(all)
    }

    /// What they say of a change, and a reason. The smallest trial that helped has the cause, in those of its changes that
    /// no other trial has cleared.
    pub fn of(&self, change: &Change) -> Option<(RevertResult, String)> {
        let key = change.key();
        let with =
            |key: &String, is: fn(&Tally) -> bool| self.0.iter().find(|it| it.0.reverted.contains(key) && is(&it.1));
        let cleared = |key: &String| with(key, Tally::is_still_broken);
        let helped = self.0.iter().find(|it| it.1.is_mended());
        // If each was cleared alone, there are several causes.
        let has_cause = |trial: &Trial| {
            trial.reverted.contains(&key)
                && (cleared(&key).is_none() || trial.reverted.iter().all(|it| cleared(it).is_some()))
        };
        let (result, start, (trial, tally)) = match (helped.filter(|it| has_cause(it.0)), cleared(&key)) {
            (Some(trial), _) => (RevertResult::Helped, "reverting it helped", trial),
            (None, Some(trial)) => (RevertResult::Cleared, "cleared: reverting it did not help", trial),
            (None, None) => (RevertResult::Awaited, "its revert needs more runs", with(&key, |it| !it.is_mended())?),
        };
        let (name, runs) = (Payload::short_name(&trial.payload.name), count(tally.runs, "run"));
        let shown = match tally.runs {
            0 => format!("{name} has none"),
            _ => format!("the problem shows in {} of {runs} of {name}", tally.hits),
        };
        Some((result, format!("{start} ({shown})")))
    }
}
