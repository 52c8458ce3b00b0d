//! Turns a stage into one write: finds where each run belongs, then rewrites what must change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::day::{Arrival, DayPlan, DayWriter, Home};
use super::index::{self, Index};
use super::layout::Day;
use super::segment::Segment;
use super::transaction::Transaction;
use super::{Stage, Tally, merge, payloads, restarting};
use crate::model::Run;
use crate::model::words::count;

/// How many days are written at once. Each holds a segment or two in memory.
const DAYS_AT_ONCE: usize = 4;

pub fn commit(stage: &Stage) -> Result<Tally> {
    if stage.runs.is_empty() && stage.payloads.is_empty() {
        return Ok(Tally::default());
    }
    restarting(|| {
        let transaction = stage.lake.begin_write()?;
        let mut tally = store_runs(&transaction, stage)?;
        tally += payloads::store(&transaction, &stage.payloads)?;
        transaction.commit()?;
        Ok(tally)
    })
}

fn store_runs(to: &Transaction, stage: &Stage) -> Result<Tally> {
    let keys = |run: &Run| [index::key(run), index::key_of(&run.job, &run.id_apart())];
    let (index, sets) = Index::open(to, &stage.runs.par_iter().flat_map_iter(|staged| keys(&staged.run)).collect())?;
    let mut days = index.days.clone();
    days.extend(stage.runs.iter().map(|staged| Day::of(staged.run.started_at)));
    let list = |day| Ok((day, Segment::list(to, day)?));
    let mut stored = days.into_par_iter().map(list).collect::<Result<BTreeMap<_, _>>>()?;

    let mut tally = Tally::default();
    let mut plans = plan(stage, &stored, &mut tally.warnings);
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
    lanes.into_iter().flatten().collect::<BTreeMap<_, _>>().into_values().for_each(|day| tally += day);

    let set_ids = sets.write(to, &stage.tests)?;
    index.write(to, entries.into_iter().chain(set_ids.into_iter().map(|id| (id, None))))?;
    Ok(tally)
}

/// Merges each staged run's facts with the stored ones, and assigns the run to the day of its start.
fn plan(stage: &Stage, stored: &BTreeMap<Day, Vec<Segment>>, warnings: &mut Vec<String>) -> BTreeMap<Day, DayPlan> {
    let mut homes = FxHashMap::default();
    for (&day, segments) in stored {
        for (segment, runs) in segments.iter().map(|segment| &segment.runs).enumerate() {
            for (place, known) in runs.iter().map(|known| &known.run).enumerate() {
                homes.insert((&*known.job, &*known.id), (Home { day, segment, place }, known));
            }
        }
    }
    let (mut plans, mut taken, mut apart) = (BTreeMap::<Day, DayPlan>::new(), FxHashSet::default(), vec![]);
    for (slot, staged) in (0..).zip(&stage.runs) {
        let seen = &staged.run;
        let stored_as = |id: &str| homes.get(&(&*seen.job, id)).copied();
        let is_apart = taken.contains(&(&seen.job, seen.id.clone()))
            || stored_as(&seen.id).is_some_and(|(_, known)| known.differs_from(seen))
            || (!homes.is_empty() && stored_as(&seen.id_apart()).is_some());
        let mut id = if is_apart { seen.id_apart() } else { seen.id.clone() };
        while !taken.insert((&seen.job, id.clone())) {
            id.push('+');
        }
        let found = stored_as(&id);
        apart.extend((found.is_none() && id != seen.id).then(|| (seen, id.clone())));
        let mut run =
            found.map_or_else(|| Run { id, sound_reports: vec![], ..seen.clone() }, |(_, known)| known.clone());
        merge::update_run(&mut run, seen);
        let (day, home) = (Day::of(run.started_at), found.map(|(home, _)| home));
        if let Some(home) = home.filter(|home| home.day != day) {
            plans.entry(home.day).or_default().departures.insert(home);
        }
        plans.entry(day).or_default().arrivals.push(Arrival { slot, run, home });
    }
    if let Some((Run { job, id, .. }, stored_id)) = apart.first() {
        warnings.push(format!(
            "kept {} apart from a run with the same id and another payload or variant: run {id:?} of {job:?} is \
             stored as {stored_id:?}",
            count(apart.len(), "run")
        ));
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
    let days = to.days()?;
    Ok(started.into_iter().filter_map(|day| days.range(..day).next_back().copied()).collect())
}
