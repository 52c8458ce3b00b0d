//! The result of `onset bisect`, its progress, and its advice in an incident's summary.

use super::phrases::chance;
use super::suspects::brief;
use crate::analysis::bisect::{Bisected, Event};
use crate::bisect::Step;
use crate::model::metric::amount;
use crate::model::stats::median;
use crate::model::{Bisection, Culprit, Incident, NextRun, Payload, Progress, Revert, RevertResult, TryOutcome, words};
use crate::render::{Column, Document, Render, Table, Text};

/// How many candidates are listed, and how many changes of a revert in a summary.
const CANDIDATES: usize = 5;
const CHANGES: usize = 4;

impl Render for Bisected {
    fn document(&self) -> Document {
        let (mut document, it) = (Document::default(), &self.bisection);
        document.heading(format!("Bisecting {}: {}", self.id, self.test)).paragraph(outcome(it));
        if let Some(Culprit { payload, changes, .. }) = &it.culprit {
            let mut fields = vec![(Payload::title(payload), Text::from(payload))];
            if let [change] = &changes[..] {
                fields.push(("Change", Text::link(change.label(), change.url.as_deref())));
                fields.push(("Title", (&change.title).into()));
                fields.extend(change.author.as_ref().map(|author| ("Author", author.into())));
            } else if !changes.is_empty() && self.narrowed_to.is_empty() {
                fields.push(("Changes", format!("{}, which `onset suspects {}` ranks", changes.len(), self.id).into()));
            }
            document.fields(fields);
        }
        if let Some(first) = self.narrowed_to.first() {
            document.paragraph(match (first.revert_result, self.narrowed_to.len()) {
                (Some(RevertResult::Helped), 1) => "The problem is gone with this change reverted.",
                (Some(RevertResult::Helped), _) => {
                    "The problem is gone with these changes reverted, so the cause is among them. Revert fewer to tell which."
                }
                (Some(RevertResult::Awaited), _) => {
                    "Revert no more for now. These reverts need more runs of the test, under the name of a job that has the problem."
                }
                _ => "The payload's other changes were reverted to no effect. This one is left.",
            });
            document.table(brief(&self.narrowed_to, self.narrowed_to.len()));
        }
        if !it.next.is_empty() {
            let how = match (it.whole_job, &self.level) {
                (false, _) => "The failing test alone will do",
                (true, None) => "Run the whole job, since the test passes on bad code when it runs alone",
                (true, Some(_)) => "Run the whole job, so that the values are comparable",
            };
            document.subheading("Run next").table(next_runs(&it.next)).paragraph(format!(
                "It should take about {}. {how}. Ingest the results under that job's name, and ask again.",
                effort(it)
            ));
        }
        if !it.reverts.is_empty() {
            let apart = if it.reverts.len() > 1 { "Revert each group apart" } else { "Revert together" };
            document.subheading(apart).bullets(it.reverts.iter().map(|revert| words::list(&revert.changes, "and")));
            document.paragraph(format!(
                "Ingest a build as a payload in a stream of its own, with the reverts as its changes. Run the test {} times \
                 on it, and ask again.",
                it.reverts[0].runs
            ));
        }
        if it.culprit.is_none() && it.progress != Progress::NotReproduced {
            document.table(candidates(it));
        }
        document.table(self.tried()).fields(self.notes.iter().map(|note| ("Note", Text::warning(note))));
        document
    }

    fn records(&self) -> Option<Table> {
        let (mut table, it) =
            (Table::new(["payload", "probability", "job", "runs"].map(Column::fixed)), &self.bisection);
        for NextRun { payload, job, runs } in &it.next {
            table.row([payload.clone(), String::new(), job.clone(), runs.to_string()]);
        }
        it.candidates.iter().for_each(|odds| table.row([odds.name.clone(), odds.probability.to_string()]));
        Some(table)
    }
}

impl Bisected {
    fn tried(&self) -> Table {
        let columns = ["Passed", "Failed", "Could not tell"].into_iter().chain(self.level.as_ref().map(|_| "Median"));
        let mut table = Table::new([Column::fixed("Tried")].into_iter().chain(columns.map(Column::number)));
        for it in &self.bisection.tried {
            let counts = [it.passes, it.failures, it.cannot_tell].map(|count| count.to_string());
            let level =
                self.level.as_ref().zip(median(&mut it.values.clone())).map(|(level, value)| level.amount(value));
            table.row([Payload::short_name(&it.payload).to_owned()].into_iter().chain(counts).chain(level));
        }
        table
    }
}

fn outcome(it: &Bisection) -> Text {
    let after = if it.tries > 0 { format!(", after {}", words::count(it.tries, "try")) } else { String::new() };
    match (it.progress, &it.culprit) {
        (_, Some(culprit)) => Text::good(format!("The culprit is {}{after}.", proven(culprit))),
        (Progress::OutsideTheCode, _) => Text::warning(format!(
            "No commit is to blame: code that used to pass has the problem too ({} sure){after}.",
            chance(it.chance_outside)
        )),
        (Progress::NotReproduced, _) => Text::warning(format!("The command does not show the problem here{after}.")),
        (Progress::Untestable, _) => {
            Text::warning(format!("The command cannot test the commits that would tell the rest apart{after}."))
        }
        _ => format!("{}{after}.", doubt(it)).into(),
    }
}

