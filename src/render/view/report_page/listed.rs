//! The report's incidents in the page's order, with all that its filters go by.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analysis::report::{Event, Report, Story};
use crate::gate::Effect;
use crate::model::{Incident, State};
use crate::render::harmless;

/// The states by which the page tells incidents apart.
pub const STANDINGS: [&str; 5] = ["new", "continuing", "recovered", "stale", "withdrawn"];

pub struct Listed<'a> {
    pub incident: &'a Incident,
    pub story: &'a Story,
    pub event: Option<Event>,
    /// It blocks a stream's newest payload.
    pub blocks: bool,
    pub facets: Facets,
}

/// Each list has a line for each item.
#[derive(Serialize)]
pub struct Facets {
    pub id: String,
    pub state: &'static str,
    pub variants: String,
    pub components: String,
    pub release: String,
}

pub fn all(Report { listing, overview, news, .. }: &Report) -> Vec<Listed<'_>> {
    let reasons = overview.streams.iter().flat_map(|stream| &stream.newest.reasons);
    let blocking: BTreeSet<_> = reasons.filter(|it| it.effect == Effect::Blocks).flat_map(|it| &it.incident).collect();
    let events = FxHashMap::from_iter(news.items.iter().map(|item| (&item.id, item.event)));
    let mut components = FxHashMap::<&String, Vec<String>>::default();
    for row in overview.grids.iter().flat_map(|grid| &grid.rows) {
        row.cells[0].incidents.iter().for_each(|id| components.entry(id).or_default().push(harmless(&row.component)));
    }
    let mut all = vec![];
    for (incident, story) in listing.incidents.iter().zip(&overview.stories) {
        let event = events.get(&incident.id).copied();
        let state = match incident.state {
            State::Open => STANDINGS[usize::from(event.is_none())],
            other => other.name(),
        };
        let facets = Facets {
            id: incident.id.clone(),
            variants: Vec::from_iter(story.variants.iter().map(|it| harmless(it))).join("\n"),
            components: components.get(&incident.id).map(|it| it.join("\n")).unwrap_or_default(),
            release: harmless(incident.release.as_deref().unwrap_or_default()),
            state,
        };
        all.push(Listed { incident, story, event, blocks: blocking.contains(&incident.id), facets });
    }
    all.sort_by_key(|it| !it.blocks);
    all
}
