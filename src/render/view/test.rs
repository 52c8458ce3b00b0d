//! The results of `onset test`.

use super::{change, levels, phrases, suspects, test_split};
use crate::analysis::place;
use crate::analysis::test::{Dossier, Failures, Health, Matches, MetricStanding, Standing, Trend};
use crate::model::{Counts, Incident, Kind, Payload, Scope, State, words};
use crate::render::{Column, Document, Render, Table, Text};

/// How much of each list fits on a screen. The JSON has the rest.
const MATCHES: usize = 15;
const VARIANTS: usize = 8;
const METRICS: usize = 8;
const INCIDENTS: usize = 3;
const LISTED: usize = 2;
const MESSAGE_LINES: usize = 30;
const MESSAGE_CHARS: usize = 110;

impl Render for Matches {
    fn document(&self) -> Document {
        let last = format!("Last {}", words::span(self.window_s * 1000));
        let mut table = Table::new([Column::number(last), Column::prose("Test")]);
        for found in self.matches.iter().take(MATCHES) {
            table.row([words::rate_of(found.current.counts), found.test.clone()]);
        }
        let mut document = Document::default();
        document.heading(format!("{} match {:?}", words::count(self.matches.len(), "test"), self.typed)).table(table);
        more(&mut document, self.matches.len(), MATCHES, "test");
        document.paragraph("Give more of the name, or several words of it, to choose one.");
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new(["test", "runs", "passes"].map(Column::fixed));
        for found in &self.matches {
            let Counts { runs, passes } = found.current.counts;
            table.row([found.test.clone(), runs.to_string(), passes.to_string()]);
        }
        Some(table)
    }
}

impl Render for Dossier {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.heading(&self.test);
        let Some((first, others)) = self.releases.split_first() else { return document };
        let span = words::span(self.window_s * 1000);
        let mut fields = vec![("Verdict".to_owned(), verdict(first))];
        fields.extend(phrases::owners(&self.owners).map(|names| ("Ask".into(), names.into())));
        fields.extend((first.release.is_some() || first.presubmits).then(|| ("Release".into(), line(first).into())));
        let idle = first.variants.first().is_none_or(|all| all.current.counts.runs == 0)
            && first.metrics.iter().filter_map(|it| it.variants.first()).all(|all| all.level.current.runs == 0);
        let last_run = first.last_run.filter(|_| idle);
        fields.extend(last_run.map(|time| ("Last ran".into(), Text::warning(format!("{time} UTC")))));
        fields.extend(others.iter().map(|other| (format!("In {}", line(other)), verdict(other))));
        fields.extend(self.notes.iter().map(|note| ("Note".into(), Text::warning(note))));
        document.fields(fields);
        first.split.iter().for_each(|split| test_split::describe(split, &first.metrics, &mut document));
        windows(first, &span, &mut document);
        first
            .metrics
            .iter()
            .filter(|it| !it.variants.is_empty())
            .take(METRICS)
            .for_each(|it| metric(it, &span, &mut document));
        more(&mut document, first.metrics.len(), METRICS, "metric");
        first.incidents.iter().take(INCIDENTS).for_each(|incident| summarise(incident, &self.test, &mut document));
        more(&mut document, first.incidents.len(), INCIDENTS, "incident");
        failures(&first.failures, &mut document);
        document
    }

    fn records(&self) -> Option<Table> {
        let columns = "release,presubmits,scope,runs,passes,flakes,previous_runs,previous_passes,previous_flakes";
        let mut table = Table::new(columns.split(',').map(Column::fixed));
        for standing in &self.releases {
            for Trend { scope, current, previous, .. } in &standing.variants {
                let release = standing.release.clone().unwrap_or_default();
                let counts = [current, previous].map(|it| [it.counts.runs, it.counts.passes, it.flakes]);
                let keys = [release, standing.presubmits.to_string(), scope.to_string()];
                table.row(keys.into_iter().chain(counts.as_flattened().iter().map(u32::to_string)));
            }
        }
        Some(table)
    }
}

impl Standing {
    /// One job is not "all jobs".
    pub(super) fn name_of(&self, scope: &Scope) -> String {
        self.only_job.clone().filter(|_| scope.0.is_empty()).unwrap_or_else(|| scope.to_string())
    }
}

fn line(standing: &Standing) -> String {
    let parts = [standing.release.as_deref(), standing.presubmits.then_some("PRs")];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty())
        .unwrap_or_else(|| "other jobs".into())
}

fn verdict(standing: &Standing) -> Text {
    health(standing.verdict) + format!(": {}", standing.reason)
}

pub(super) fn health(health: Health) -> Text {
    match health {
        Health::Regressed => Text::bad("regressed"),
        Health::Recovered => Text::good("recovered"),
        Health::ChronicallyFailing => Text::bad("chronically failing"),
        Health::ChronicallyFlaky => Text::warning("chronically flaky"),
        Health::WorthWatching => Text::warning("worth watching"),
        Health::Healthy => Text::good("healthy"),
        Health::TooFewRuns => Text::warning("too few runs"),
    }
}

/// Bars from 0 to `top`, and a dot where there is no value. Only `top` itself gets the full bar.
fn sparkline(values: &[Option<f64>], top: f64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    values.iter().map(|value| value.map_or('·', |value| BARS[((value / top * 7.0) as usize).min(7)])).collect()
}