fn named(payload: &str) -> String {
    format!("{} {}", Payload::noun(payload), Payload::short_name(payload))
}

fn proven(culprit: &Culprit) -> String {
    format!("{} ({} sure)", named(&culprit.payload), chance(culprit.probability))
}

/// What is still in doubt.
fn doubt(it: &Bisection) -> String {
    let first = it.candidates.first().map_or("", |first| &first.name);
    let among = match it.candidates.len() {
        1 => format!("The cause is in {}", named(first)),
        count => format!("The cause is in one of {}", words::count(count, Payload::noun(first))),
    };
    format!("{among}, or with a chance of {} in none", chance(it.chance_outside))
}

fn effort(it: &Bisection) -> String {
    let is_in_rounds = it.expected_rounds < it.expected_runs && it.expected_rounds > 1;
    let rounds = is_in_rounds.then(|| format!(" in {}", words::count(it.expected_rounds, "round")));
    words::count(it.expected_runs, "run") + &rounds.unwrap_or_default()
}

fn next_runs(next: &[NextRun]) -> Table {
    let mut table =
        Table::new([Column::fixed(Payload::title(&next[0].payload)), Column::number("Runs"), Column::caption("Job")]);
    next.iter()
        .for_each(|it| table.row([Payload::short_name(&it.payload).into(), it.runs.to_string(), it.job.clone()]));
    table
}

fn candidates(it: &Bisection) -> Table {
    let mut table = Table::new([Column::fixed("Candidate"), Column::number("Chance")]);
    let (shown, rest) = it.candidates.split_at(it.candidates.len().min(CANDIDATES));
    shown.iter().for_each(|odds| table.row([Payload::short_name(&odds.name).to_owned(), chance(odds.probability)]));
    if !rest.is_empty() {
        table.row([format!("{} more", rest.len()), chance(rest.iter().map(|odds| odds.probability).sum())]);
    }
    table
}

/// What bisecting has proved of an incident, and what to do next. Each line has a key.
pub(super) fn advice(incident: &Incident) -> Vec<(&'static str, String)> {
    let Some(it) = &incident.bisect else { return vec![] };
    let mut lines = Vec::from_iter(it.culprit.iter().map(|culprit| match &culprit.changes[..] {
        [change] => ("Culprit", format!("{}, in {}", change.label(), proven(culprit))),
        _ => ("Culprit", proven(culprit)),
    }));
    lines.extend(it.next.first().filter(|_| !incident.state.is_over()).map(|NextRun { payload, job, runs }| {
        let times = if *runs == 1 { "once".into() } else { format!("{runs} times") };
        let in_all = (it.expected_rounds > 1).then(|| format!("; about {} in all", effort(it)));
        ("To prove it", format!("run {} {times} in {job}{}", named(payload), in_all.unwrap_or_default()))
    }));
    lines.extend(it.reverts.first().map(|Revert { changes, .. }| {
        let together = if changes.len() > 1 { " together" } else { "" };
        ("To narrow it", format!("revert {}{together}", words::list_first(changes, CHANGES)))
    }));
    if let Some((_, last)) = lines.last_mut().filter(|(key, _)| *key != "Culprit") {
        *last += &format!(" (onset bisect {})", incident.id);
    }
    lines
}

/// The lines for standard error.
pub fn progress(event: Event) -> Vec<String> {
    match event {
        Event::Resumed(tries) => vec![format!("Going on from {}.", words::count(tries, "earlier try"))],
        Event::KeptLocally(cause, file) => {
            vec![format!(
                "warning: the tries are kept in {}, since the lake cannot be written: {cause:#}",
                file.display()
            )]
        }
        Event::Begins { step, commit, known } => {
            let why = match (step, known.candidates.first()) {
                (Step::Reproduce(_), _) => "does the problem show here?".into(),
                (Step::Measure(_), _) => "what do good and bad code measure here?".into(),
                (Step::Narrow(_), first) => {
                    let likeliest = chance(first.map_or(0.0, |it| it.probability));
                    format!("{} in doubt, the likeliest at {likeliest}", words::count(known.candidates.len(), "commit"))
                }
            };
            vec![format!("Try {} on {}: {why}", known.tries + 1, Payload::short_name(&commit.name))]
        }
        Event::Ended(it, output) => {
            let outcome = match it.outcome {
                TryOutcome::Pass => {
                    it.value.map_or("passed".into(), |value| format!("measured {}", amount(value, None)))
                }
                TryOutcome::Fail => "failed".into(),
                TryOutcome::CannotTell => "cannot tell".into(),
            };
            let output = output.into_iter().flat_map(str::lines).map(|line| format!("  | {line}"));
            [format!("  {outcome}")].into_iter().chain(output).collect()
        }
    }
}
