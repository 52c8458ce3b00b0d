//! Says which variants matter to an incident, which do not, and which have too few runs to tell.

use std::collections::BTreeMap;

use super::clock;
use crate::detect::index::Index;
use crate::detect::index::dimension::Dimension;
use crate::detect::index::run_set::span;
use crate::detect::index::series::Series;
use crate::detect::math::bayes::lift;
use crate::detect::params::describe::{LEFT_OUT_ONE_IN, MILD_DROP_P_VALUE, MILDER_SEVERITY, VARIANT_ODDS};
use crate::detect::search::episode::Episode;
use crate::model::stats::fisher_drop;
use crate::model::{
    Counts, DimensionFinding, Interval, JobIndex, PerJob, Relevance, RunIndex, Scope, UNKNOWN, ValueCounts,
};

const FROM_RELEASE: &str = "from_release";

/// The runs of one job, or of several, before an episode and within it.
#[derive(Clone, Copy, Default)]
struct Sample {
    before: Counts,
    after: Counts,
    /// The log odds of the full severity, and of a milder one, against no change.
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

pub fn findings(
    index: &Index,
    episode: &Episode,
    series: &Series,
    by_clock: Option<Interval>,
) -> Vec<DimensionFinding> {
    let jobs = &index.history.jobs;
    let sides =
        clock::sides(index, span(RunIndex::FIRST..episode.window.start), span(episode.window.range()), by_clock);
    let [before, after] = sides.map(|runs| series.by_job(index, runs.into_iter()));
    let sample = |((before, after), &usual): ((Counts, Counts), &f64)| {
        if after.runs == 0 {
            return Sample { before, ..Sample::default() };
        }
        let log_odds = [episode.severity, episode.severity * MILDER_SEVERITY]
            .map(|q| f64::from(after.failures()) * lift(q, usual) + f64::from(after.passes) * (-q).ln_1p());
        Sample { before, after, log_odds }
    };
    let samples: PerJob<Sample> = before.into_iter().zip(after).zip(&episode.usual).map(sample).collect();
    let ran = Vec::from_iter(samples.indices().filter(|&job| samples[job].ran()));
    let within = |scope: &Scope| Vec::from_iter(ran.iter().copied().filter(|&job| scope.contains(&jobs[job])));
    let inside = within(&episode.scope);
    let by_name = episode.scope.0.get(Scope::JOB).map(|names| {
        [Dimension::new(Scope::JOB, jobs, |job| if names.contains(&job.name) { &job.name } else { "other jobs" })]
    });
    let finding = |dimension: &Dimension| {
        let mut rest = episode.scope.clone();
        let wider = rest.0.remove(dimension.name).map(|_| within(&rest));
        let values = by_value(dimension, wider.as_ref().unwrap_or(&inside), &samples);
        (values.len() > 1).then(|| judge(dimension.name, episode.scope.0.get(dimension.name), &values))
    };
    let dimensions = by_name.as_ref().map_or(&*index.dimensions, |only| only);
    let mut findings: Vec<DimensionFinding> = dimensions.iter().filter_map(finding).collect();
    // The release that an upgrade starts from only repeats `upgrade`, unless it tells upgrades apart.
    let tells_upgrades_apart = |finding: &DimensionFinding| {
        [true, false].iter().all(|&affected| finding.those(Some(affected)).iter().any(|&value| value != "none"))
    };
    findings.retain(|finding| {
        finding.dimension != FROM_RELEASE || episode.scope.0.contains_key(FROM_RELEASE) || tells_upgrades_apart(finding)
    });
    if by_name.is_none()
        && inside.len() > 1
        && let Some(confined) = only_runs_there(dimensions, &Vec::from_iter(episode.inside.iter()), &samples)
    {
        let same = |finding: &DimensionFinding| finding.dimension == confined.dimension;
        if !findings.iter().any(|finding| same(finding) && finding.relevance == Relevance::Matters) {
            findings.retain(|finding| !same(finding));
            findings.push(confined);
        }
    }
    findings.sort_by_key(|finding| finding.relevance as u8);
    findings
}

/// The sum of these jobs' samples for each of their values.
fn by_value<'a>(dimension: &Dimension<'a>, jobs: &[JobIndex], samples: &PerJob<Sample>) -> BTreeMap<&'a str, Sample> {
    let mut sums = vec![None::<Sample>; dimension.values.len()];
    jobs.iter().for_each(|&job| sums[dimension.of_job[job]].get_or_insert_default().add(&samples[job]));
    dimension.values.iter().zip(sums).filter_map(|(&value, sum)| Some((value, sum?))).collect()
}

/// If many jobs in scope never run the tests, the dimension that best separates them from the jobs that do.
fn only_runs_there(
    dimensions: &[Dimension],
    inside: &[JobIndex],
    samples: &PerJob<Sample>,
) -> Option<DimensionFinding> {
    let left_out = |dimension: &&Dimension| {
        let mut ran = vec![false; dimension.values.len()];
        inside.iter().for_each(|&job| ran[dimension.of_job[job]] |= samples[job].ran());
        // "Only where it is unknown" names no place.
        let is_named = dimension.values.iter().zip(&ran).any(|(&value, &ran)| ran && value != UNKNOWN);
        inside.iter().filter(|&&job| is_named && !ran[dimension.of_job[job]]).count()
    };
    let dimensions = dimensions.iter().filter(|dimension| dimension.name != FROM_RELEASE);
    let dimension =
        dimensions.max_by_key(left_out).filter(|dimension| left_out(dimension) * LEFT_OUT_ONE_IN >= inside.len())?;
    let finding = judge(dimension.name, None, &by_value(dimension, inside, samples));
    let text = format!("{}: the test only runs {}", dimension.name, finding.where_it_runs());
    Some(DimensionFinding { relevance: Relevance::OnlyRunsThere, text, ..finding })
}

/// `scope` has the values that the incident is confined to, if it names the dimension.
fn judge(dimension: &str, scope: Option<&Vec<String>>, samples: &BTreeMap<&str, Sample>) -> DimensionFinding {
    let dropped = |value: &str, sample: &Sample| {
        scope.is_none_or(|values| values.iter().any(|it| it == value))
            && fisher_drop(sample.before, sample.after) < MILD_DROP_P_VALUE
    };
    let count = |(value, sample): (&&str, &Sample)| ValueCounts {
        value: (*value).to_owned(),
        before: sample.before,
        after: sample.after,
        affected: match sample.log_odds {
            [full, mild] if full.max(mild) > VARIANT_ODDS => Some(true),
            [full, mild] if full < -VARIANT_ODDS && mild < 0.0 => Some(dropped(value, sample)),
            _ => None,
        },
    };
    let values = samples.iter().map(count).collect();
    let finding =
        DimensionFinding { dimension: dimension.into(), relevance: Relevance::TooFewRuns, text: String::new(), values };
    let [hit, spared, unsure] = [Some(true), Some(false), None].map(|affected| finding.those(affected));
    let (relevance, verb) = if !hit.is_empty() && !spared.is_empty() {
        (Relevance::Matters, if scope.is_some() { " matters" } else { " may matter" })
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
