//! One day's share of a write: merges runs into their segments, and small segments into larger ones.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::layout::{self, Day};
use super::merge::{Merger, Outcome, Sightings};
use super::segment::{self, FullRun, Segment};
use super::sets::NewSets;
use super::transaction::Transaction;
use super::{Stage, Tally, locked, metrics, write};
use crate::model::{Merge, Run};

/// A segment is closed at this many results, which bounds both memory and the cost of changing one run.
const SEGMENT_ROWS: u64 = 2_000_000;
/// How many staged results to unpack at a time.
const UNPACKED_ROWS: usize = 500_000;

/// Where a run is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    pub day: Day,
    /// The segment's index among the day's segments.
    pub segment: usize,
    /// The run's index in the segment.
    pub place: usize,
}

/// A staged run that belongs to the day.
pub struct Arrival {
    pub slot: u32,
    /// The run as it will be stored.
    pub run: Run,
    pub home: Option<Home>,
}

#[derive(Default)]
pub struct DayPlan {
    pub arrivals: Vec<Arrival>,
    /// Stored runs whose start has moved to another day.
    pub departures: BTreeSet<Home>,
    /// Whether to merge all the day's small segments.
    pub fold: bool,
}

pub struct DayWriter<'a> {
    to: &'a Transaction,
    stage: &'a Stage,
    stored: &'a BTreeMap<Day, Vec<Segment>>,
    sets: &'a NewSets,
    day: Day,
    merger: Merger,
    tally: Tally,
    /// The runs that will make up the next segment.
    pending: Vec<FullRun>,
    pending_rows: u64,
}

