//! Says which variants matter to an incident, which do not, and which have too few runs to tell.

use std::collections::BTreeMap;

use super::bayes::lift;
use super::episode::Episode;
use super::index::Index;
use super::signal::Point;
use crate::model::{Counts, DimensionFinding, Relevance, Scope, UNKNOWN, ValueCounts};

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
        for (job, sample) in jobs
            .iter()
            .zip(&samples)
            .filter(|(job, sample)| sample.before.runs + sample.after.runs > 0 && rest.contains(job))
        {
            let named = chosen.as_ref().is_some_and(|names| names.contains(&job.name));
            let value =
                job.variants.get(dimension).map_or(if named { &job.name } else { "other jobs" }, String::as_str);
            let total = values.entry(value).or_default();
            total.before += sample.before;
            total.after += sample.after;
            total.log_odds = [total.log_odds[0] + sample.log_odds[0], total.log_odds[1] + sample.log_odds[1]];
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
    findings.sort_by_key(|finding| finding.relevance as u8);
    findings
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
