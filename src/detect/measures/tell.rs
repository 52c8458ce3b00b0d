//! Turns measures that moved together into a finding.

use std::cmp::Reverse;
use std::sync::Arc;

use super::profile::Profile;
use super::shift::Framed;
use crate::detect::describe::clock;
use crate::detect::describe::describer::outline;
use crate::detect::describe::examples::examples;
use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::series::Series;
use crate::detect::params::describe::TRACE_LEAD_IN;
use crate::detect::params::measures::{MINOR_PART, PHASE_GROWTH, PHASE_RELATIVE_GROWTH};
use crate::detect::search::episode::Episode;
use crate::model::metric::{DURATION, label, significant};
use crate::model::stats::{fisher_drop, median};
use crate::model::{Better, Finding, Interval, Kind, MetricChange, RunIndex, Slowdown, Statistic, TestChange};

/// A reading has about this many digits.
const DIGITS: usize = 6;

#[derive(Clone)]
pub struct Member<'a> {
    pub profile: Arc<Profile<'a>>,
    pub framed: Framed,
    /// It would be an incident by itself.
    pub is_firm: bool,
}

/// What a member's values say of an episode.
struct Told<'a> {
    member: &'a Member<'a>,
    change: MetricChange,
    /// It moved by enough to count, and by enough to be listed.
    is_large: bool,
    is_listed: bool,
}

impl Member<'_> {
    fn told(&self, episode: &Episode, is_worse: bool) -> Option<Told<'_>> {
        let (Member { profile, framed, .. }, measure) = (self, self.profile.measure);
        let sides = profile.inside(framed, episode);
        let [before, after] = profile.levels(&sides, &episode.window.range(), framed.is_tail);
        let (low, high) = if is_worse { (&before, &after) } else { (&after, &before) };
        let [large, listed] = [1.0, MINOR_PART].map(|part| measure.moved(low, high, framed.is_tail, part));
        let statistic = large.or(listed).unwrap_or_default();
        let level = |mut values: Vec<f64>| Some(significant(statistic.of(&mut values)? * measure.rule.sign(), DIGITS));
        let is_low_tail = statistic == Statistic::P95 && measure.rule.better == Better::Higher;
        let change = MetricChange {
            name: measure.metric.into(),
            label: label(measure.test, measure.metric),
            unit: measure.rule.unit.clone(),
            statistic: if is_low_tail { Statistic::P5 } else { statistic },
            before: level(before)?,
            after: level(after)?,
            recovered: episode.recovery.as_ref().and_then(|_| level(profile.recovered(&sides, framed, episode))),
        };
        Some(Told { member: self, change, is_large: large.is_some(), is_listed: listed.is_some() })
    }

    /// Its newest level, if it goes on at less than its first.
    fn part_way_back(&self, episode: &Episode) -> Option<f64> {
        let (profile, runs) = (&self.profile, episode.window.range());
        let sides = profile.inside(&self.framed, episode);
        let ([before, first], mut newest) = (profile.levels(&sides, &runs, false), profile.newest(&sides, &runs));
        let rose = |low, high| profile.measure.moved(low, high, false, 1.0).is_some();
        let is_between =
            episode.recovery.is_none() && !self.framed.is_tail && rose(&before, &newest) && rose(&newest, &first);
        Some(significant(median(&mut newest).filter(|_| is_between)? * profile.measure.rule.sign(), DIGITS))
    }
}

