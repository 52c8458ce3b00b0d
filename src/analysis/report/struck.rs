//! The variants that an incident affects. The page's filter, its grid and its cards all go by this.

use std::collections::BTreeSet;

use crate::facts::coverage::hits;
use crate::model::{Finding, History, Job, JobIndex, Observation, Scope};

pub struct Struck<'a> {
    pub history: &'a History,
    /// The dimensions in which its jobs differ. If no variant tells them apart, it is their name.
    varying: BTreeSet<&'a str>,
}

impl<'a> Struck<'a> {
    pub fn new(history: &'a History) -> Struck<'a> {
        let varies = |dimension: &&str| {
            history.jobs.raw.windows(2).any(|pair| pair[0].value(dimension) != pair[1].value(dimension))
        };
        let all = BTreeSet::from_iter(history.jobs.iter().flat_map(|job| job.variants.keys().map(String::as_str)));
        let mut varying = BTreeSet::from_iter(all.into_iter().filter(varies));
        if varying.is_empty() {
            varying.extend(Some(Scope::JOB).filter(varies));
        }
        Struck { history, varying }
    }

    /// A job's value in each dimension that varies.
    pub fn values(&self, job: &'a Job) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.varying.iter().filter_map(|&dimension| Some((dimension, job.value(dimension)?)))
    }

    /// Each as `platform=gcp`. Where the incident has counts, [`Finding::shows_on`] decides. Any other value is affected if
    /// a run of it showed the incident.
    pub fn variants(&self, incident: &Finding) -> BTreeSet<String> {
        let counted = || incident.variants.iter().filter(|it| self.varying.contains(&*it.dimension));
        let values = counted().flat_map(|it| it.values.iter().map(|value| (&*it.dimension, value)));
        let affected =
            values.filter(|(dimension, it)| incident.shows_on(dimension, it)).map(|(key, it)| (key, &*it.value));
        let jobs = BTreeSet::from_iter(hits(incident).filter_map(|seen| job_of(seen, self.history)));
        let seen = jobs.into_iter().flat_map(|job| self.values(&self.history.jobs[job]));
        let others = seen.filter(|(key, _)| counted().all(|it| it.dimension != *key));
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
