//! Plain types that every other module shares.

mod announcement;
mod counts;
mod detail;
mod dimension;
pub mod encoding;
mod finding;
mod history;
mod incident;
mod incident_json;
pub mod mask;
mod mask_batch;
mod owners;
mod ownership;
mod payload;
mod payload_job;
mod quarantine;
mod renames;
mod run;
mod scope;
mod settings;
pub mod stats;
#[cfg(test)]
pub mod testing;
mod time;
mod trace;
mod triage;
pub mod words;

pub use announcement::Announcement;
pub use counts::Counts;
pub use detail::{Cases, Detail};
pub use dimension::{DimensionFinding, Relevance, ValueCounts};
pub use finding::{Example, Finding, Interval, Kind, Signature, Slowdown, State, TestChange};
pub use history::{
    Failure, History, HistoryRun, Job, JobIndex, PerJob, PerRun, PerTest, Roster, RunIndex, TestIndex, Timing,
};
pub use incident::{Cost, Identity, Incident, Message, PayloadOdds, Suspect};
pub use owners::{OwnedFiles, OwnerRule, is_same_owner};
pub use ownership::{Ownership, SuspectSettings};
pub use payload::{Catalog, Change, ChangeKind, ImageEvent, Payload};
pub use payload_job::{JobState, OVERALL, PayloadJob};
pub use quarantine::{Condition, Quarantine, Quarantined};
pub use renames::Renames;
pub use run::{Batch, Merge, OWN_VERDICT, Run, RunResults, RunState, Status, TestResult, UNKNOWN, Unread, Variants};
pub use scope::Scope;
pub use settings::{DetectSettings, GateSettings, Sensitivity};
pub use time::{DAY, HOUR, Time};
pub use trace::{Gap, Observation, ObservedRun, Trace, run_log_odds};
pub use triage::{Acceptance, Fix, FixState, Triage, Waiver, WaiverState};
