//! Merges ingested results with stored ones, and counts what changed.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::Serialize;

use crate::model::{Cases, Detail, Measurement, Merge, Run, RunState, Status, Unread};

/// What a write did. `known` counts what was already there, and `results` leaves out skips.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub runs_added: u64,
    pub runs_updated: u64,
    pub runs_known: u64,
    pub results_added: u64,
    pub results_changed: u64,
    pub results_known: u64,
    pub skips_added: u64,
    pub metric_values_added: u64,
    pub payloads_added: u64,
    pub payloads_updated: u64,
    pub payloads_known: u64,
    pub changes_added: u64,
    pub warnings: Vec<String>,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.runs_added += other.runs_added;
        self.runs_updated += other.runs_updated;
        self.runs_known += other.runs_known;
        self.results_added += other.results_added;
        self.results_changed += other.results_changed;
        self.results_known += other.results_known;
        self.skips_added += other.skips_added;
        self.metric_values_added += other.metric_values_added;
        self.payloads_added += other.payloads_added;
        self.payloads_updated += other.payloads_updated;
        self.payloads_known += other.payloads_known;
        self.changes_added += other.changes_added;
        self.warnings.extend(other.warnings);
    }
}

/// One test's result in one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// A number in the write's [`super::Names`].
    pub test: u32,
    pub status: Status,
    pub duration_s: Option<f64>,
    pub message: Option<Arc<String>>,
    pub detail: Option<Arc<Detail>>,
}

impl Outcome {
    pub fn cases(&self) -> Cases {
        self.detail.as_ref().and_then(|detail| detail.cases).unwrap_or(Cases::one(self.status))
    }

    /// The detail of two results of one test. The second may be the first again, so their counts are not added up.
    fn detail_with(&self, other: &Outcome) -> Option<Arc<Detail>> {
        let (own, its) = (self.cases(), other.cases());
        let cases = Cases { passed: own.passed.max(its.passed), failed: own.failed.max(its.failed) };
        let details = [self, other].map(|outcome| outcome.detail.as_deref());
        let informs = |detail: Option<&Detail>| detail.is_some_and(|detail| detail.informing);
        let detail = Detail {
            file: details.iter().flatten().find_map(|detail| detail.file.clone()),
            cases: (cases.total() > 1).then_some(cases),
            informing: details.into_iter().all(informs),
        };
        (detail != Detail::default()).then(|| Arc::new(detail))
    }

    fn take_summary(&mut self, summary: Outcome) {
        if self.status == summary.status {
            self.message = self.message.take().or(summary.message);
        } else if self.duration_s.is_none() {
            *self = summary;
        }
    }

    fn fold(&mut self, other: Outcome) {
        if self.status == Status::Skip && other.status != Status::Skip {
            *self = other;
        } else if other.status != Status::Skip {
            self.detail = self.detail_with(&other);
            self.status = self.status.fold(other.status);
            self.duration_s = self.duration_s.or(other.duration_s);
            self.message = self.message.take().or(other.message);
        }
    }
}

/// What an ingest read for one run, in order.
#[derive(Clone, Default)]
pub struct Sightings {
    /// Each file's list, with how to merge it.
    pub results: Vec<(Merge, Vec<Outcome>)>,
    pub measurements: Vec<Measurement>,
}

pub fn fill<T: Clone>(known: &mut Option<T>, seen: &Option<T>) {
    if seen.is_some() {
        known.clone_from(seen);
    }
}

