//! Comparing a release with a base release. The base's runs are put in front of the release's own, and whatever the
//! usual search finds at the join has been worse from the start.

use std::collections::BTreeSet;

use once_cell::sync::Lazy;
use regex::Regex;

use crate::detect::params::base_release::PAUSE;
use crate::model::{
    Failure, Finding, History, HistoryRun, Job, JobIndex, Kind, PerJob, PerRun, PerTest, TestIndex, Time, UNKNOWN,
};

static VERSION: Lazy<Option<Regex>> = Lazy::new(|| Regex::new(r"\d+\.\d+").ok());

/// The base's runs followed by the release's own, as one history, and the time of the last of the base's.
pub fn prepend(base: &History, history: &History) -> Option<(History, Time)> {
    let successors: PerJob<Option<JobIndex>> = base.jobs.iter().map(|job| successor(job, base, history)).collect();
    let kept = || base.runs.iter_enumerated().filter_map(|(place, run)| Some((place, run, successors[run.job]?)));
    let base_end = history.runs.first()?.at - PAUSE;
    let shift = base_end - kept().next_back()?.1.at;
    let mut new_place = base.per_run(None);
    let mut runs = PerRun::new();
    for (place, run, job) in kept() {
        new_place[place] = Some(runs.next_idx());
        let roster = run.roster + history.rosters.len() as u32;
        runs.push(HistoryRun {
            job,
            roster,
            at: run.at + shift,
            started_at: run.started_at + shift,
            stream: "".into(),
            ..run.clone()
        });
    }
    let offset = runs.len();
    runs.extend(history.runs.iter().map(|run| HistoryRun { stream: "".into(), ..run.clone() }));

    let same_test: PerTest<Option<TestIndex>> = base.tests.iter().map(|name| history.test_index(name)).collect();
    let rosters = base.rosters.iter().map(|roster| roster.iter().filter_map(|&test| same_test[test]).collect());
    let failures = history.tests.iter().zip(&history.failures).map(|(name, own)| {
        let earlier = base.test_index(name).into_iter().flat_map(|test| &base.failures[test]);
        let earlier = earlier.filter_map(|failure| {
            let signature =
                history.signatures.binary_search(&base.signatures[failure.signature as usize]).unwrap_or(0) as u32;
            Some(Failure { run: new_place[failure.run]?, signature, ..*failure })
        });
        earlier.chain(own.iter().map(|failure| Failure { run: failure.run + offset, ..*failure })).collect()
    });
    let joined = History {
        release: history.release.clone(),
        presubmits: history.presubmits,
        as_of: history.as_of,
        jobs: history.jobs.clone(),
        tests: history.tests.clone(),
        rosters: history.rosters.iter().cloned().chain(rosters).collect(),
        failures: failures.collect(),
        signatures: history.signatures.clone(),
        runs,
        ..History::default()
    };
    Some((joined, base_end))
}

/// The job of `history` that carries on from a job of the base: the one whose name differs only in versions, or else
/// one with the same variants that has no such match in the base.
fn successor(job: &Job, base: &History, history: &History) -> Option<JobIndex> {
    let without_versions = |job: &Job| {
        VERSION.as_ref().map_or(job.name.clone(), |version| version.replace_all(&job.name, "").into_owned())
    };
    let variants = |job: &Job| -> BTreeSet<(String, String)> {
        let known = job.variants.iter().filter(|(dimension, value)| *value != UNKNOWN && *dimension != "from_release");
        known.map(|(dimension, value)| (dimension.clone(), value.clone())).collect()
    };
    let (name, kind) = (without_versions(job), variants(job));
    let alike: Vec<(JobIndex, &Job)> =
        history.jobs.iter_enumerated().filter(|(_, other)| variants(other) == kind).collect();
    let is_orphan =
        |other: &Job| !kind.is_empty() && !base.jobs.iter().any(|job| without_versions(job) == without_versions(other));
    let namesake = alike.iter().find(|(_, other)| without_versions(other) == name);
    let renamed = || {
        history
            .jobs
            .iter_enumerated()
            .find(|(_, other)| without_versions(other) == name && other.name != job.name)
            .map(|(place, _)| place)
    };
    namesake
        .map(|(place, _)| *place)
        .or_else(renamed)
        .or_else(|| alike.iter().find(|(_, other)| is_orphan(other)).map(|(place, _)| *place))
}

/// An incident of the joined history as `below-window_factors`, if it began with the release's first runs.
pub fn from_the_start(mut incident: Finding, base_end: Time) -> Option<Finding> {
    let onset = incident.onset.take()?;
    // A good run of the release before the likeliest onset means that it broke later.
    let good_start = incident.trace.observations.iter().any(|seen| seen.at > base_end && seen.at <= onset.earliest);
    incident.trace.observations.retain(|seen| seen.at > base_end);
    incident.trace.onset.clear();
    incident.examples.retain(|example| example.started_at > base_end);
    incident.signatures.retain(|message| message.example.started_at > base_end);
    incident.kind = Kind::BelowBaseline;
    (onset.latest > base_end && !good_start && !incident.examples.is_empty()).then_some(incident)
}
