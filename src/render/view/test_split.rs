//! The comparison of `onset test --split`.

use super::levels;
use crate::analysis::estimate::{Comparison, Direction, Estimate};
use crate::analysis::test::{MetricStanding, Side, Split};
use crate::model::metric::amount;
use crate::model::{Payload, Time, words};
use crate::render::{Column, Document, Table, Text, Tone};

/// How one kind of figure is worded.
pub(super) struct Unit<'a> {
    pub value: &'a dyn Fn(f64) -> String,
    pub change: &'a dyn Fn(f64) -> String,
    pub rose: (Tone, &'static str),
    pub fell: (Tone, &'static str),
}

const RATE: Unit = Unit {
    value: &words::percent,
    change: &|change| format!("{:+.1} points", change * 100.0),
    rose: (Tone::Good, "better"),
    fell: (Tone::Bad, "worse"),
};
const DURATION: Unit = Unit {
    value: &words::seconds,
    change: &|change| format!("{}{}", if change < 0.0 { '-' } else { '+' }, words::seconds(change.abs())),
    rose: (Tone::Bad, "slower"),
    fell: (Tone::Good, "faster"),
};

pub(super) fn describe(split: &Split, metrics: &[MetricStanding], document: &mut Document) {
    let Split { cut, before, after, .. } = split;
    document.subheading(match &cut.payload {
        Some(name) => {
            format!("Before and since {} {} ({} UTC)", Payload::noun(name), Payload::short_name(name), cut.at)
        }
        None => format!("Before and since {} UTC", cut.at),
    });
    let has_results = before.counts.runs + after.counts.runs > 0 || metrics.is_empty();
    let measures = [
        has_results.then_some(("Pass rate", &split.pass_rate, RATE)),
        (split.first_try_rate.direction != split.pass_rate.direction).then_some((
            "First-try rate",
            &split.first_try_rate,
            RATE,
        )),
        (before.timed + after.timed > 0).then_some(("Median duration", &split.duration_s, DURATION)),
    ];
    let mut table = Table::new(["", "Before (95% CI)", "After (95% CI)"].map(Column::prose));
    if has_results {
        table.row(["Runs".into(), runs(before), runs(after)]);
    }
    let mut findings = Vec::new();
    for (name, comparison, unit) in measures.into_iter().flatten() {
        let side = |side: Option<Estimate>| side.map_or("-".into(), |side| estimate(side, unit.value));
        table.row([name.into(), side(comparison.before), side(comparison.after)]);
        findings.push((name, finding(comparison, &unit, true)));
    }
    for (MetricStanding { metric, unit, better, .. }, split) in
        metrics.iter().filter_map(|it| Some((it, it.split.as_ref()?)))
    {
        let side = |side: Option<Estimate>, runs: usize| {
            let median = |side| estimate(side, &|value| amount(value, unit.as_deref()));
            side.map_or("-".into(), |side| format!("{} in {}", median(side), words::count(runs, "run")))
        };
        table.row([
            format!("Median {metric}"),
            side(split.median.before, split.runs_before),
            side(split.median.after, split.runs_after),
        ]);
        findings.push((metric, levels::verdict(&split.median, &split.mean, unit.as_deref(), *better, true)));
    }
    if split.jobs_left_out > 0 {
        let jobs = words::count(split.jobs_left_out, "job");
        findings.push(("Left out", format!("{jobs} that ran on one side only").into()));
    }
    findings.extend(split.different_jobs.then(|| ("Note", Text::warning("No job ran on both sides."))));
    document.fields(findings).table(table);
}

fn runs(side: &Side) -> String {
    let dates = |(first, last): (Time, Time)| {
        format!("{}, {} to {}", words::thousands(side.counts.runs), first.date(), last.date())
    };
    side.first_run.zip(side.last_run).map_or("none".into(), dates)
}

fn estimate(estimate: Estimate, word: &dyn Fn(f64) -> String) -> String {
    let interval = estimate.interval.map(|(low, high)| format!(" ({} to {})", word(low), word(high)));
    word(estimate.value) + interval.unwrap_or_default().as_str()
}

/// It has the two levels only `in_full`.
pub(super) fn finding(comparison: &Comparison, unit: &Unit, in_full: bool) -> Text {
    let (tone, word) = match comparison.direction {
        Direction::Rose => unit.rose,
        Direction::Fell => unit.fell,
        Direction::NoClearChange => (Tone::Plain, "no clear change"),
        Direction::TooFewRuns => (Tone::Warning, "too few runs to tell"),
    };
    let figures = comparison.before.zip(comparison.after).zip(comparison.change).map(|((before, after), change)| {
        let levels = in_full.then(|| format!("{} → {}, ", (unit.value)(before.value), (unit.value)(after.value)));
        format!(": {}{}", levels.unwrap_or_default(), estimate(change, unit.change))
    });
    Text::toned(tone, word) + figures.unwrap_or_default()
}
