//! What a report adds to each incident: a sentence, the text of a bug, and a chart.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::chart::{Chart, Charts};
use super::issue_link;
use super::struck::Struck;
use crate::analysis::place::{by_jobs, in_full, so_far};
use crate::model::{Counts, Incident, Kind, Payload, State, TestChange, Time, UNKNOWN, words};

/// How many items of each list go into a bug, and how much of a message.
const LISTED: usize = 5;
const MESSAGE_CHARS: usize = 400;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Story {
    /// The incident's id.
    pub id: String,
    /// Such as `85% → 3% on gcp + ovn since payload 4.14.0-0.ci-2023-04-04-143533`.
    pub summary: String,
    /// Plain text to paste into a bug. Its first line is a title.
    pub bug: String,
    /// Opens a new issue with that text. Null unless the configuration has `issue_url`.
    pub issue_url: Option<String>,
    /// Those that it affects, each as `platform=gcp`.
    pub variants: Vec<String>,
    pub chart: Option<Chart>,
}

impl Story {
    pub(super) fn of(
        incident: &Incident,
        histories: &[(Charts, Struck)],
        created: &BTreeMap<&str, Time>,
        issue_url: Option<&str>,
    ) -> Story {
        let own = histories.iter().find(|it| it.1.history.holds(incident));
        let chart = own.and_then(|it| it.0.of(incident, created));
        let variants = own.iter().flat_map(|it| it.1.variants(incident)).collect();
        let bug = bug(incident);
        let issue_url = issue_url.map(|template| issue_link::filled(template, &bug));
        Story { id: incident.id.clone(), summary: summary(incident), bug, issue_url, variants, chart }
    }
}

/// How much changed, where and since when.
pub fn summary(incident: &Incident) -> String {
    let size = incident.tests.first().map(|test| change(test, words::rate)).unwrap_or_default();
    let measure = match incident.kind {
        Kind::FlakeRate => " at the first try",
        Kind::BelowBaseline => " against the base release",
        _ => "",
    };
    let since = match (incident.payloads.first(), incident.began()) {
        (Some(first), _) if first.probability > 0.5 => {
            format!(" since {} {}", Payload::noun(&first.name), Payload::short_name(&first.name))
        }
        (_, Some(onset)) => format!(" since about {} UTC", onset.estimate),
        (_, None) => " since its first run".into(),
    };
    let end = match (incident.state, incident.ended()) {
        (State::Recovered, Some(ended)) => format!(", recovered on {}", ended.date()),
        (State::Stale, Some(ended)) => format!(", not run since {}", ended.date()),
        (State::Withdrawn, Some(ended)) => format!(", withdrawn on {}", ended.date()),
        _ => String::new(),
    };
    let outside = if incident.outside_the_code.is_some() { "Outside the code: " } else { "" };
    let prs = if incident.presubmits { " in PRs," } else { "" };
    format!("{outside}{size}{measure}{prs} {}{since}{end}", place(incident))
}

fn change(test: &TestChange, rate: fn(Counts) -> String) -> String {
    test.level().map_or_else(|| rates(test, rate), |level| level.in_words())
}

/// A test's `rate` before the onset, after it, and since the recovery if there is one.
pub fn rates(test: &TestChange, rate: fn(Counts) -> String) -> String {
    let before = if test.before.runs == 0 { "new".into() } else { rate(test.before) };
    let since = test.since_recovery.filter(|since| since.runs > 0);
    Vec::from_iter([before, rate(test.after)].into_iter().chain(since.map(rate))).join(" → ")
}

/// The scope in short, as in `on gcp + ovn`. A value that is unclear alone, such as `yes`, is written with its
/// dimension.
fn place(incident: &Incident) -> String {
    let part = |(dimension, values): (&String, &Vec<String>)| {
        let vague = |value: &String| {
            ["yes", "no", "none", "true", "false", "default", UNKNOWN].contains(&&**value)
                || !value.starts_with(char::is_alphabetic)
        };
        let name = if values.iter().any(vague) { format!("{dimension}=") } else { String::new() };
        name + &values.join("/")
    };
    let mut parts: Vec<_> = incident.scope.0.iter().collect();
    // The dimension with the most values narrows most, so it leads.
    let breadth = |dimension| incident.variants.iter().find(|it| it.dimension == dimension).map(|it| it.values.len());
    parts.sort_by_key(|(dimension, _)| Reverse(breadth(dimension.as_str())));
    let so_far = so_far(incident);
    match by_jobs(incident) {
        Some(jobs) => format!("in {jobs}"),
        None if parts.is_empty() && so_far.is_empty() => "in every job that runs it".into(),
        None if parts.is_empty() => format!("across {}{so_far}", words::count(incident.jobs.len(), "job")),
        None => format!("on {}{so_far}", parts.into_iter().map(part).collect::<Vec<_>>().join(" + ")),
    }
}

fn bug(incident: &Incident) -> String {
    let mut lines = vec![
        format!("{}: {}", incident.lead_id(), summary(incident)),
        String::new(),
        format!("Incident: {} ({}, {})", incident.id, incident.kind_in_words(), incident.state.name()),
        format!("Where: {}", in_full(incident)),
    ];
    lines.extend((!incident.owners.is_empty()).then(|| format!("Owners: {}", incident.owners.join(", "))));
    lines.extend(incident.began().map(|onset| format!("Began: after {}, by {} UTC", onset.earliest, onset.latest)));
    let culprit = incident.bisect.iter().flat_map(|it| &it.culprit);
    lines.extend(culprit.map(|it| format!("Culprit: {} ({} sure)", it.payload, words::percent(it.probability))));
    let mut section = |title: &str, items: Vec<String>| {
        if !items.is_empty() {
            lines.push(format!("\n{title}:"));
            lines.extend(items.iter().take(LISTED).map(|item| format!("- {}", item.trim_end())));
            lines.extend((items.len() > LISTED).then(|| format!("- and {} more", items.len() - LISTED)));
        }
    };
    section("Tests", incident.tests.iter().map(|it| format!("{}: {}", it.id(), change(it, words::rate_of))).collect());
    let messages = incident.messages.iter().map(|message| {
        let text = if message.text.is_empty() { &message.signature } else { &message.text };
        format!("({}×) {}", message.count, words::excerpt(text, MESSAGE_CHARS))
    });
    section("Messages", messages.collect());
    let runs = incident.examples.iter().rev().map(|run| {
        let name = run.url.clone().unwrap_or_else(|| format!("{} run {}", run.job, run.run_id));
        format!("{} UTC {name}", run.started_at)
    });
    section("Runs that show it", runs.collect());
    let suspects = incident.suspects.iter().filter(|suspect| !suspect.cleared).map(|suspect| {
        let change = &suspect.change;
        format!("{}: {} {}", change.label(), change.title, change.url.as_deref().unwrap_or_default())
    });
    section("Suspects, the likeliest first", suspects.collect());
    // The other notes are for whoever runs onset.
    section("Notes", incident.outside_the_code.iter().chain(&incident.remarks).cloned().collect());
    lines.join("\n") + "\n"
}
