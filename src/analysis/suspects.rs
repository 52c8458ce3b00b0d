//! The result of `onset suspects`.

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Selection, place};
use crate::model::{Interval, PayloadOdds, Suspect, Time};

/// One incident's payloads and changes.
#[derive(Serialize, JsonSchema)]
pub struct Lineup {
    /// The incident's id.
    pub id: String,
    /// The test that shows the incident most clearly.
    pub test: String,
    /// Its scope in words.
    pub place: String,
    /// Who owns the incident's tests.
    pub owners: Vec<String>,
    pub onset: Option<Interval>,
    /// The first note then says why.
    pub outside_the_code: bool,
    /// The likeliest first.
    pub payloads: Vec<PayloadOdds>,
    /// Every change in the onset window, most likely first.
    pub suspects: Vec<Suspect>,
    pub notes: Vec<String>,
}

pub fn lineup(context: &Context, id: &str, as_of: Option<Time>) -> Result<Lineup> {
    let analysis = context.inquire(&Selection::up_to(as_of), None, |inquiry| inquiry.reusing())?;
    let is_id = id.len() < 7;
    let incident = analysis.incident(id).map_err(|cause| match is_id {
        true => cause,
        false => anyhow!("there is no payload or incident {id} (`onset payloads` and `onset detect --all` list them)"),
    })?;
    let mut notes = incident.notes.clone();
    if incident.began().is_none() {
        notes.push("It has no onset, so there is no window of changes.".into());
    }
    Ok(Lineup {
        id: incident.id.clone(),
        test: incident.lead().into(),
        place: place(incident),
        owners: incident.owners.clone(),
        onset: incident.began(),
        outside_the_code: incident.outside_the_code.is_some(),
        payloads: incident.payloads.clone(),
        suspects: incident.suspects.clone(),
        notes,
    })
}
