//! The figures of a backtest, and the rating that follows from them.

use schemars::JsonSchema;
use serde::Serialize;

use super::trial::{Delay, Outcome};
use super::{MetricScore, Plan};
use crate::model::stats::{median, wilson};
use crate::model::{Counts, History, Sensitivity, Time};

/// The fewest drops of each size for which the share found means anything.
pub const MIN_PLANTS: u32 = 10;
/// The most false alarms a night, on average, that a team is assumed to put up with.
const TOLERABLE_ALARMS: f64 = 0.5;
/// The share of the drops of a size that must be found for a team to count on it.
const RELIABLE: f64 = 0.8;

/// How far onset can be trusted on a history, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rating {
    /// It raises few false alarms, and finds tests that start to fail half their runs.
    Trustworthy,
    /// It raises few false alarms, but only finds tests that start to fail every run.
    HardBreaksOnly,
    Noisy,
    MissesBreaks,
    TooLittleHistory,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Backtest {
    pub seed: u64,
    #[schemars(with = "String")]
    pub sensitivity: Sensitivity,
    pub min_drop: f64,
    /// The worst among the releases that have enough history.
    pub verdict: Rating,
    pub releases: Vec<ReleaseScore>,
}

impl Backtest {
    pub(super) fn new(plan: &Plan, releases: Vec<ReleaseScore>) -> Backtest {
        let judged = releases.iter().filter(|release| release.measured.is_some());
        Backtest {
            seed: plan.seed,
            sensitivity: plan.settings.sensitivity,
            min_drop: plan.settings.min_drop,
            verdict: judged.map(|release| release.verdict).max().unwrap_or(Rating::TooLittleHistory),
            releases,
        }
    }
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct ReleaseScore {
    pub release: Option<String>,
    pub jobs: usize,
    pub runs: usize,
    pub tests: usize,
    /// The number of failures and flakes. With almost none, no shuffle can raise a false alarm.
    pub failures: usize,
    pub verdict: Rating,
    /// Null when there is too little history.
    pub measured: Option<Measured>,
    /// Null without metrics. They have no part in the verdict, except by their false alarms.
    pub metrics: Option<MetricScore>,
}

impl ReleaseScore {
    pub(super) fn new(history: &History, measured: Option<Measured>, metrics: Option<MetricScore>) -> ReleaseScore {
        ReleaseScore {
            metrics,
            release: history.release.clone(),
            jobs: history.jobs.len(),
            runs: history.runs.len(),
            tests: history.tests.len(),
            failures: history.failures.iter().map(Vec::len).sum(),
            verdict: measured.as_ref().map_or(Rating::TooLittleHistory, Measured::rating),
            measured,
        }
    }
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Measured {
    /// The number of shuffled histories. Each stands for one night's list of incidents.
    pub shuffles: u32,
    #[serde(rename = "onset_false_alarms")]
    pub onset: FalseAlarms,
    #[serde(rename = "sippy_false_alarms")]
    pub sippy: FalseAlarms,
    /// False if the history spans a week or less, in which case Sippy's rule reports nothing.
    pub sippy_has_base: bool,
    /// No drop begins before this.
    pub planted_from: Time,
    /// The time between runs of the detector. Null if each history had one drop, and was judged at that drop's runs.
    pub hours_between_looks: Option<f64>,
    /// One entry for each size of drop, the largest first.
    pub drops: Vec<DropScore>,
}

impl Measured {
    /// The smallest drop that is found reliably, as are all the larger ones.
    pub fn smallest_reliable(&self) -> Option<&DropScore> {
        self.drops.iter().take_while(|drop| f64::from(drop.onset.found) / f64::from(drop.planted) >= RELIABLE).last()
    }

    pub fn is_quiet(&self) -> bool {
        self.onset.per_night <= TOLERABLE_ALARMS
    }

    fn rating(&self) -> Rating {
        match self.smallest_reliable() {
            None => Rating::MissesBreaks,
            Some(_) if !self.is_quiet() => Rating::Noisy,
            Some(smallest) if smallest.drop < 1.0 => Rating::Trustworthy,
            Some(_) => Rating::HardBreaksOnly,
        }
    }
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct FalseAlarms {
    pub total: u32,
    /// The mean number on one night's list.
    pub per_night: f64,
    pub nights_with_any: u32,
    /// The 95% interval for the share of nights that have any.
    pub interval: (f64, f64),
}

impl FalseAlarms {
    pub(super) fn new(nights: impl Iterator<Item = u32>) -> FalseAlarms {
        let (mut total, mut any) = (0, Counts::default());
        for alarms in nights {
            total += alarms;
            any.add(alarms > 0);
        }
        let per_night = f64::from(total) / f64::from(any.runs.max(1));
        FalseAlarms { total, per_night, nights_with_any: any.passes, interval: wilson(any) }
    }
}

/// The planted drops of one size.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct DropScore {
    /// The share of a test's passes that became failures.
    pub drop: f64,
    pub planted: u32,
    /// The median number of runs that had the cause by the end of the history.
    pub median_runs_available: Option<f64>,
    pub onset: Finds,
    pub sippy: Finds,
}

impl DropScore {
    pub(super) fn new(drop: f64, outcomes: &[Outcome]) -> DropScore {
        let own = || outcomes.iter().filter(|outcome| outcome.drop == drop);
        let planted = own().count() as u32;
        DropScore {
            drop,
            planted,
            median_runs_available: median(&mut own().map(|outcome| outcome.runs as f64).collect::<Vec<_>>()),
            onset: Finds::new(planted, own().filter_map(|outcome| outcome.onset)),
            sippy: Finds::new(planted, own().filter_map(|outcome| outcome.sippy)),
        }
    }
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finds {
    pub found: u32,
    /// The 95% interval for the share found.
    pub interval: (f64, f64),
    /// Among the drops found, how long they had lasted by then: the median number of runs, and the median hours.
    pub median_runs: Option<f64>,
    pub median_hours: Option<f64>,
}

impl Finds {
    fn new(planted: u32, delays: impl Iterator<Item = Delay>) -> Finds {
        let (mut runs, mut hours): (Vec<f64>, Vec<f64>) = delays.map(|delay| (delay.runs as f64, delay.hours)).unzip();
        let found = runs.len() as u32;
        let interval = wilson(Counts { runs: planted, passes: found });
        Finds { found, interval, median_runs: median(&mut runs), median_hours: median(&mut hours) }
    }
}
