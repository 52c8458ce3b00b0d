//! One incident in words.

use super::phrases::{chance, cost, interval, owners, state, traceback};
use super::{bisect, incident_variants, suspects};
use crate::analysis::{IncidentDetail, place_in_full};
use crate::model::{Incident, Kind, Payload, State, Statistic, TestChange, words};
use crate::render::{Column, Document, Render, Table, Text};

/// How much of an incident's lists a summary shows.
struct Limits {
    tests: usize,
    payloads: usize,
    suspects: usize,
    messages: usize,
    examples: usize,
    variants: usize,
    message_chars: usize,
    message_lines: usize,
}

const SUMMARY: Limits = Limits {
    tests: 4,
    payloads: 3,
    suspects: 5,
    messages: 2,
    examples: 1,
    variants: 4,
    message_chars: 200,
    message_lines: 12,
};
const WHOLE: Limits = Limits {
    tests: usize::MAX,
    payloads: usize::MAX,
    suspects: usize::MAX,
    messages: usize::MAX,
    examples: usize::MAX,
    variants: usize::MAX,
    message_chars: 600,
    message_lines: 30,
};

impl Render for IncidentDetail {
    fn document(&self) -> Document {
        let mut document = Document::default();
        write(&self.incident, &WHOLE, &mut document);
        document.subheading(words::count(self.incident.jobs.len(), "job")).bullets(&self.incident.jobs);
        document
    }
}

/// What the kind means, where the numbers alone would mislead.
fn meaning(incident: &Incident) -> Option<&'static str> {
    match incident.kind {
        _ if incident.outage => {
            Some("Most tests fail at once, which points to their set-up, their hardware or a fault in all of them.")
        }
        Kind::NewTest if incident.tests.iter().all(|test| test.step) => {
            Some("A new step mostly fails, and its job has failed more often since it came.")
        }
        Kind::PassRate => incident.setup.then_some("A step or install fails with no failing test under it."),
        Kind::FlakeRate => Some("It more often passes only on retry. The rates are of first-try passes."),
        Kind::Duration => Some("It got slower. The times are medians of clean passes."),
        Kind::Metric
            if incident
                .tests
                .first()
                .and_then(TestChange::level)
                .is_some_and(|it| it.statistic != Statistic::Median) =>
        {
            Some("Its worst values got worse or more frequent, while its median stands.")
        }
        Kind::Metric => Some("A number got worse. The values are medians."),
        Kind::BelowBaseline => Some("It has been worse than in the base release since this release's first run."),
        Kind::NewTest => {
            Some("It has no past in these jobs, and mostly fails. If it was renamed, say so in [renames].")
        }
    }
}

pub(super) fn describe(incident: &Incident, document: &mut Document) {
    write(incident, &SUMMARY, document);
}