impl Told<'_> {
    /// One for each test with these very readings.
    fn tests(&self, index: &Index, episode: &Episode, by_clock: Option<Interval>) -> impl Iterator<Item = TestChange> {
        let (measure, series) = (self.member.profile.measure, &self.member.framed.series);
        let counts = |runs| series.counts(episode.inside.runs.words(runs));
        let from =
            index.at.get(episode.window.start).map_or(RunIndex::FIRST, |&at| index.first_run_from(at - TRACE_LEAD_IN));
        let from = if counts(from..episode.window.start).runs > 0 { from } else { RunIndex::FIRST };
        let sides =
            clock::sides(index, episode.inside.runs.words(from..episode.window.start), episode.runs(), by_clock);
        let [before, after] = sides.map(|runs| series.counts(runs.into_iter()));
        let since_recovery = episode.recovery.as_ref().map(|_| counts(episode.window.end..index.end()));
        let (change, p_value) = (&self.change, fisher_drop(before, after));
        [measure.test].into_iter().chain(measure.copies.iter().copied()).map(move |name| {
            let is_duration = measure.metric == DURATION;
            let slowdown = Slowdown { before_s: change.before, after_s: change.after, recovered_s: change.recovered };
            TestChange {
                name: name.into(),
                step: index.history.test_index(name).is_some_and(|test| index.is_step[test]),
                duration: is_duration.then_some(slowdown),
                metric: (!is_duration).then(|| MetricChange { label: label(name, measure.metric), ..change.clone() }),
                before,
                after,
                since_recovery,
                p_value,
            }
        })
    }
}

/// The finding of `members`, and whether one of them moved by enough to count. `series` is that of the episode. A firm
/// member leads, a metric before a duration, a median before a tail or a rise from zero, and then the one that moved by the largest share.
pub fn finding(
    index: &Index,
    members: &[Member],
    (episode, series): (&Episode, &Series),
    is_worse: bool,
) -> (Finding, bool) {
    let mut finding = outline(index, episode, series);
    let mut told = Vec::from_iter(members.iter().filter_map(|it| it.told(episode, is_worse)));
    told.sort_by(|a, b| {
        b.change.share().total_cmp(&a.change.share()).then_with(|| a.change.label.cmp(&b.change.label))
    });
    told.sort_by_key(|it| {
        Reverse((
            it.is_large,
            it.member.is_firm,
            it.change.name != DURATION,
            !it.member.framed.is_tail,
            it.change.before != 0.0,
        ))
    });
    let mut place = 0..;
    told.retain(|it| place.next() == Some(0) || it.is_listed);
    finding.tests = told.iter().flat_map(|it| it.tests(index, episode, finding.by_clock)).collect();
    let Some(lead) = told.first() else { return (finding, false) };
    finding.kind = if lead.change.name == DURATION { Kind::Duration } else { Kind::Metric };
    let struck = Vec::from_iter(series.hits(span(episode.window.range())).filter(|&run| episode.covers(index, run)));
    finding.examples = examples(index, &struck, |run| {
        told.iter().find(|it| it.member.framed.series.hits.contains(run)).map(|it| it.member.profile.measure.test)
    });
    finding.remarks.extend(phase(&Vec::from_iter(told.iter().map(|it| &it.change))));
    if let MetricChange { after, recovered: Some(recovered), .. } = lead.change {
        let [from, to, gain] = [after, recovered, (after - recovered).abs()].map(|value| lead.change.amount(value));
        let verb = if finding.kind == Kind::Duration { "sped up again" } else { "came back" };
        finding.remarks.push(format!("It {verb} by {gain}, from {from} to {to}."));
    }
    if let Some(now) = lead.member.part_way_back(episode).filter(|_| is_worse) {
        finding.remarks.push(format!("It came part of the way back, to {}.", lead.change.amount(now)));
    }
    (finding, lead.is_large)
}

/// Names the phase that explains a total. A total grows by as much as its phase, but by a smaller share. Measures that
/// grow alike are not each other's phases.
fn phase(changes: &[&MetricChange]) -> Option<String> {
    let (phase, growth) =
        (changes.iter().max_by(|a, b| a.share().total_cmp(&b.share()))?, |it: &MetricChange| it.after - it.before);
    let is_total = |total: &&&MetricChange| {
        total.unit == phase.unit
            && total.before > phase.before
            && growth(phase) > 0.0
            && PHASE_GROWTH.contains(&(growth(phase) / growth(total)))
            && phase.share() > PHASE_RELATIVE_GROWTH * total.share()
    };
    let total = changes.iter().filter(is_total).max_by(|a, b| a.before.total_cmp(&b.before))?;
    let [part, whole] = [phase, total].map(|it| it.amount(growth(it)));
    Some(format!("The phase that grew is {}: by {part}, where {} grew by {whole}.", phase.label, total.label))
}
