//! One incident on the report's page.

use anyhow::Result;
use minijinja::{Value, context};

use crate::analysis::report::{self, Measure, Point, Story};
use crate::analysis::{IncidentDetail, place};
use crate::model::{HOUR, Incident, Kind, Payload, Relevance, Suspect, words};
use crate::render::format::html::{Chart, Series, Unit};
use crate::render::view::{incident, phrases, triage};
use crate::render::{Block, Column, Document, Render, Table, Text, harmless};

/// Limits that keep the page small. The page names the commands that show the rest.
const TESTS: usize = 10;
const SUSPECTS: usize = 6;
const MESSAGES: usize = 3;
const MESSAGE_CHARS: usize = 600;
const RUNS: usize = 6;
const NAMES: usize = 100;
const VALUES: usize = 30;

pub fn card(incident: &Incident, story: &Story) -> Result<Value> {
    let (mut facts, mut tests) = <(Document, Document)>::default();
    let mut summary = Document::default();
    incident::describe(incident, &mut summary);
    if let Some(Block::Fields(fields)) = summary.blocks.into_iter().find(|it| matches!(it, Block::Fields(_))) {
        // Messages and examples have sections of their own.
        facts.fields(fields.into_iter().filter(|(key, _)| key != "Message" && key != "Example"));
    }
    if let Some(mut table) = (IncidentDetail { incident: incident.clone() }).records() {
        table.rows.truncate(TESTS);
        tests.table(table);
    }
    let messages = incident.messages.iter().take(MESSAGES).map(|message| {
        let text = if message.text.is_empty() { &message.signature } else { &message.text };
        context! {
            text => harmless(&words::excerpt(text, MESSAGE_CHARS)),
            count => words::count(message.count, "time"),
            new => message.new,
            run => Text::link(format!("run {}", message.example.run_id), message.example.url.as_deref()),
        }
    });
    let prime = incident.suspects.iter().find(|suspect| !suspect.cleared);
    let names = incident
        .tests
        .iter()
        .take(NAMES)
        .flat_map(|test| [&test.name].into_iter().chain(test.metric.as_ref().map(|it| &it.name)))
        .chain(incident.jobs.iter().take(NAMES))
        .chain(&incident.aliases)
        .chain(&incident.owners);
    Ok(context! {
        id => incident.id.as_str(),
        aliases => Value::from_iter(incident.aliases.iter().map(String::as_str)),
        kind => Some(incident.kind_in_words()).filter(|&kind| kind != Kind::PassRate.name()),
        cost => format!("{} in {}", if incident.cost.runs > 0 { phrases::cost(incident) } else { "no run".into() }, words::count(incident.cost.days, "day")),
        test => harmless(incident.lead_id()),
        others => incident.tests.iter().skip(1).filter(|test| !test.step || incident.setup).count(),
        summary => harmless(&story.summary),
        owners => phrases::owners(&incident.owners).as_deref().map(harmless),
        issue => story.issue_url.as_deref().map(|url| Text::link("Open a new issue with this text", Some(url))),
        triage => triage::label(incident),
        prime => prime.map(suspect),
        // For the text filter, which also finds what the limits leave out.
        names => names.map(String::as_str).collect::<Vec<_>>().join("\n"),
        chart => story.chart.as_ref().map(|data| chart(incident, data).figure()).transpose()?,
        variants => Value::from_iter(story.variants.iter().map(|it| harmless(it))),
        basis => basis(incident),
        facts => &facts,
        breakdown => breakdown(incident),
        tests => &tests,
        more_tests => incident.tests.len().saturating_sub(TESTS),
        messages => Value::from_iter(messages),
        runs => &runs(incident),
        suspects => Value::from_iter(incident.suspects.iter().take(SUSPECTS).map(suspect)),
        spared => match incident.kind {
            kind if kind.is_measured() => "that stayed at the usual level",
            Kind::FlakeRate => "in which none of its tests needed a retry",
            _ => "in which its tests passed",
        },
        changes => incident.suspects.len(),
        more_suspects => incident.suspects.len().saturating_sub(SUSPECTS),
        bug => Value::from_iter(story.bug.lines().map(harmless)),
    })
}

