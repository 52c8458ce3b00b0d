//! Reads the lake into the forms that analysis works on.

mod assemble;
mod identities;
mod load;
mod messages;
pub mod rates;
mod search;
mod select;
#[cfg(feature = "sql")]
pub mod sql;
#[cfg(test)]
mod tests;

pub use load::load;
pub use messages::messages;
pub use search::{Chosen, choose, scan_messages};
pub use select::{check, release_order};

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
    /// Also read the runs that only a release controller reported in jobs that have full runs too. The detector
    /// would take them for failed set-ups.
    pub bare_verdicts: bool,
    pub tests: TestFilter,
}

/// The tests to read. Runs that ran none of them stay in view.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TestFilter {
    #[default]
    All,
    /// Those whose identity has this text in it, in any case.
    Containing(String),
}

impl TestFilter {
    fn matcher(&self) -> impl Fn(&str) -> bool + Sync {
        let part = match self {
            TestFilter::All => None,
            TestFilter::Containing(part) => Some(part.to_lowercase()),
        };
        move |test| part.as_ref().is_none_or(|part| test.to_lowercase().contains(part))
    }
}
