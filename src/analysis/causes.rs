//! What is known of a finding's cause: its suspects, how far bisecting has come, and whether it is in the code at all.

use crate::bisect::{self, Line};
use crate::detect;
use crate::facts::coverage::before_recovery;
use crate::model::{Bisection, Catalog, Finding, Interval, Message, Observation, Payload, Progress, State, Try, words};
use crate::suspects::{Ranker, Suspects, Weights};

/// How many incidents a note names.
const NAMED: usize = 3;
const BY_TRIES: &str = "No commit seems to be to blame: when it was bisected, code that used to pass failed too. A wrong \
                        command would do that as well.";
const WHERE_TO_LOOK: &str = "Look at what moves without a commit: dependencies that are not pinned, the CI image, \
                             services, certificates and the date.";

/// What is known of an incident beside its finding.
#[derive(Default)]
pub(super) struct Clues {
    /// The other releases that broke at the same moment.
    pub also_in: Vec<String>,
    /// From [`began_with`].
    pub began_with: Vec<String>,
    pub tries: Vec<Try>,
    /// From [`crate::suspects::trials::runs`].
    pub trial_runs: Vec<Observation>,
}

#[derive(Default)]
pub(super) struct Causes {
    pub suspects: Suspects,
    pub bisect: Option<Bisection>,
    /// See [`crate::model::Incident::outside_the_code`].
    pub outside: Option<String>,
}

impl Causes {
    /// With no `changes`, it only says whether the cause is outside the code.
    pub fn of(finding: &Finding, messages: &[Message], clues: &Clues, changes: Option<(&Ranker, &Catalog)>) -> Causes {
        let mut causes = Causes::default();
        if let Some((ranker, catalog)) = changes {
            let line = Line::in_lake(finding, catalog);
            causes.bisect = line.as_ref().map(|line| bisect::advise(line, &clues.tries, None));
            let by_history = &line.as_ref().map(Line::odds).unwrap_or_default();
            let (candidates, is_tried) =
                causes.bisect.as_ref().map(|it| (&it.candidates[..], it.has_shown_it())).unwrap_or_default();
            let weights = Weights { by_history, candidates, is_tried, trial_runs: &clues.trial_runs };
            causes.suspects = ranker.suspects(finding, messages, weights).unwrap_or_default();
            causes.bisect.take_if(|it| finding.state != State::Open && it.tries == 0);
            if let Some((line, bisection)) = line.zip(causes.bisect.as_mut()).filter(|_| !finding.state.is_over()) {
                bisection.reverts = bisect::reverts(&line, bisection, &causes.suspects.ranked, 1);
            }
        }
        let progress = causes.bisect.as_ref().filter(|it| it.tries > 0).map(|it| it.progress);
        let by_tries = (progress == Some(Progress::OutsideTheCode)).then(|| BY_TRIES.into());
        let outside = finding.by_clock.map(|onset| same_code(finding, onset));
        causes.outside = outside.or(by_tries).or_else(|| detect::other_releases_note(&clues.also_in));
        causes.outside.take_if(|_| progress == Some(Progress::Found));
        if causes.outside.is_some() {
            let others = words::list_first(&clues.began_with, NAMED);
            causes.suspects.notes.extend((!others.is_empty()).then(|| format!("What else began then: {others}.")));
            causes.suspects.notes.push(WHERE_TO_LOOK.into());
        }
        causes
    }
}

/// Says that the same code both passed and failed, with the runs that show it most plainly.
fn same_code(finding: &Finding, onset: Interval) -> String {
    let (runs, how) =
        (before_recovery(finding), if finding.kind.fails() { ["passed", "failed"] } else { ["was fine", "was worse"] });
    let failed = runs.iter().filter(|seen| seen.hit && seen.started_at > onset.earliest && seen.payload.is_some());
    let witness = failed.take(NAMED * NAMED).find_map(|failed| {
        let same = runs.iter().filter(|seen| !seen.hit && seen.payload == failed.payload).map(|seen| seen.started_at);
        let passed = same.clone().filter(|&start| start < failed.started_at).max().or(same.min())?;
        let name = failed.payload.as_deref()?;
        let mut both = [(passed, how[0]), (failed.started_at, how[1])];
        both.sort_unstable();
        let [first, then] = both.map(|(time, how)| format!("{how} at {time}"));
        Some(format!("{} {} {first} and {then} UTC", Payload::noun(name), Payload::short_name(name)))
    });
    let witness = witness.unwrap_or_else(|| "old and new code went wrong from the same moment".into());
    format!("No commit seems to be to blame: {witness}.")
}

/// The id and first test of each of `all` the other incidents that may have begun at the same moment as this one.
pub(super) fn began_with<'a>(finding: &Finding, all: impl Iterator<Item = (&'a str, &'a Finding)>) -> Vec<String> {
    let is_with = |other: &Finding| {
        !std::ptr::eq(finding, other)
            && other.state != State::Withdrawn
            && finding.began().zip(other.began()).is_some_and(|(ours, theirs)| ours.overlaps(theirs))
    };
    all.filter(|it| is_with(it.1))
        .map(|(id, other)| format!("{id} ({})", words::excerpt(other.lead_id(), 80)))
        .collect()
}