impl<'a> DayWriter<'a> {
    pub fn new(
        to: &'a Transaction,
        stage: &'a Stage,
        stored: &'a BTreeMap<Day, Vec<Segment>>,
        sets: &'a NewSets,
        day: Day,
    ) -> DayWriter<'a> {
        let (merger, tally) = Default::default();
        DayWriter { to, stage, stored, sets, day, merger, tally, pending: Vec::new(), pending_rows: 0 }
    }

    pub fn write(mut self, plan: DayPlan) -> Result<Tally> {
        let mut by_segment = BTreeMap::<_, Vec<Arrival>>::new();
        for arrival in plan.arrivals {
            by_segment.entry(arrival.home.map(|home| (home.day, home.segment))).or_default().push(arrival);
        }
        let mut unchanged = Vec::new();
        for (index, segment) in self.stored.get(&self.day).into_iter().flatten().enumerate() {
            let arrivals = by_segment.remove(&Some((self.day, index))).unwrap_or_default();
            let leaving = plan.departures.iter().filter(|home| home.segment == index).map(|home| home.place);
            if !self.revise(segment, arrivals, &leaving.collect())? {
                unchanged.push(segment);
            }
        }
        for (origin, arrivals) in by_segment {
            let origin = origin.map(|(day, index)| self.stored[&day][index].load(&self.stage.tests)).transpose()?;
            self.admit(arrivals, &origin.unwrap_or_default())?;
        }
        self.absorb(unchanged, plan.fold)?;
        self.flush()?;
        Ok(self.tally)
    }

    /// Merges runs into the segment that holds them. Returns whether the segment was replaced.
    fn revise(&mut self, segment: &Segment, arrivals: Vec<Arrival>, leaving: &BTreeSet<usize>) -> Result<bool> {
        if arrivals.is_empty() && leaving.is_empty() {
            return Ok(false);
        }
        let mut runs = segment.load(&self.stage.tests)?;
        let mut changed = !leaving.is_empty();
        self.with_sightings(arrivals, |writer, arrival, sightings| {
            let place = arrival.home.map_or(0, |home| home.place);
            if let Some(merged) = writer.merge(arrival.run, Some(&runs[place]), sightings) {
                (runs[place], changed) = (merged, true);
            }
            Ok(())
        })?;
        if changed {
            let staying = (0..).zip(runs).filter(|(place, _)| !leaving.contains(place)).map(|(_, run)| run);
            self.replace(segment, staying)?;
        }
        Ok(changed)
    }

    /// Takes in runs that are new, or that move here from `origin`, a segment of another day.
    fn admit(&mut self, mut arrivals: Vec<Arrival>, origin: &[FullRun]) -> Result<()> {
        arrivals.sort_unstable_by(|a, b| (&a.run.job, &a.run.id).cmp(&(&b.run.job, &b.run.id)));
        self.with_sightings(arrivals, |writer, arrival, sightings| {
            let merged = writer.merge(arrival.run, arrival.home.map(|home| &origin[home.place]), sightings);
            merged.map_or(Ok(()), |run| writer.push(run))
        })
    }

    fn with_sightings(
        &mut self,
        arrivals: Vec<Arrival>,
        mut visit: impl FnMut(&mut Self, Arrival, Sightings) -> Result<()>,
    ) -> Result<()> {
        let slots: Vec<u32> = arrivals.iter().map(|arrival| arrival.slot).collect();
        let counts: Vec<usize> = slots.iter().map(|&slot| self.stage.runs[slot as usize].rows as usize).collect();
        let mut arrivals = arrivals.into_iter();
        for range in write::split(&counts, UNPACKED_ROWS) {
            for (sightings, arrival) in self.stage.sightings(&slots[range])?.into_iter().zip(&mut arrivals) {
                visit(self, arrival, sightings)?;
            }
        }
        Ok(())
    }

    /// Merges what was ingested with the stored run. `None` if that changes nothing.
    fn merge(&mut self, run: Run, known: Option<&FullRun>, sightings: Sightings) -> Option<FullRun> {
        let stored: &[Outcome] = known.map_or(&[], |known| &known.outcomes);
        let is_of_reports = sightings.results.iter().any(|(merge, _)| *merge == Merge::Fold);
        let merged = self.merger.merge(stored, sightings.results, &mut self.tally);
        let (measurements, added, replaced) =
            metrics::merge(known.map_or(&[], |known| &known.measurements), sightings.measurements);
        self.tally.metric_values_added += added;
        if let Some(metric) = replaced.as_ref().filter(|_| is_of_reports) {
            self.tally.warnings.push(format!(
                "run {:?} of {:?} had another value of {metric}, which is replaced; give all of a run's logs to one ingest",
                run.id, run.job
            ));
        }
        if let Some(test) = merged.clash {
            let test = locked(&self.stage.tests).list()[test as usize].clone();
            self.tally.warnings.push(format!(
                "run {:?} of {:?} already had another result for {test:?}, so the two count as cases of one name; \
                 if these are different runs, give each its own run id or variant",
                run.id, run.job
            ));
        }
        match known {
            None => self.tally.runs_added += 1,
            Some(known) if merged.changed || added > 0 || replaced.is_some() || known.run != run => {
                self.tally.runs_updated += 1
            }
            Some(_) => {
                self.tally.runs_known += 1;
                return None;
            }
        }
        Some(FullRun { run, outcomes: merged.outcomes, measurements })
    }

    /// Merges small segments into the next one: all of them if `fold`, else only when there are too many.
    fn absorb(&mut self, mut segments: Vec<&Segment>, fold: bool) -> Result<()> {
        segments.retain(|segment| segment.rows() < SEGMENT_ROWS / 2);
        segments.sort_by_key(|segment| segment.rows());
        let sizes: Vec<u64> = segments.iter().map(|segment| segment.rows()).collect();
        let count = match (fold, self.pending.is_empty()) {
            (false, true) => 0,
            (false, false) => layout::files_to_absorb(&sizes, self.pending_rows),
            (true, true) if segments.len() == 1 => 0,
            (true, _) => segments.len(),
        };
        segments[..count].iter().try_for_each(|segment| self.replace(segment, segment.load(&self.stage.tests)?))
    }

    fn replace(&mut self, segment: &Segment, runs: impl IntoIterator<Item = FullRun>) -> Result<()> {
        segment.files.iter().for_each(|file| self.to.remove(file));
        runs.into_iter().try_for_each(|run| self.push(run))
    }

    fn push(&mut self, run: FullRun) -> Result<()> {
        self.pending_rows += run.outcomes.len().max(run.measurements.len()).max(1) as u64;
        self.pending.push(run);
        if self.pending_rows >= SEGMENT_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.pending_rows = 0;
        segment::write(self.to, self.day, std::mem::take(&mut self.pending), &self.stage.tests, self.sets)
    }
}
