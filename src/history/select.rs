//! Picks the runs that a view asks for, and sorts them into releases and jobs.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::View;
use crate::config::Config;
use crate::facts::misdated;
use crate::lake::{Snapshot, StoredRun};
use crate::model::{History, Job, JobIndex, PerJob, RunState, Scope, Time, UNKNOWN};

/// How many of the known values an error lists.
const LISTED: usize = 40;

/// A history that has its jobs but nothing else yet, and the runs that will go into it.
pub struct Selection {
    pub history: History,
    /// Each run's index among the stored runs, and its job.
    pub runs: Vec<(usize, JobIndex)>,
}

/// The runs with the same job name, stated release and stated variants.
struct Kind {
    release: Option<String>,
    job: Job,
    /// The finished ones in view: each one's position among the stored ones, and whether it is a presubmit.
    runs: Vec<(usize, bool)>,
}

/// Fails if the view names a release or variant that the lake does not have.
pub fn check(snapshot: &Snapshot, config: &Config, view: &View) -> Result<()> {
    if view.release.is_some() || !view.variants.is_empty() {
        select(&snapshot.runs()?, config, view)?;
    }
    Ok(())
}

/// One selection for each release, in the order of versions, with its presubmits after it. `stored` are oldest first.
pub fn select(stored: &[StoredRun], config: &Config, view: &View) -> Result<Vec<Selection>> {
    let mut kinds = classify(stored, config, view.as_of);
    if let Some(wanted) = &view.release {
        let mut known: Vec<&str> = kinds.iter().filter_map(|kind| kind.release.as_deref()).collect();
        known.sort_by(|a, b| natural_order(a, b));
        known.dedup();
        ensure!(known.contains(&wanted.as_str()), "the lake has no runs of release {wanted:?}; it has {}", list(known));
        kinds.retain(|kind| kind.release == view.release);
    }
    let scope = scope(&kinds, &view.variants)?;

    let mut groups = BTreeMap::<(&Option<String>, bool), Vec<(usize, usize)>>::new();
    for (index, kind) in kinds.iter().enumerate() {
        let mut sides = [vec![], vec![]];
        kind.runs.iter().for_each(|&(place, is_presubmit)| sides[usize::from(is_presubmit)].push((place, index)));
        for (presubmits, runs) in [false, true].into_iter().zip(sides).filter(|(_, runs)| !runs.is_empty()) {
            groups.entry((&kind.release, presubmits)).or_default().extend(runs);
        }
    }
    let mut selections = Vec::new();
    for ((release, presubmits), runs) in groups {
        let mut starts: Vec<Time> = runs.iter().map(|&(place, _)| stored[place].run.started_at).collect();
        starts.sort_unstable();
        let as_of = view.as_of.or(misdated::usual_span(&starts).map(|(_, newest)| newest)).unwrap_or(Time(0));
        let present = runs.chunk_by(|a, b| a.1 == b.1).map(|same| same[0].1);
        let (jobs, numbers) = number_jobs(&kinds, present.collect(), &scope);
        let runs: Vec<_> = runs.into_iter().filter_map(|(place, kind)| Some((place, *numbers.get(&kind)?))).collect();
        if !runs.is_empty() {
            let history = History { release: release.clone(), presubmits, as_of, jobs, ..History::default() };
            selections.push(Selection { history, runs });
        }
    }
    selections.sort_by(|a, b| release_order(&a.history.release, &b.history.release));
    Ok(selections)
}

fn classify(stored: &[StoredRun], config: &Config, as_of: Option<Time>) -> Vec<Kind> {
    let (mut kinds, mut seen, mut latest) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
    let now = Time::now();
    for (place, StoredRun { run, .. }) in stored.iter().enumerate() {
        let mut look_up = || {
            *seen.entry((&run.job, &run.release, &run.variants)).or_insert_with(|| {
                let (release, variants) = config.classify(&run.job, run.release.as_deref(), &run.variants);
                kinds.push(Kind { release, job: Job { name: run.job.clone(), variants }, runs: Vec::new() });
                kinds.len() - 1
            })
        };
        // Most runs are of the same kind as their job's previous run. Checking that first avoids hashing their variants.
        let (like, index) = latest.entry(&run.job).or_insert_with(|| (run, look_up()));
        if (&like.release, &like.variants) != (&run.release, &run.variants) {
            *index = look_up();
        }
        *like = run;
        if run.state == RunState::Finished
            && run.started_at.in_view(as_of)
            && !misdated::is_in_the_future(run.started_at, now)
        {
            kinds[*index].runs.push((place, run.pr.is_some()));
        }
    }
    kinds
}

/// A job's value in a dimension, which may be [`UNKNOWN`].
pub fn value_of<'a>(job: &'a Job, dimension: &str) -> &'a str {
    job.value(dimension).unwrap_or(UNKNOWN)
}

/// The wanted variants as a scope. Fails if one does not exist, so that a typing error is not taken for good news.
fn scope(kinds: &[Kind], wanted: &[(String, String)]) -> Result<Scope> {
    let mut scope = Scope::default();
    for (dimension, value) in wanted {
        let mut dimensions = BTreeSet::from([Scope::JOB]);
        dimensions.extend(kinds.iter().flat_map(|kind| kind.job.variants.keys()).map(String::as_str));
        if !dimensions.contains(dimension.as_str()) {
            bail!("no job has the variant dimension {dimension:?}; there are {}", list(dimensions));
        }
        let values: BTreeSet<&str> = kinds.iter().map(|kind| value_of(&kind.job, dimension)).collect();
        ensure!(values.contains(value.as_str()), "no job has {dimension}={value}; the values are {}", list(values));
        scope.0.entry(dimension.clone()).or_default().push(value.clone());
    }
    Ok(scope)
}

/// The jobs in scope among the `present` kinds, all with the same dimensions, and the number of each kind's job.
fn number_jobs(kinds: &[Kind], present: BTreeSet<usize>, scope: &Scope) -> (PerJob<Job>, FxHashMap<usize, JobIndex>) {
    let dimensions: BTreeSet<&String> = present.iter().flat_map(|&kind| kinds[kind].job.variants.keys()).collect();
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for kind in present {
        let job = &kinds[kind].job;
        if scope.0.iter().all(|(dimension, values)| values.iter().any(|value| value == value_of(job, dimension))) {
            let values: Vec<&str> = dimensions.iter().map(|dimension| value_of(job, dimension)).collect();
            alike.entry((&job.name, values)).or_default().push(kind);
        }
    }
    let (mut jobs, mut numbers) = (PerJob::new(), FxHashMap::default());
    for ((name, values), kinds) in alike {
        numbers.extend(kinds.into_iter().map(|kind| (kind, jobs.next_idx())));
        let variants = dimensions.iter().zip(values).map(|(&dimension, value)| (dimension.clone(), value.to_owned()));
        jobs.push(Job { name: name.clone(), variants: variants.collect() });
    }
    (jobs, numbers)
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=LISTED => names.join(", "),
        count => format!("{} and {} more", names[..LISTED].join(", "), count - LISTED),
    }
}

/// Sorts runs without a release first, and then releases by version.
pub fn release_order(a: &Option<String>, b: &Option<String>) -> Ordering {
    natural_order(a.as_deref().unwrap_or_default(), b.as_deref().unwrap_or_default())
}

/// Compares stretches of digits as numbers, so that 4.9 comes before 4.10.
fn natural_order(a: &str, b: &str) -> Ordering {
    fn parts(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let stretches = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        stretches.map(|part| (if part[0].is_ascii_digit() { part.len() } else { usize::MAX }, part))
    }
    parts(a).cmp(parts(b))
}