/// Updates `known` with the facts that `seen` gives about the same run.
pub fn update_run(known: &mut Run, seen: &Run) {
    if !seen.start_is_guess {
        (known.started_at, known.start_is_guess) = (seen.started_at, false);
    }
    fill(&mut known.release, &seen.release);
    fill(&mut known.payload, &seen.payload);
    fill(&mut known.url, &seen.url);
    fill(&mut known.pr, &seen.pr);
    fill(&mut known.attempt, &seen.attempt);
    fill(&mut known.length_s, &seen.length_s);
    // One failed shard fails the run, whatever the others say.
    fill(&mut known.failure, &seen.failure);
    if known.exit_code.is_none_or(|code| code == 0) {
        fill(&mut known.exit_code, &seen.exit_code);
    }
    let lacked = known.unread.len();
    known.unread.retain(|unread| {
        let is_again = |new: &Unread| (&new.file, &new.first_test) == (&unread.file, &unread.first_test);
        let mut sound = seen.sound_reports.iter();
        !seen.unread.iter().any(is_again) && !sound.any(|(path, test)| unread.is_repaired_by(path, test.as_deref()))
    });
    known.unread.extend_from_slice(&seen.unread);
    // The repaired report may be the first to say when the run began.
    if known.unread.len() < lacked && known.start_is_guess {
        known.started_at = known.started_at.min(seen.started_at);
    }
    Arc::make_mut(&mut known.variants).extend(seen.variants.as_ref().clone());
    // TestGrid shows an aborted run as a failed one.
    if seen.state != RunState::Pending && known.state != RunState::Aborted {
        known.state = seen.state;
    }
}

pub struct Merged {
    pub outcomes: Vec<Outcome>,
    pub changed: bool,
    /// A test for which a report contradicted the stored result.
    pub clash: Option<u32>,
}

/// Merges the results of one run after another, reusing its table of tests.
#[derive(Default)]
pub struct Merger {
    /// For each test, one more than its position in the current run, or 0.
    places: Vec<u32>,
}

impl Merger {
    pub fn merge(&mut self, stored: &[Outcome], sightings: Vec<(Merge, Vec<Outcome>)>, tally: &mut Tally) -> Merged {
        let mut outcomes = stored.to_vec();
        outcomes.reserve(sightings.iter().map(|(_, seen)| seen.len()).sum::<usize>().saturating_sub(stored.len()));
        for (place, outcome) in (1..).zip(stored) {
            *self.place(outcome.test) = place;
        }
        let mut met: Vec<Option<Merge>> = vec![None; stored.len()];
        for (merge, seen) in sightings {
            // A file replaces only what came before it. Its own rows of one test are folded.
            let mut is_earlier = vec![true; outcomes.len()];
            for outcome in seen {
                let place = self.place(outcome.test);
                let Some(index) = (*place as usize).checked_sub(1) else {
                    outcomes.push(outcome);
                    *place = outcomes.len() as u32;
                    continue;
                };
                match merge {
                    Merge::Replace if is_earlier.get_mut(index).is_some_and(std::mem::take) => {
                        outcomes[index] = outcome
                    }
                    Merge::Replace | Merge::Fold => outcomes[index].fold(outcome),
                    Merge::Summary => outcomes[index].take_summary(outcome),
                }
                if let Some(met) = met.get_mut(index) {
                    *met = Some(merge);
                }
            }
        }
        outcomes.iter().for_each(|outcome| self.places[outcome.test as usize] = 0);

        let fresh = &outcomes[stored.len()..];
        let skips = fresh.iter().filter(|outcome| outcome.status == Status::Skip).count();
        tally.skips_added += skips as u64;
        tally.results_added += (fresh.len() - skips) as u64;
        let (mut changed, mut clash) = (!fresh.is_empty(), None);
        for ((old, new), merge) in stored.iter().zip(&outcomes).zip(met).filter(|(_, merge)| merge.is_some()) {
            changed |= old != new;
            if old.status == Status::Skip {
                tally.results_added += u64::from(new.status != Status::Skip);
            } else if old == new {
                tally.results_known += 1;
            } else {
                tally.results_changed += 1;
                if merge == Some(Merge::Fold) && old.status != new.status {
                    clash.get_or_insert(old.test);
                }
            }
        }
        Merged { outcomes, changed, clash }
    }

    fn place(&mut self, test: u32) -> &mut u32 {
        if self.places.len() <= test as usize {
            self.places.resize(test as usize + 1, 0);
        }
        &mut self.places[test as usize]
    }
}
