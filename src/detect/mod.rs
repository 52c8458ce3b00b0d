//! Finds incidents in a history by asking which scope and which moment explain its failures best.
//!
//! Everything here is pure: no I/O and no clock. `docs/method.md` describes the model and its stages, which are
//! `index`, `math`, `search`, `group`, `kinds`, `describe` and `follow`. Numbers go through `measures`. Every threshold is in `params`.
//!
//! The words used throughout:
//!
//! - A run is a *hit* for a test if it shows the symptom that is searched for, such as a failure, and else a *miss*.
//! - A *series* is one test's hits and misses over the runs. A *signal* is one symptom's series for every test.
//! - A *window* is a scope with a range of runs. An *episode* is a window with more hits than usual.
//! - A cause *strikes* a run if it shows there. Its *severity* is the share of the runs in its window that it strikes.
//! - A *group* is the tests that share a cause, with their episode. Each group becomes one finding.

mod describe;
mod follow;
mod group;
mod index;
mod kinds;
mod math;
mod measures;
mod params;
mod search;
mod symptom;

use anyhow::Result;
use rayon::prelude::*;

use self::describe::duplicates;
pub use self::describe::other_releases::{other_releases, other_releases_note};
pub use self::describe::silence::stopped_jobs;
use self::index::Index;
use self::index::signal::Signal;
use self::kinds::{base_release, new_tests, outage, streaks};
use self::measures::Measures;
use self::symptom::Symptom;
use crate::facts::same_incident::Announced;
use crate::model::{DetectSettings, Finding, History, Time};

/// What the detector found in one history.
#[derive(Debug, Default)]
pub struct Detection {
    /// The findings with enough evidence to be incidents.
    pub incidents: Vec<Finding>,
    /// The findings that are too weak to open an incident, but can keep one open.
    pub watching: Vec<Finding>,
    /// Numbers that have lately got better, and stayed so.
    pub improvements: Vec<Finding>,
    /// The jobs that have stopped reporting, with their last runs' starts.
    pub silent_jobs: Vec<(String, Time)>,
}

/// Finds the incidents of every kind. With a `base`, also what has been worse than there from the start. Each of the
/// `announced` incidents of this history is among the findings, in whatever state.
pub fn detect(
    history: &History,
    base: Option<&History>,
    settings: &DetectSettings,
    announced: &[Announced],
) -> Result<Detection> {
    let patterns = settings.steps()?;
    let index = &Index::new(history, &patterns);
    let steps = &Signal::steps(index);
    let symptoms: [&(dyn Fn() -> _ + Sync); 3] = [
        &|| Symptom::new(index, Signal::failures(index), Some(steps), settings),
        &|| Symptom::new(index, Signal::setup(index), Some(steps), settings),
        &|| Symptom::new(index, Signal::flakes(index), None, settings),
    ];
    let measures = &Measures::of(history, settings);
    let of_symptoms = || -> (Vec<_>, Vec<_>) { symptoms.par_iter().map(|symptom| search(symptom())).unzip() };
    let ((symptoms, found), (shifts, improvements)) = rayon::join(of_symptoms, || measures.search(index));
    let mut found: Vec<Finding> = found.into_iter().flatten().chain(shifts).collect();
    found.extend(outage::findings(index, steps, settings));
    if let Some((joined, base_end)) = base.and_then(|base| base_release::prepend(base, history)) {
        found_at_the_join(&Index::new(&joined, &patterns), base_end, settings, &mut found);
    }
    if !history.presubmits {
        found.extend(streaks::findings(&symptoms[0], &found));
        let has_a_past = |test: &str| base.is_some_and(|base| base.test_index(test).is_some());
        duplicates::add_new(&mut found, new_tests::findings(&symptoms[0], steps, has_a_past).into_iter());
    }
    let found = follow::follow(&follow::Symptoms { searched: &symptoms, measures, steps, settings }, found, announced);
    let (incidents, watching) = found.into_iter().partition(Finding::is_incident);
    Ok(Detection { incidents, watching, improvements, silent_jobs: stopped_jobs(history) })
}

fn search(mut symptom: Symptom) -> (Symptom, Vec<Finding>) {
    let groups = symptom.search();
    let found = symptom.findings(groups);
    (symptom, found)
}

/// Adds what got worse just where the base release's runs end, in the history that `index` has of both releases.
fn found_at_the_join(index: &Index, base_end: Time, settings: &DetectSettings, found: &mut Vec<Finding>) {
    let steps = &Signal::steps(index);
    let mut symptom = Symptom::new(index, Signal::failures(index), Some(steps), settings);
    let groups = symptom.search();
    let all = duplicates::join(groups.iter().filter_map(|group| symptom.finding(group)).collect());
    duplicates::add_new(found, all.into_iter().filter_map(|finding| base_release::from_the_start(finding, base_end)));
}