/// Where the headline's figures come from, and why the chart's differ.
fn basis(incident: &Incident) -> Option<String> {
    let lead = incident.tests.first()?;
    let [before, after] = lead.level().map_or([lead.before, lead.after].map(words::rate_of), |it| it.levels());
    let since = match incident.kind {
        Kind::NewTest => format!("{after} in all of its runs"),
        Kind::BelowBaseline => format!("{before} in the base release, and {after} in this one"),
        _ if incident.recovery.is_some() => format!("{before} before the onset, and {after} from then to the recovery"),
        _ => format!("{before} before the onset, and {after} since"),
    };
    let setup = if incident.setup { " A step counts as failed only where no test failed." } else { "" };
    Some(harmless(&format!(
        "The headline is {since}. The chart has a point for each window, and also counts the runs of outages and other incidents.{setup}"
    )))
}

fn chart(incident: &Incident, data: &report::Chart) -> Chart {
    let level = incident.tests.first().and_then(|lead| lead.level());
    let of_metric = level.as_ref().map(|it| format!("The {} of {}", it.statistic.name(), it.name)).unwrap_or_default();
    let (measure, unit) = match data.measure {
        Measure::Metric => (&*of_metric, Unit::named(level.as_ref().and_then(|it| it.unit.as_deref()))),
        Measure::PassRate => ("Pass rate", Unit::Share),
        Measure::FirstTryRate => ("First-try pass rate", Unit::Share),
        Measure::Duration => ("Median duration", Unit::Seconds),
    };
    let series = |name: &str, points: &[Point]| Series {
        name: name.into(),
        points: points.iter().map(|point| (point.at, point.value)).collect(),
    };
    let likeliest = data.payloads.iter().max_by(|a, b| a.probability.total_cmp(&b.probability));
    Chart {
        title: harmless(&format!("{measure} in a sliding window of {}, UTC", words::span(data.window_hours * HOUR))),
        unit,
        series: vec![series(&place(incident), &data.inside), series("other jobs", &data.outside)],
        band: incident.began().map(|onset| (onset.earliest, onset.latest)),
        mark_name: data.payloads.first().map_or("", |mark| Payload::noun(&mark.payload)),
        marks: data.payloads.iter().filter(|&mark| Some(mark) != likeliest).map(|mark| mark.at).collect(),
        key: likeliest
            .map(|mark| (mark.at, format!("{} {}", Payload::noun(&mark.payload), Payload::short_name(&mark.payload)))),
    }
}

fn suspect(suspect: &Suspect) -> Value {
    context! {
        label => Text::link(suspect.change.label(), suspect.change.url.as_deref()),
        title => harmless(&suspect.change.title),
        author => suspect.change.author.as_deref().map(harmless),
        owners => phrases::owners(&suspect.owners).as_deref().map(harmless),
        cleared => suspect.cleared,
        reasons => Value::from_iter(suspect.reasons.iter().map(|reason| harmless(reason))),
    }
}

/// The counts of each value, for the dimensions that have more than one. Those that matter come first.
fn breakdown(incident: &Incident) -> Value {
    let mut findings = Vec::from_iter(&incident.variants);
    findings.sort_by_key(|finding| finding.relevance != Relevance::Matters);
    Value::from_iter(findings.into_iter().filter_map(|finding| {
        let ran = Vec::from_iter(finding.values.iter().filter(|value| value.before.runs + value.after.runs > 0));
        let columns = [Column::fixed(&finding.dimension), Column::number("Before"), Column::number("After")];
        let mut table = Table::new(columns.into_iter().chain([Column::fixed("Finding")]));
        for value in &ran {
            let finding = match value.affected {
                Some(true) => Text::bad("affected"),
                Some(false) => Text::good("spared"),
                None if incident.shows_on(&finding.dimension, value) => Text::warning("seen, few runs"),
                None => Text::dim("too few runs"),
            };
            let [before, after] = [value.before, value.after].map(|counts| words::rate_of(counts).into());
            table.row([value.value.as_str().into(), before, after, finding]);
        }
        let mut document = Document::default();
        document.table(table);
        let document = document.cut(VALUES, "report.json");
        (ran.len() > 1).then(|| context! { matters => finding.relevance == Relevance::Matters, table => &document })
    }))
}

fn runs(incident: &Incident) -> Document {
    let mut document = Document::default();
    document.bullets(incident.examples.iter().rev().take(RUNS).map(|run| {
        Text::link(run.started_at.to_string(), run.url.as_deref()) + Text::dim(format!(" {} {}", run.job, run.run_id))
    }));
    document
}
