//! Runs the detector and Sippy's rule on one shuffled history.

use anyhow::Result;
use fastrand::Rng;

use super::plant::{DropPeriod, Plant, plant};
use super::rewrite::{shuffled, until};
use super::sippy::Rule;
use crate::detect::detect;
use crate::model::{DAY, DetectSettings, Finding, HOUR, History, Job, Kind, PerTest, State, Time};

/// How long `onset detect` lists an incident after it ended.
const LISTED_FOR: i64 = 14 * DAY;
/// How often a history with several drops is judged: nightly, if they last a week.
pub const LOOKS: i64 = 7;

/// The inputs that all the trials on one history share.
pub struct Trials<'a> {
    pub history: &'a History,
    pub settings: &'a DetectSettings,
    pub is_step: &'a PerTest<bool>,
    pub period: &'a DropPeriod,
    /// True if each shuffled history gets only one drop, so that it can be judged after each of that drop's runs.
    pub one_at_a_time: bool,
}

/// The number of false alarms that each rule raises in one shuffled history, which stands for one night.
pub struct NightAlarms {
    pub onset: u32,
    pub sippy: u32,
}

/// How long a drop had lasted when it was first reported.
#[derive(Clone, Copy)]
pub struct Delay {
    pub runs: usize,
    pub hours: f64,
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub drop: f64,
    /// The number of runs that had the cause by the end of the history.
    pub runs: usize,
    pub onset: Option<Delay>,
    pub sippy: Option<Delay>,
}

impl Trials<'_> {
    /// Counts each rule's alarms in a shuffled history. Nothing changes over time in it, so every alarm is false.
    pub fn count_false_alarms(&self, mut rng: Rng) -> Result<NightAlarms> {
        let history = shuffled(self.history, &mut rng);
        let onset =
            detect(&history, None, self.settings, &[])?.incidents.iter().filter(|it| is_alarm(it, &history)).count();
        let rule = Rule::new(&history);
        let tests = self.is_step.iter_enumerated().filter(|(_, step)| !**step);
        Ok(NightAlarms { onset: onset as u32, sippy: tests.map(|(test, _)| rule.rows(test).len() as u32).sum() })
    }

    /// Plants drops in a shuffled history and replays its end.
    pub fn plant_and_replay(&self, drops: &[f64], mut rng: Rng) -> Result<Vec<Outcome>> {
        // Numbers have no bearing on a pass rate, and take time to search.
        let mut history = History { timings: PerTest::new(), metrics: vec![], ..shuffled(self.history, &mut rng) };
        let plants = plant(&mut history, self.period, self.is_step, drops, &mut rng);
        let unfound = |plant: &Plant| Outcome { drop: plant.drop, runs: plant.starts.len(), onset: None, sippy: None };
        let mut outcomes: Vec<Outcome> = plants.iter().map(unfound).collect();
        for time in self.looks(&plants) {
            // A drop cannot count as found before its first failure: such an alarm would be luck.
            let struck = |plant: &Plant| plant.first_failure.is_some_and(|first| first <= time);
            let mut pending: Vec<_> = plants.iter().zip(&mut outcomes).filter(|(plant, _)| struck(plant)).collect();
            pending.retain(|(_, outcome)| outcome.onset.is_none() || outcome.sippy.is_none());
            if pending.is_empty() {
                continue;
            }
            let seen = until(&history, time);
            let needs_detector = pending.iter().any(|(_, outcome)| outcome.onset.is_none());
            let incidents = if needs_detector { detect(&seen, None, self.settings, &[])?.incidents } else { vec![] };
            let rule = Rule::new(&seen);
            for (plant, outcome) in pending {
                let runs = plant.starts.partition_point(|&start| start <= time);
                let delay = Delay { runs, hours: (time - plant.starts[0]) as f64 / HOUR as f64 };
                let reported = incidents.iter().any(|incident| reports(incident, plant, &seen));
                let rows = rule.rows(plant.test);
                let in_a_row = |job: &Job| plant.jobs.contains(&job.name) && rows.contains(&&job.variants);
                outcome.onset = outcome.onset.or(reported.then_some(delay));
                outcome.sippy = outcome.sippy.or(seen.jobs.iter().any(in_a_row).then_some(delay));
            }
        }
        Ok(outcomes)
    }

    pub fn hours_between_looks(&self) -> f64 {
        let (from, to) = self.span();
        (to - from) as f64 / (LOOKS * HOUR) as f64
    }

    /// The times at which to run the two rules. With one drop, that is after each of its first seven runs and then at
    /// growing intervals. With several drops, the times are evenly spaced.
    fn looks(&self, plants: &[Plant]) -> Vec<Time> {
        let (from, to) = self.span();
        let mut times: Vec<Time> = match plants {
            [Plant { starts, .. }] if self.one_at_a_time => {
                let places = std::iter::successors(Some(0), |place| Some(place + 1 + place / 6));
                places.map_while(|place: usize| starts.get(place)).chain(starts.last()).copied().collect()
            }
            _ => (1..=LOOKS).map(|look| from + (to - from) * look / LOOKS).collect(),
        };
        times.dedup();
        times
    }

    fn span(&self) -> (Time, Time) {
        let runs = &self.history.runs[self.period.start..];
        (runs[0].at, runs.iter().map(|run| run.started_at).fold(runs[0].at, Time::max))
    }
}

/// Whether `onset detect` would list the incident as a change.
pub fn is_alarm(incident: &Finding, history: &History) -> bool {
    incident.onset.is_some() && incident.ended().is_none_or(|ended| history.as_of - ended <= LISTED_FOR)
}

/// Whether the incident counts as finding the planted drop.
fn reports(incident: &Finding, plant: &Plant, history: &History) -> bool {
    incident.kind == Kind::PassRate
        && incident.state == State::Open
        && incident.names(&history.tests[plant.test])
        && incident.jobs.iter().any(|job| plant.jobs.contains(job))
}
