//! What a report shows beside the list of incidents.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::chart::Charts;
use super::grid::Grid;
use super::story::Story;
use crate::analysis::flakes::{Flake, Flakes};
use crate::analysis::quarantine::Watched;
use crate::analysis::{Analysis, Context, Listing, Selection};
use crate::gate::{Gate, Verdict};
use crate::model::{DAY, HOUR, History, Time};

const MOST_FLAKES: usize = 20;

/// How recent one release's data is at the report's date.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Freshness {
    pub release: Option<String>,
    pub newest_run: Time,
    pub age_hours: i64,
    /// The newest run is more than two days old.
    pub old: bool,
    pub runs_in_last_day: usize,
}

/// One stream's newest verdict, and its last payload that is fit to ship.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Standing {
    /// Empty for payloads that name no stream.
    pub stream: String,
    pub release: Option<String>,
    pub newest: Verdict,
    pub last_fit_to_ship: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub freshness: Vec<Freshness>,
    pub streams: Vec<Standing>,
    /// One for each release.
    pub grids: Vec<Grid>,
    /// The costliest flaky tests, as `onset flakes` lists them.
    pub flakes: Vec<Flake>,
    /// How many more there are.
    pub more_flakes: usize,
    pub quarantined: Vec<Watched>,
    /// One for each incident, in the same order.
    pub stories: Vec<Story>,
}

impl Overview {
    /// Covers the releases in `listing` and what `selection` chooses of them. Verdicts ignore that choice.
    pub fn new(
        analysis: &Analysis,
        (listing, selection): (&Listing, &Selection),
        context: &Context,
        date: Time,
    ) -> Result<Overview> {
        let (snapshot, config) = (context.snapshot()?, &context.config);
        let input = &analysis.gate_input(&snapshot, config)?;
        let Flakes { flakes, omitted: more_flakes, quarantined, .. } =
            Flakes::new(analysis, selection, (&snapshot, config), MOST_FLAKES)?;
        drop(snapshot);
        let listed = |release: &Option<String>| listing.releases.iter().any(|it| it.release == *release);
        let whole = analysis.histories.iter().all(|history| listed(&history.release));
        let (mut freshness, mut grids) = (vec![], vec![]);
        for history in analysis.histories.iter().filter(|history| !history.presubmits && listed(&history.release)) {
            let own = listing.incidents.iter().filter(|it| !it.presubmits && it.release == history.release);
            freshness.push(Freshness::of(history, date));
            grids.push(Grid::of(history, &own.collect::<Vec<_>>(), selection, &analysis.owners, config)?);
        }

        let created: BTreeMap<&str, Time> = input.payloads.iter().map(|it| (&*it.name, it.created_at)).collect();
        let charts = Vec::from_iter(analysis.histories.iter().map(Charts::new));
        let stories = listing
            .incidents
            .par_iter()
            .map(|incident| Story::of(incident, &charts, &created, config.report.issue_url.as_deref()))
            .collect();
        let streams = Gate::new(input)?.streams(|it| whole || listed(&it.release), 1).streams;
        let streams = streams.iter().map(|stream| Standing {
            stream: stream.stream.clone(),
            release: stream.release.clone(),
            newest: stream.payloads[0].clone(),
            last_fit_to_ship: stream.last_fit_to_ship.clone(),
        });
        Ok(Overview { freshness, streams: streams.collect(), grids, flakes, more_flakes, quarantined, stories })
    }
}

impl Freshness {
    fn of(history: &History, date: Time) -> Freshness {
        let starts = || history.runs.iter().map(|run| run.started_at);
        let newest_run = starts().max().unwrap_or_default();
        Freshness {
            release: history.release.clone(),
            newest_run,
            age_hours: (date - newest_run).max(0) / HOUR,
            old: date - newest_run > History::OLD,
            runs_in_last_day: starts().filter(|&start| date - start < DAY).count(),
        }
    }
}
