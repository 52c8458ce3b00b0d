//! The variants that an incident affects. The page's filter, its grid and its cards all go by this.

use std::collections::BTreeSet;

use crate::facts::coverage::hits;
use crate::model::{Finding, History, JobIndex, Observation, Scope};

pub struct Struck<'a> {
    pub history: &'a History,
    /// The dimensions in which its jobs differ.
    varying: BTreeSet<&'a String>,
}

impl<'a> Struck<'a> {
    pub fn new(history: &'a History) -> Struck<'a> {
        let first = history.jobs.first().map(|job| &job.variants);
        let all = history.jobs.iter().flat_map(|job| &job.variants);
        let others = all.filter(|(dimension, value)| first.and_then(|first| first.get(*dimension)) != Some(value));
        Struck { history, varying: others.map(|(dimension, _)| dimension).collect() }
    }

    /// Each as `platform=gcp`. Where the incident has counts, [`Finding::shows_on`] decides. Any other value is affected if
    /// a run of it showed the incident.
    pub fn variants(&self, incident: &Finding) -> BTreeSet<String> {
        let counted = || incident.variants.iter().filter(|it| it.dimension != Scope::JOB);
        let values = counted().flat_map(|it| it.values.iter().map(|value| (&it.dimension, value)));
        let affected =
            values.filter(|(dimension, it)| incident.shows_on(dimension, it)).map(|(key, it)| (key, &it.value));
        let jobs = BTreeSet::from_iter(hits(incident).filter_map(|seen| job_of(seen, self.history)));
        let seen = jobs.into_iter().flat_map(|job| &self.history.jobs[job].variants);
        let others = seen.filter(|(key, _)| self.varying.contains(key) && counted().all(|it| it.dimension != **key));
        BTreeSet::from_iter(affected.chain(others))
            .into_iter()
            .map(|(dimension, value)| format!("{dimension}={value}"))
            .collect()
    }
}

/// A name may stand for several jobs, so this looks up the run.
fn job_of(seen: &Observation, history: &History) -> Option<JobIndex> {
    let key = (seen.at, seen.started_at);
    let later = &history.runs.raw[history.runs.raw.partition_point(|run| (run.at, run.started_at) < key)..];
    let mut same = later.iter().take_while(|run| (run.at, run.started_at) == key);
    same.find(|run| run.id == seen.run_id && history.job_of(run).name == seen.job).map(|run| run.job)
}
