//! What a report shows beside the list of incidents.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::chart::Charts;
use super::directory::Directory;
use super::grid::Grid;
use super::story::Story;
use super::struck::Struck;
use crate::analysis::flakes::{Flake, Flakes};
use crate::analysis::quarantine::Watched;
use crate::analysis::{Analysis, Context, Listing, Selection};
use crate::config::Config;
use crate::gate::{Gate, Input, Verdict};
use crate::lake::Snapshot;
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
    /// Only the page has it.
    #[serde(skip)]
    pub directory: Directory,
    /// How many flaky tests are not listed, since they only needed retries.
    #[serde(skip)]
    pub only_retried: usize,
    /// The choices that narrow the report, such as `os=linux`.
    #[serde(skip)]
    pub chosen: Vec<String>,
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
        let whole = analysis.histories.iter().all(|history| listing.has(&history.release));
        // Much of the gate's work is for one thread, so the rest is done beside it.
        let (streams, rest) = rayon::join(
            || anyhow::Ok(Gate::new(input)?.streams(|it| whole || listing.has(&it.release), 1).streams),
            || Overview::without_verdicts(analysis, (listing, selection), (&snapshot, config), input, date),
        );
        let streams = streams?.into_iter().map(|mut stream| Standing {
            newest: stream.payloads.swap_remove(0),
            stream: stream.stream,
            release: stream.release,
            last_fit_to_ship: stream.last_fit_to_ship,
        });
        Ok(Overview { streams: streams.collect(), ..rest? })
    }

    fn without_verdicts(
        analysis: &Analysis,
        (listing, selection): (&Listing, &Selection),
        (snapshot, config): (&Snapshot, &Config),
        input: &Input,
        date: Time,
    ) -> Result<Overview> {
        let all = &analysis.all_records(selection, snapshot, config)?;
        let Flakes { flakes, omitted: more_flakes, quarantined, only_retried, .. } =
            Flakes::new((analysis, all), selection, (snapshot, config), MOST_FLAKES)?;
        let (mut freshness, mut grids, steps) = (vec![], vec![], config.detect.steps()?);
        for history in analysis.histories.iter().filter(|history| !history.presubmits && listing.has(&history.release))
        {
            let own = Vec::from_iter(listing.incidents.iter().chain(&listing.watching).filter(|it| history.holds(it)));
            freshness.push(Freshness::of(history, date));
            grids.push(Grid::of(history, &own, selection, &analysis.owners, config)?);
        }
        let created: BTreeMap<&str, Time> = input.payloads.iter().map(|it| (&*it.name, it.created_at)).collect();
        let charts = Vec::from_iter(
            analysis.histories.iter().map(|history| (Charts::new(history, &steps), Struck::new(history))),
        );
        let story = |incident| Story::of(incident, &charts, &created, config.report.issue_url.as_deref());
        let (stories, directory) =
            (listing.incidents.par_iter().map(story).collect(), Directory::new(analysis, all, selection));
        Ok(Overview {
            freshness,
            streams: vec![],
            grids,
            flakes,
            more_flakes,
            quarantined,
            stories,
            directory,
            only_retried,
            chosen: selection.choices(),
        })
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
