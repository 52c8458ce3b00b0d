//! Says which variants matter to an incident, which do not, and which have too few runs to tell.

use std::collections::BTreeMap;

use super::bayes::lift;
use super::episode::Episode;
use super::index::Index;
use super::signal::Point;
use crate::model::{Counts, DimensionFinding, Job, Relevance, Scope, UNKNOWN, ValueCounts};

/// The log odds, 20 to 1, at which a value counts as affected or as spared.
const SURE: f64 = 3.0;
/// A value counts as affected even if the cause strikes it this much less often than the rest.
const MILDER: f64 = 0.5;
const FROM_RELEASE: &str = "from_release";

#[derive(Clone, Copy, Default)]
struct Sample {
    before: Counts,
    after: Counts,
    /// For the full severity, and a milder one, against no change.
    log_odds: [f64; 2],
}

impl Sample {
    fn ran(&self) -> bool {
        self.before.runs + self.after.runs > 0
    }

    fn add(&mut self, other: &Sample) {
        self.before += other.before;
        self.after += other.after;
        self.log_odds = [0, 1].map(|severity| self.log_odds[severity] + other.log_odds[severity]);
    }
}

pub fn findings(index: &Index, episode: &Episode, series: &[Point]) -> Vec<DimensionFinding> {
    let jobs = &index.history.jobs;
    let mut samples = vec![Sample::default(); jobs.len()];
    for point in series.iter().take_while(|point| point.run < episode.window.end) {
        let sample = &mut samples[point.job as usize];
        if point.run < episode.window.start {
            sample.before.add(!point.hit);
            continue;
        }
        sample.after.add(!point.hit);
        for (log_odds, q) in sample.log_odds.iter_mut().zip([episode.severity, episode.severity * MILDER]) {
            *log_odds += if point.hit { lift(q, episode.usual[point.job as usize]) } else { (-q).ln_1p() };
        }
    }
    let by_name = episode.scope.0.contains_key(Scope::JOB);
    let dimensions = jobs.first().into_iter().flat_map(|job| job.variants.keys().map(String::as_str));
    let dimensions: Vec<&str> = if by_name { vec![Scope::JOB] } else { dimensions.collect() };
    let finding = |dimension: &str| {
        let mut rest = episode.scope.clone();
        let chosen = rest.0.remove(dimension);
        let mut values: BTreeMap<&str, Sample> = BTreeMap::new();
        for (job, sample) in jobs.iter().zip(&samples).filter(|(job, sample)| sample.ran() && rest.contains(job)) {
            let named = chosen.as_ref().is_some_and(|names| names.contains(&job.name));
            let value =
                job.variants.get(dimension).map_or(if named { &job.name } else { "other jobs" }, String::as_str);
            values.entry(value).or_default().add(sample);
        }
        (values.len() > 1).then(|| judge(dimension, chosen.is_some(), &values))
    };
    let mut findings: Vec<DimensionFinding> = dimensions.into_iter().filter_map(finding).collect();
    // The release that an upgrade starts from only repeats `upgrade`, unless it tells upgrades apart.
    let tells_upgrades_apart = |finding: &DimensionFinding| {
        [true, false].iter().all(|&affected| finding.those(Some(affected)).iter().any(|&value| value != "none"))
    };
    findings.retain(|finding| {
        finding.dimension != FROM_RELEASE || episode.scope.0.contains_key(FROM_RELEASE) || tells_upgrades_apart(finding)
    });
    if let Some(confined) = confinement(jobs, &samples, &episode.scope).filter(|_| !by_name) {
        let same = |finding: &DimensionFinding| finding.dimension == confined.dimension;
        if !findings.iter().any(|finding| same(finding) && finding.relevance == Relevance::Matters) {
            findings.retain(|finding| !same(finding));
            findings.push(confined);
        }
    }
    findings.sort_by_key(|finding| finding.relevance as u8);
    findings
}

/// The dimension that best tells the jobs in scope that run the tests from those that never do, if those are many.
fn confinement(jobs: &[Job], samples: &[Sample], scope: &Scope) -> Option<DimensionFinding> {
    let inside: Vec<_> = jobs.iter().zip(samples).filter(|(job, _)| scope.contains(job)).collect();
    let by_value = |dimension: &str| {
        let mut values: BTreeMap<&str, Sample> = BTreeMap::new();
        for (job, sample) in &inside {
            values.entry(job.variants.get(dimension).map_or(UNKNOWN, String::as_str)).or_default().add(sample);
        }
        values
    };
    let left_out = |dimension: &&String| {
        let values = by_value(dimension);
        inside
            .iter()
            .filter_map(|(job, _)| job.variants.get(*dimension))
            .filter(|value| !values[value.as_str()].ran())
            .count()
    };
    let dimensions = jobs.first()?.variants.keys().filter(|dimension| *dimension != FROM_RELEASE);
    let dimension = dimensions.max_by_key(left_out).filter(|dimension| left_out(dimension) * 4 >= inside.len())?;
    let finding = judge(dimension, false, &by_value(dimension));
    let text = format!("{dimension}: the test only runs {}", finding.where_it_runs());
    let several = inside.iter().filter(|(_, sample)| sample.ran()).count() > 1;
    several.then_some(DimensionFinding { relevance: Relevance::OnlyRunsThere, text, ..finding })
}

fn judge(dimension: &str, in_scope: bool, samples: &BTreeMap<&str, Sample>) -> DimensionFinding {
    let count = |(value, sample): (&&str, &Sample)| ValueCounts {
        value: (*value).to_owned(),
        before: sample.before,
        after: sample.after,
        affected: match sample.log_odds {
            [full, mild] if full.max(mild) > SURE => Some(true),
            [full, mild] if full < -SURE && mild < 0.0 => Some(false),
            _ => None,
        },
    };
    let values = samples.iter().map(count).collect();
    let finding =
        DimensionFinding { dimension: dimension.into(), relevance: Relevance::TooFewRuns, text: String::new(), values };
    let [hit, spared, unsure] = [Some(true), Some(false), None].map(|affected| finding.those(affected));
    let (relevance, verb) = if !hit.is_empty() && !spared.is_empty() {
        (Relevance::Matters, if in_scope { " matters" } else { " may matter" })
    } else if hit.iter().filter(|&&value| value != UNKNOWN).count() > 1 || (hit.len() > 1 && unsure.is_empty()) {
        (Relevance::DoesNotMatter, " does not matter")
    } else {
        (Relevance::TooFewRuns, "")
    };
    let mut text = format!("{dimension}{verb}: ");
    text += &if hit.is_empty() { "not established".into() } else { finding.contrast() };
    if !unsure.is_empty() {
        text += &format!("; too few runs to tell {}", finding.phrase(None));
    }
    DimensionFinding { relevance, text, ..finding }
}
