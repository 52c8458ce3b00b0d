//! Finds incidents in a history by asking which scope and which moment explain its failures best.
//!
//! Everything here is pure: no I/O and no clock. `docs/method.md` describes the model.

mod describe;
mod group;
mod index;
mod kinds;
mod math;
mod search;

use anyhow::Result;
use rayon::prelude::*;

use self::describe::describer::Describer;
pub use self::describe::other_releases::{other_releases, other_releases_note};
use self::describe::{age, silence};
use self::group::messages::Messages;
use self::group::{batch_failures, grow, merge};
use self::index::Index;
use self::index::signal::Signal;
use self::kinds::{base_release, duration, new_tests};
use self::search::episode::Episodes;
use self::search::evidence::Bar;
use crate::model::{DetectSettings, Finding, History, Kind, Time};

/// What one history holds.
#[derive(Debug, Default)]
pub struct Detection {
    /// The findings with enough evidence to be incidents.
    pub incidents: Vec<Finding>,
    /// Signs too weak to be new incidents. One that was an incident on an earlier night still is.
    pub watching: Vec<Finding>,
    /// The jobs that have stopped reporting, with their last runs' starts.
    pub silent_jobs: Vec<(String, Time)>,
}

/// Finds the incidents of every kind. With a `base`, also what has been worse than there from the start.
pub fn detect(history: &History, base: Option<&History>, settings: &DetectSettings) -> Result<Detection> {
    let patterns = settings.steps()?;
    let index = &Index::new(history, &patterns);
    let (failures, steps) = (Signal::failures(index), Signal::steps(index));
    // Grouping the failures cannot keep every core busy, so it runs beside the other searches.
    let episodes = Episodes::find(index, &failures, Bar::new(index, &failures, settings));
    let searches: [&(dyn Fn() -> Vec<Finding> + Sync); 4] = [
        &|| incidents(index, &failures, &episodes, Some(&steps), settings),
        &|| search(index, &Signal::setup(index), Some(&steps), settings),
        &|| search(index, &Signal::flakes(index), None, settings),
        &|| search(index, &duration::signal(index), None, settings).into_iter().filter_map(duration::finish).collect(),
    ];
    let mut found: Vec<Finding> = searches.par_iter().flat_map_iter(|search| search()).collect();
    found.iter_mut().for_each(|incident| age::discount(incident, history.as_of));
    if let Some((spliced, seam)) = base.and_then(|base| base_release::splice(base, history)) {
        let index = &Index::new(&spliced, &patterns);
        let all = search(index, &Signal::failures(index), Some(&Signal::steps(index)), settings);
        add_new(&mut found, all.into_iter().filter_map(|incident| base_release::at_seam(incident, seam)));
    }
    if !history.presubmits {
        let describer = Describer { index, signal: &failures, episodes: &Episodes::default(), steps: Some(&steps) };
        let newcomers = new_tests::groups(index, &failures).into_iter().map(|group| describer.incident(&group));
        let has_a_past = |incident: &Finding| base.is_some_and(|base| base.test_index(incident.lead()).is_some());
        add_new(&mut found, newcomers.filter(|incident| !has_a_past(incident)).map(new_tests::finish));
    }
    let (incidents, watching) = found.into_iter().partition(|incident| incident.evidence >= 0.0);
    Ok(Detection { incidents, watching, silent_jobs: silence::silent_jobs(index) })
}

/// Adds those whose lead test is not failing in the same runs of an incident already.
fn add_new(found: &mut Vec<Finding>, more: impl Iterator<Item = Finding>) {
    for new in more {
        let covers = |old: &Finding| {
            old.kind != Kind::FlakeRate
                && old.kind != Kind::Duration
                && old.evidence >= 0.0
                && old.state == new.state
                && old.names(new.lead())
                && new.jobs.iter().filter(|job| old.jobs.contains(job)).count() * 2 > new.jobs.len()
        };
        if !found.iter().any(covers) {
            found.push(new);
        }
    }
}

fn search(index: &Index, signal: &Signal, steps: Option<&Signal>, settings: &DetectSettings) -> Vec<Finding> {
    incidents(index, signal, &Episodes::find(index, signal, Bar::new(index, signal, settings)), steps, settings)
}

fn incidents(
    index: &Index,
    signal: &Signal,
    episodes: &Episodes,
    steps: Option<&Signal>,
    settings: &DetectSettings,
) -> Vec<Finding> {
    let (bar, describer) = (Bar::new(index, signal, settings), Describer { index, signal, episodes, steps });
    let messages = &Messages::new(signal, index.history.signatures.len());
    let mut groups = merge::merge(index, messages, grow::groups(index, signal, episodes, messages, bar));
    if signal.kind == Kind::PassRate && !signal.setup {
        batch_failures::add(index, signal, bar, &mut groups);
    }
    let losses = groups.par_iter().with_max_len(1).filter(|group| describer.is_a_loss(group));
    without_twins(losses.map(|group| describer.incident(group)).collect())
}

/// Two groups in which the same test broke in the same jobs at the same moment are one incident.
fn without_twins(mut found: Vec<Finding>) -> Vec<Finding> {
    found.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    let mut kept: Vec<Finding> = vec![];
    for mut incident in found {
        let first_run = |incident: &Finding| incident.onset.map(|onset| onset.estimate);
        let is_twin = |other: &&mut Finding| {
            (other.state, first_run(other)) == (incident.state, first_run(&incident))
                && other.names(incident.lead())
                && incident.jobs.iter().all(|job| other.jobs.contains(job))
        };
        match kept.iter_mut().find(is_twin) {
            Some(twin) => {
                incident.tests.retain(|test| twin.tests.iter().all(|known| known.name != test.name));
                twin.tests.extend(incident.tests);
                twin.tests.sort_by_key(|test| test.step);
            }
            None => kept.push(incident),
        }
    }
    kept
}
