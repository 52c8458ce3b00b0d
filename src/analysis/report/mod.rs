//! What the nightly job adds to an analysis: the report, what is new, what each audience was told, and which days may go.

mod chart;
mod editions;
mod grid;
mod memory;
mod news;
mod overview;
mod story;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::chart::{Chart, Measure, Point};
pub use self::editions::{nightly, of_demo, on_demand};
pub use self::grid::{Cell, Grid, GridColumn, Readiness};
pub use self::memory::notify;
pub use self::news::{Event, Item, News};
pub use self::overview::{Freshness, Overview, Standing};
pub use self::story::{Story, summary};
use crate::analysis::Listing;
use crate::ingest::Refusal;
use crate::model::Time;

/// The result of `onset report` and `onset run`. Every file of a report is a form of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// `--as-of`, else when it was made.
    pub date: Time,
    /// The sources and files that could not be read, without which the report is incomplete.
    pub refused: Vec<Refusal>,
    pub news: News,
    #[serde(flatten)]
    pub listing: Listing,
    #[serde(flatten)]
    pub overview: Overview,
}
