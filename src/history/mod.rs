//! Reads the lake into the forms that analysis works on.

mod assemble;
mod identities;
mod landed;
mod lengths;
mod load;
mod messages;
mod metrics;
mod owners;
pub mod rates;
mod search;
mod select;
mod skips;
#[cfg(feature = "sql-system")]
pub mod sql;
#[cfg(test)]
mod tests;
mod timings;
mod verdicts;
mod ways;

pub use identities::naming;
pub use lengths::lengths;
pub use load::{Loaded, load, load_with_sources};
pub use messages::messages;
pub use owners::owners;
pub use search::{Chosen, choose, scan_messages};
pub use select::{check, release_order};
pub use skips::skips;
pub use timings::timings;
pub use ways::{read_ways, way_of};

use crate::model::Time;

/// The part of the lake to read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// Hides the runs started and the payloads created after it.
    pub as_of: Option<Time>,
    pub release: Option<String>,
    /// Dimensions and values. A job needs one of the values of each dimension; `job` is a dimension too.
    pub variants: Vec<(String, String)>,
    /// Also read how long passes took, which costs a scan of the results.
    pub durations: bool,
    /// Also read the other metrics.
    pub metrics: bool,
    /// Also read the runs that only a release controller reported in jobs that have full runs too. The detector
    /// would take them for failed set-ups.
    pub bare_verdicts: bool,
    /// Also read the runs of [trial builds](crate::suspects::trials).
    pub trials: bool,
}
