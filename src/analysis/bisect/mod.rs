//! The result of `onset bisect`.

mod run;

use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::run::{Event, Request, run};
use super::{Context, Selection, place};
use crate::bisect::{self, Line};
use crate::lake::Lake;
use crate::model::{Bisection, Catalog, Incident, MetricChange, Progress, Suspect, TestChange, Time};
use crate::tracking::Searches;

const TRIES: &str = "bisect.json";

#[derive(Serialize, JsonSchema)]
pub struct Bisected {
    /// The incident's id.
    pub id: String,
    /// The test that shows the incident most clearly.
    pub test: String,
    /// Its scope in words.
    pub place: String,
    /// The history or the tries show that the cause is in no payload.
    pub outside_the_code: bool,
    #[serde(flatten)]
    pub bisection: Bisection,
    /// The changes whose reverts helped, else those whose reverts still may, else the last that is not cleared.
    pub narrowed_to: Vec<Suspect>,
    pub notes: Vec<String>,
    /// What the tries measure, if they do.
    #[serde(skip)]
    pub level: Option<MetricChange>,
}

impl Bisected {
    fn new(incident: &Incident, bisection: Bisection, notes: Vec<String>) -> Bisected {
        let outside_the_code = match bisection.progress {
            Progress::OutsideTheCode => true,
            Progress::Found => false,
            _ => incident.by_clock.is_some() || !incident.also_in.is_empty(),
        };
        Bisected {
            id: incident.id.clone(),
            test: incident.lead_id().into(),
            place: place(incident),
            level: incident.tests.first().and_then(TestChange::level),
            narrowed_to: bisect::narrowed(&bisection, &incident.suspects).into_iter().cloned().collect(),
            outside_the_code,
            bisection,
            notes,
        }
    }
}

/// What to run next in CI, with `parallel` runs at once.
pub fn advice(context: &Context, id: &str, parallel: Option<u32>, as_of: Option<Time>) -> Result<Bisected> {
    let (incident, catalog) = incident(context, id, as_of)?;
    let line = Line::in_lake(&incident, &catalog).with_context(|| {
        format!(
            "the lake has no commits or payloads from both before and after {} began; give its runs a payload, and \
             `onset ingest` the git repository, the release controller or a table of changes",
            incident.id
        )
    })?;
    let tries = searches(&context.lake()?)?.tries(&Vec::from_iter(incident.ids()), None, as_of);
    let mut bisection = bisect::advise(&line, &tries, parallel);
    if !incident.state.is_over() {
        bisection.reverts = bisect::reverts(&line, &bisection, &incident.suspects, parallel.unwrap_or(1));
    }
    let notes = if incident.outside_the_code.is_some() { incident.notes.clone() } else { vec![] };
    Ok(Bisected::new(&incident, bisection, notes))
}

fn incident(context: &Context, id: &str, as_of: Option<Time>) -> Result<(Incident, Catalog)> {
    let analysis = context.inquire(&Selection::up_to(as_of), None, |inquiry| inquiry.reusing())?;
    let incident = analysis.incident(id)?.clone();
    ensure!(incident.onset.is_some(), "{} has no onset, so there is no good code to start from", incident.id);
    ensure!(incident.withdrawn_at.is_none(), "{} was withdrawn, since later runs explained it away", incident.id);
    Ok((incident, analysis.catalog))
}

/// The tries that the lake keeps.
pub(super) fn searches(lake: &Lake) -> Result<Searches> {
    parsed(lake.read_state(TRIES)?, &lake.state_path(TRIES))
}

fn parsed(bytes: Option<Vec<u8>>, path: &std::path::Path) -> Result<Searches> {
    let searches = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    let damaged = || format!("{} is damaged; restore it, or delete it and bisecting starts again", path.display());
    Ok(searches.with_context(damaged)?.unwrap_or_default())
}