fn write(incident: &Incident, limits: &Limits, document: &mut Document) {
    document.heading(
        Text::from(format!("{} ", incident.id))
            + state(incident.state)
            + format!(" {}: {}", incident.kind_in_words(), incident.lead_id()),
    );
    let mut fields: Vec<(&str, Text)> =
        Vec::from_iter(incident.outside_the_code.iter().map(|why| ("Cause", Text::warning(why))));
    let notes = incident.notes.iter().skip(fields.len());
    fields.extend(meaning(incident).map(|meaning| ("What", meaning.into())));
    fields.push(("Where", place_in_full(incident).into()));
    fields.extend(owners(&incident.owners).map(|names| ("Ask", names.into())));
    fields.extend((incident.cost.lost > 0).then(|| {
        let days = words::count(incident.cost.days, "day");
        ("Cost", format!("{} in the last {days}", cost(incident)).into())
    }));
    fields.extend(incident.began().map(|onset| ("Began", interval(onset).into())));
    fields.extend(incident.recovery.map(|recovery| {
        let since = incident.tests.first().and_then(|lead| lead.since_recovery.filter(|_| lead.level().is_none()));
        let since = since.map(|since| format!("; {} since", words::rate_of(since))).unwrap_or_default();
        ("Recovered", (interval(recovery) + &since).into())
    }));
    fields.extend(
        (incident.state == State::Stale)
            .then(|| ("Last ran", format!("{} UTC, still broken", incident.last_run).into())),
    );
    let title = incident.payloads.first().map_or("", |payload| Payload::title(&payload.name));
    fields.extend(payloads(incident, limits.payloads).into_iter().map(|line| (title, line)));
    fields.extend(bisect::advice(incident).into_iter().map(|(key, text)| (key, text.into())));
    fields
        .extend(incident_variants::lines(incident, limits.variants).into_iter().map(|(key, text)| (key, text.into())));
    for message in incident.messages.iter().take(limits.messages) {
        let age = if message.new { "new" } else { "seen before" };
        let text = words::excerpt(
            if message.text.is_empty() { &message.signature } else { &message.text },
            limits.message_chars,
        );
        fields.push(("Message", Text::dim(format!("({}×, {age}) ", words::thousands(message.count))) + text));
    }
    for run in incident.examples.iter().rev().take(limits.examples) {
        let label = if run.url.is_some() {
            run.started_at.to_string()
        } else {
            format!("{} {} run {}", run.started_at, run.job, run.run_id)
        };
        fields.push(("Example", Text::link(label, run.url.as_deref())));
    }
    fields.extend(incident.triage.iter().flat_map(super::triage::fields));
    fields.extend(notes.map(|note| ("Note", Text::warning(note))));
    document.fields(fields);
    document.code(traceback(incident.messages.first().map_or("", |message| &message.text), limits.message_lines));

    let [before, after] =
        if incident.kind == Kind::BelowBaseline { ["Base", "This release"] } else { ["Before", "After"] };
    let mut tests =
        Table::new([Column::number(before), Column::number(after), Column::number("p"), Column::prose("Test")]);
    for test in incident.tests.iter().take(limits.tests) {
        let [before, after] = test.level().map_or([test.before, test.after].map(words::rate_of), |it| it.levels());
        let statistic = test.metric.as_ref().map(|it| it.statistic).filter(|&it| it != Statistic::Median);
        let statistic = statistic.map(|it| format!(" ({})", it.name())).unwrap_or_default();
        let p = if test.before.runs == 0 { "-".into() } else { words::p_value(test.p_value) };
        tests.row([before, after, p, test.id().to_owned() + &statistic]);
    }
    document.table(tests);
    let (steps, tests): (Vec<_>, Vec<_>) = incident.tests.iter().skip(limits.tests).partition(|test| test.step);
    more(document, incident, &[(tests.len(), "more test"), (steps.len(), "CI step")]);

    suspects::summarise(incident, limits.suspects, document);
}

/// The likeliest payloads, and what chance the others have together.
fn payloads(incident: &Incident, limit: usize) -> Vec<Text> {
    let all = incident.payloads.len();
    let (likely, others) = incident.payloads.split_at(if all.saturating_sub(limit) > 1 { limit } else { all });
    let rest = (!others.is_empty()).then(|| {
        let together = chance(others.iter().map(|payload| payload.probability).sum());
        Text::dim(format!("or one of {} more ({together})", others.len()))
    });
    // With no changelog, there may be others between those that ran.
    let first = if incident.suspects.is_empty() {
        " likely the first tested with the cause"
    } else {
        " likely the first with the cause"
    };
    let meaning = |place: usize| if place == 0 { first } else { "" };
    (likely.iter().enumerate())
        .map(|(place, it)| {
            format!("{} ({}{})", Payload::short_name(&it.name), chance(it.probability), meaning(place)).into()
        })
        .chain(rest)
        .collect()
}

/// Says what a summary leaves out, if anything, and where to see it.
fn more(document: &mut Document, incident: &Incident, hidden: &[(usize, &str)]) {
    let hidden: Vec<String> = hidden.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| words::count(n, noun)).collect();
    if !hidden.is_empty() {
        document.paragraph(Text::dim(format!("… and {}: onset detect {}", words::list(hidden, "and"), incident.id)));
    }
}