fn windows(standing: &Standing, span: &str, document: &mut Document) {
    if standing.variants.is_empty() {
        return;
    }
    let figures = ["Before".into(), format!("Last {span}"), "Flakes".into()].map(Column::number);
    let mut table = Table::new([Column::name("Where")].into_iter().chain(figures).chain([Column::fixed("Trend")]));
    for trend in standing.variants.iter().take(standing.shown.min(1 + VARIANTS)) {
        let (before, now) = (trend.previous.counts, trend.current.counts);
        let tone = change::tone(now.change_from(before), trend.p_value);
        table.row([
            standing.name_of(&trend.scope).into(),
            words::rate_of(before).into(),
            Text::toned(tone, words::rate_of(now)),
            trend.current.flakes.to_string().into(),
            sparkline(&trend.parts, 1.0).into(),
        ]);
    }
    if let Some(duration) = &standing.duration {
        let [before, now] = [duration.previous_s, duration.current_s].map(|it| it.map_or("-".into(), words::seconds));
        let longest = duration.parts.iter().flatten().copied().fold(0.0, f64::max);
        table.row(["median duration".into(), before, now, String::new(), sparkline(&duration.parts, longest)]);
    }
    document.subheading(format!("The {span} up to {} UTC against the {span} before", standing.as_of)).table(table);
    more(document, standing.shown, 1 + VARIANTS, "variant");
    if let alike @ 1.. = standing.variants.len().saturating_sub(standing.shown) {
        let other = if standing.shown > 1 { "other variant" } else { "variant" };
        document
            .paragraph(Text::dim(format!("None of {} clearly fails more than the rest.", words::count(alike, other))));
    }
}

fn metric(MetricStanding { metric, unit, better, variants, .. }: &MetricStanding, span: &str, document: &mut Document) {
    let mut table = Table::new([Column::name("Where")].into_iter().chain(levels::columns("Before", *better)));
    for trend in variants.iter().take(1 + VARIANTS) {
        table.row([trend.scope.to_string().into()].into_iter().chain(levels::cells(
            &trend.level,
            unit.as_deref(),
            *better,
        )));
    }
    document.subheading(format!("{metric} in the last {span}, against its median in the {span} before")).table(table);
    more(document, variants.len(), 1 + VARIANTS, "variant");
}

fn summarise(found: &Incident, test: &str, document: &mut Document) {
    let own = found.tests.iter().find(|it| it.name == test);
    let metric = own.and_then(|it| it.metric.as_ref()).map(|it| format!("{} ", it.name)).unwrap_or_default();
    let change = metric + &own.map(phrases::change).unwrap_or_default();
    let measure = if found.kind == Kind::FlakeRate { " passing at the first try" } else { "" };
    let what = format!(" {}: {change}{measure} on {}", found.kind_in_words(), place(found));
    document.subheading(Text::from(format!("Incident {} ", found.id)) + phrases::state(found.state) + what);
    let moments = [("Began", found.began()), ("Recovered", found.recovery)].into_iter();
    let moments = moments.filter_map(|(key, moment)| Some((key, Text::from(phrases::interval(moment?)))));
    let payload = found.payloads.first().map(|likeliest| {
        let (name, chance) = (Payload::short_name(&likeliest.name), phrases::chance(likeliest.probability));
        (Payload::title(&likeliest.name), format!("{name} ({chance} likely the first with the cause)").into())
    });
    document.fields(moments.chain(payload).chain(found.triage.iter().flat_map(super::triage::fields)));
    suspects::summarise(found, if found.state == State::Recovered { 1 } else { LISTED }, document);
}

fn failures(failures: &Failures, document: &mut Document) {
    let Some(since) = failures.since.filter(|_| !failures.recent.is_empty()) else { return };
    if failures.messages.iter().any(|group| !group.signature.is_empty()) {
        let mut table = Table::new([Column::number("Runs"), Column::fixed("First seen"), Column::prose("Message")]);
        for group in failures.messages.iter().take(LISTED) {
            let text = [&group.text, &group.signature].into_iter().find(|text| !text.is_empty());
            let text = text.map_or(Text::dim("no message"), |text| words::excerpt(text, MESSAGE_CHARS).into());
            table.row([words::thousands(group.count).into(), group.first_seen.date().into(), text]);
        }
        document.subheading(format!("Failure messages since {}", since.date())).table(table);
        document.code(phrases::traceback(&failures.messages[0].text, MESSAGE_LINES));
        more(document, failures.messages.len(), LISTED, "message");
    }
    if !failures.fails_with.is_empty() {
        let mut table = Table::new([Column::number("With it"), Column::number("Otherwise"), Column::prose("Test")]);
        let failed = |counts: Counts| words::rate_of(Counts { passes: counts.failures(), ..counts });
        for other in failures.fails_with.iter().take(LISTED) {
            table.row([failed(other.with), failed(other.without), other.test.clone()]);
        }
        document.subheading("Tests that fail with it").table(table);
    }
    document.subheading("Recent failures").bullets(failures.recent.iter().take(LISTED).map(|failed| {
        let (run, flake) = (&failed.run, if failed.flake { " (passed on a retry)" } else { "" });
        let label = match run.url {
            Some(_) => format!("{} {}{flake}", run.started_at, run.job),
            None => format!("{} {} run {}{flake}", run.started_at, run.job, run.run_id),
        };
        Text::link(label, run.url.as_deref())
    }));
}

fn more(document: &mut Document, all: usize, shown: usize, noun: &str) {
    if all > shown {
        let hidden = words::count(all - shown, &format!("more {noun}"));
        document.paragraph(Text::dim(format!("… and {hidden}; --format json has all.")));
    }
}
