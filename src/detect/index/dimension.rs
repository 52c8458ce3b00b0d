//! One dimension of the jobs' variants, such as `platform`. Its values are numbered, so sums by value compare no text.

use std::collections::BTreeSet;

use crate::model::{Job, PerJob, UNKNOWN};

pub struct Dimension<'a> {
    pub name: &'a str,
    /// Ascending.
    pub values: Vec<&'a str>,
    /// Each job's position in `values`.
    pub of_job: PerJob<usize>,
}

impl<'a> Dimension<'a> {
    pub fn new(name: &'a str, jobs: &'a PerJob<Job>, value: impl Fn(&'a Job) -> &'a str) -> Dimension<'a> {
        let named: Vec<&str> = jobs.iter().map(value).collect();
        let values = Vec::from_iter(named.iter().copied().collect::<BTreeSet<_>>());
        let of_job = named.iter().map(|own| values.partition_point(|other| other < own)).collect();
        Dimension { name, values, of_job }
    }

    /// Every dimension that the jobs have.
    pub fn all(jobs: &'a PerJob<Job>) -> Vec<Dimension<'a>> {
        let names = jobs.first().into_iter().flat_map(|job| job.variants.keys());
        names
            .map(|name| Dimension::new(name, jobs, |job| job.variants.get(name).map_or(UNKNOWN, String::as_str)))
            .collect()
    }
}
