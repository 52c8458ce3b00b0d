//! Plain types that every other module shares.

mod finding;
mod history;
mod incident;
pub mod mask;
mod ownership;
mod payload;
mod run;
mod settings;
pub mod stats;
mod time;
mod triage;
mod verdict;
pub mod words;

pub use history::{Failure, History, HistoryRun, Job, Roster, Timing};
pub use incident::{
    Counts, DimensionFinding, Example, Gap, Incident, Interval, Kind, Message, Observation, ObservedRun, PayloadOdds,
    Relevance, Scope, Slowdown, State, Suspect, TestChange, Trace, ValueCounts, run_log_odds,
};
pub use ownership::{Ownership, SuspectSettings};
pub use payload::{Catalog, Change, ChangeKind, ImageEvent, Payload};
pub use run::{Batch, Merge, Run, RunResults, RunState, Status, TestResult, UNKNOWN, Variants};
pub use settings::{DetectSettings, GateSettings, Sensitivity};
pub use time::{DAY, HOUR, Time};
pub use triage::{Fix, FixState, Triage, Waiver, WaiverState};
pub use verdict::{JobState, LOST, OVERALL, PayloadJob};
