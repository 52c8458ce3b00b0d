//! A report's content, and what is new since the last report or the last digest.

mod chart;
pub mod directory;
mod editions;
mod grid;
mod issue_link;
mod memory;
mod news;
mod overview;
mod story;
mod struck;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::chart::{Chart, Measure, Point};
pub use self::editions::{nightly, of_demo, on_demand};
pub use self::grid::{Cell, Grid, GridColumn, Readiness};
pub use self::memory::notify;
pub use self::news::{Event, Item, News};
pub use self::overview::{Overview, Standing};
pub use self::story::{Story, rates, summary};
use crate::analysis::Listing;
use crate::analysis::jobs::JobDigest;
use crate::ingest::Refusal;
use crate::model::Time;

/// The result of `onset report` and `onset run`. All of a report's files are made from it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// `--as-of`, or else when the report was made.
    pub date: Time,
    /// The sources and files that could not be read. If there are any, the report is incomplete.
    pub refused: Vec<Refusal>,
    pub news: News,
    #[serde(flatten)]
    pub listing: Listing,
    #[serde(flatten)]
    pub overview: Overview,
    pub job_health: JobDigest,
}
