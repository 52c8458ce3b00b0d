//! Turns a stage into one write: finds where each run belongs, then rewrites what must change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use super::day::{Arrival, DayPlan, DayWriter, Home};
use super::index::{self, Index};
use super::journal::Transaction;
use super::layout::{self, Day, Table};
use super::segment::Segment;
use super::{Stage, Tally, merge, payloads};

/// How many days are written at once. Each holds a segment or two in memory.
const DAYS_AT_ONCE: usize = 4;

pub fn commit(stage: &Stage) -> Result<Tally> {
    if stage.runs.is_empty() && stage.payloads.is_empty() && !stage.lake.exists()? {
        return Ok(Tally::default());
    }
    stage.lake.create()?;
    let transaction = Transaction::begin(stage.lake.path())?;
    let mut tally = store_runs(&transaction, stage)?;
    tally += payloads::store(&transaction, &stage.payloads)?;
    transaction.commit()?;
    Ok(tally)
}

fn store_runs(to: &Transaction, stage: &Stage) -> Result<Tally> {
    let keys = stage.runs.iter().map(|staged| index::key(&staged.run)).collect();
    let (index, sets) = Index::open(to, &keys, &stage.tests)?;
    let mut days = index.days.clone();
    days.extend(stage.runs.iter().map(|staged| Day::of(staged.run.started_at)));
    let list = |day| Ok((day, Segment::list(to.root(), day)?));
    let mut stored = days.into_par_iter().map(list).collect::<Result<BTreeMap<_, _>>>()?;

    let mut plans = plan(stage, &stored);
    for day in days_left_behind(to, &plans, &stored)? {
        plans.entry(day).or_default().fold = true;
        if !stored.contains_key(&day) {
            stored.extend([list(day)?]);
        }
    }
    let mut entries = Vec::new();
    for (&day, plan) in &plans {
        let newcomers = plan.arrivals.iter().filter(|arrival| arrival.home.is_none_or(|home| home.day != day));
        entries.extend(newcomers.map(|arrival| (index::key(&arrival.run), Some(day))));
    }

    // Each lane takes the next day when it is free.
    let queue = std::sync::Mutex::new(plans.into_iter());
    let next = || super::locked(&queue).next();
    let lane = |_| {
        let write = |(day, plan)| Ok((day, DayWriter::new(to, stage, &stored, &sets, day).write(plan)?));
        std::iter::from_fn(next).map(write).collect::<Result<Vec<(Day, Tally)>>>()
    };
    let lanes = (0..DAYS_AT_ONCE).into_par_iter().map(lane).collect::<Result<Vec<_>>>()?;
    let mut tally = Tally::default();
    lanes.into_iter().flatten().collect::<BTreeMap<_, _>>().into_values().for_each(|day| tally += day);

    let set_ids = sets.write(to, &stage.tests)?;
    index.write(to, entries.into_iter().chain(set_ids.into_iter().map(|id| (id, None))))?;
    Ok(tally)
}

/// Merges each staged run's facts with the stored ones, and assigns the run to the day of its start.
fn plan(stage: &Stage, stored: &BTreeMap<Day, Vec<Segment>>) -> BTreeMap<Day, DayPlan> {
    let mut homes = vec![None; stage.runs.len()];
    for (&day, segments) in stored {
        for (segment, runs) in segments.iter().map(|segment| &segment.runs).enumerate() {
            for (place, known) in runs.iter().enumerate() {
                if let Some(slot) = stage.slot_of(&known.run) {
                    homes[slot as usize] = Some((Home { day, segment, place }, &known.run));
                }
            }
        }
    }
    let mut plans = BTreeMap::<Day, DayPlan>::new();
    for ((slot, staged), found) in (0..).zip(&stage.runs).zip(homes) {
        let mut run = found.map_or(&staged.run, |(_, known)| known).clone();
        merge::update_run(&mut run, &staged.run);
        let (day, home) = (Day::of(run.started_at), found.map(|(home, _)| home));
        if let Some(home) = home.filter(|home| home.day != day) {
            plans.entry(home.day).or_default().departures.insert(home);
        }
        plans.entry(day).or_default().arrivals.push(Arrival { slot, run, home });
    }
    plans
}

/// The stored days that come just before a day that this write starts. They are unlikely to grow any more.
fn days_left_behind(
    to: &Transaction,
    plans: &BTreeMap<Day, DayPlan>,
    stored: &BTreeMap<Day, Vec<Segment>>,
) -> Result<BTreeSet<Day>> {
    let started: Vec<Day> = plans.keys().copied().filter(|day| stored.get(day).is_none_or(Vec::is_empty)).collect();
    if started.is_empty() {
        return Ok(BTreeSet::new());
    }
    let folders = layout::entries(&to.root().join(Table::Runs.name()))?;
    let days: BTreeSet<Day> = folders.iter().filter_map(|name| Day::in_folder_name(name)).collect();
    Ok(started.into_iter().filter_map(|day| days.range(..day).next_back().copied()).collect())
}
