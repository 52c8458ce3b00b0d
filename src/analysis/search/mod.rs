//! Finds the runs whose failure messages or files hold a text, and says where and when they were.

mod artifacts;
mod pattern;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use self::artifacts::Artifacts;
pub use self::artifacts::Scanned;
use self::pattern::Pattern;
use super::{Context, Selection};
use crate::config::Config;
use crate::history::{self, Chosen};
use crate::lake::{Snapshot, locked};
use crate::model::{Time, UNKNOWN, mask};
use crate::source::Since;
use crate::source::http::Client;

pub struct Question<'a> {
    pub text: &'a str,
    /// Whether `text` is a regular expression.
    pub regex: bool,
    /// A glob of the files to read in each Prow run, beside the failure messages.
    pub artifacts: Option<&'a str>,
    /// The fewest matches that make a run count.
    pub min_count: usize,
    /// They must all be in one file or message.
    pub per_file: bool,
    pub since: Option<Since>,
    /// How many entries of each list people are shown.
    pub limit: usize,
}

/// A question's text and glob, compiled.
struct Query {
    pattern: Pattern,
    min_count: usize,
    per_file: bool,
    artifacts: Option<Artifacts>,
}

#[derive(Serialize, JsonSchema)]
pub struct Search {
    pub text: String,
    pub regex: bool,
    pub min_count: usize,
    /// Whether a run's count is that of its one file or message with the most matches.
    pub per_file: bool,
    /// The starts of the first and last run searched.
    pub from: Time,
    pub to: Time,
    #[serde(flatten)]
    pub found: Occurrences,
    /// How many entries of each list a reader is shown.
    #[serde(skip)]
    pub limit: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Occurrences {
    #[serde(flatten)]
    pub total: Share,
    /// Runs with no failure message and no file that was read.
    pub runs_without_text: usize,
    /// Runs without text in which a test failed or flaked.
    pub failed_runs_without_text: usize,
    /// Runs that have the text, but fewer times than was asked.
    pub runs_below_min_count: usize,
    /// By dimension and then by value. `release` counts as a dimension.
    pub variants: BTreeMap<String, BTreeMap<String, Share>>,
    pub jobs: BTreeMap<String, Share>,
    /// Newest first.
    pub matches: Vec<Hit>,
    pub artifacts: Option<Scanned>,
}

/// How many runs of a group match, and when the first and last of those started.
#[derive(Default, Serialize, JsonSchema)]
pub struct Share {
    pub matching_runs: usize,
    pub runs: usize,
    pub first_seen: Option<Time>,
    pub last_seen: Option<Time>,
}

impl Share {
    pub fn fraction(&self) -> f64 {
        self.matching_runs as f64 / self.runs.max(1) as f64
    }

    /// Runs must come in the order of their starts.
    fn add(&mut self, started_at: Time, matches: bool) {
        self.runs += 1;
        if matches {
            self.matching_runs += 1;
            self.first_seen.get_or_insert(started_at);
            self.last_seen = Some(started_at);
        }
    }
}

/// A matching run.
#[derive(Serialize, JsonSchema)]
pub struct Hit {
    pub job: String,
    pub run_id: String,
    pub started_at: Time,
    pub release: Option<String>,
    pub payload: Option<String>,
    pub pr: Option<String>,
    pub url: Option<String>,
    /// The number of matches in its messages or in its files, whichever is larger, since logs tend to repeat messages.
    pub count: usize,
    /// Tests by name, then files by name.
    pub places: Vec<Place>,
}

/// A test's message or a file that has the text.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Place {
    pub test: Option<String>,
    pub file: Option<String>,
    /// The line of the file's first match, counting from 1.
    pub line: Option<usize>,
    pub count: usize,
    /// The first match, with some of its line.
    pub text: String,
}

pub fn search(context: &Context, selection: &Selection, question: &Question) -> Result<Search> {
    let Question { text, regex, artifacts, min_count, per_file, since, limit } = *question;
    let config = &context.config;
    let artifacts = artifacts.map(|glob| Artifacts::new(glob.into(), Client::new(&config.http))).transpose()?;
    let query = Query { pattern: Pattern::new(text, regex)?, min_count, per_file, artifacts };
    let snapshot = context.snapshot()?;
    context.require_runs(&snapshot)?;
    let mut runs = history::choose(&snapshot, config, &selection.view())?;
    let end = selection.as_of.or(runs.last().map(|chosen| chosen.run.started_at)).unwrap_or_default();
    runs.retain(|chosen| since.is_none_or(|since| chosen.run.started_at >= since.before(end)));
    let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
        bail!("no finished run fits --since, --as-of, --release and --variant together")
    };
    Ok(Search {
        text: mask::credentials(text).into_owned(),
        regex,
        min_count,
        per_file,
        from: first.run.started_at,
        to: last.run.started_at,
        found: occurrences(snapshot, config, &runs, &query)?,
        limit,
    })
}

/// Searches `runs`, which are in the order of their starts.
fn occurrences(snapshot: Snapshot, config: &Config, runs: &[Chosen], query: &Query) -> Result<Occurrences> {
    let messages = in_messages(&snapshot, config, runs, &query.pattern)?;
    // Downloads can take long, and a snapshot holds up writers.
    drop(snapshot);
    let scan = query.artifacts.as_ref().map(|artifacts| artifacts.scan(runs, &query.pattern));
    let (artifacts, reads) = scan.transpose()?.unzip();
    let mut reads = reads.into_iter().flatten();
    let mut found = Occurrences { artifacts, ..Occurrences::default() };
    for (chosen, messages) in runs.iter().zip(messages) {
        let read = reads.next().unwrap_or_default();
        if messages.is_none() && read.files == 0 && read.places.is_empty() {
            found.runs_without_text += 1;
            found.failed_runs_without_text += usize::from(chosen.has_failures);
        }
        let mut places = messages.unwrap_or_default();
        let add = |all: usize, place: &Place| if query.per_file { all.max(place.count) } else { all + place.count };
        let sum = |places: &[Place]| places.iter().fold(0, add);
        let count = sum(&places).max(sum(&read.places));
        found.runs_below_min_count += usize::from((1..query.min_count).contains(&count));
        found.tally(chosen, count >= query.min_count);
        if count >= query.min_count {
            places.sort();
            places.extend(read.places);
            places.retain(|place| !query.per_file || place.count >= query.min_count);
            found.matches.push(hit(chosen, count, places));
        }
    }
    found.matches.reverse();
    Ok(found)
}

impl Occurrences {
    fn tally(&mut self, Chosen { run, release, job, .. }: &Chosen, matches: bool) {
        self.total.add(run.started_at, matches);
        self.jobs.entry(run.job.clone()).or_default().add(run.started_at, matches);
        let variants = job.variants.iter().map(|(dimension, value)| (dimension.as_str(), value.as_str()));
        for (dimension, value) in variants.chain([("release", release.as_deref().unwrap_or(UNKNOWN))]) {
            let values = self.variants.entry(dimension.into()).or_default();
            values.entry(value.into()).or_default().add(run.started_at, matches);
        }
    }
}

/// For each run, the tests whose messages match; `None` if it has no message.
fn in_messages(
    snapshot: &Snapshot,
    config: &Config,
    runs: &[Chosen],
    pattern: &Pattern,
) -> Result<Vec<Option<Vec<Place>>>> {
    let found: Vec<Mutex<Option<Vec<Place>>>> = runs.iter().map(|_| Mutex::default()).collect();
    let judge = |text: &str| Some(pattern.count(text)).filter(|&count| count > 0).map(|n| (n, pattern.excerpt(text)));
    history::scan_messages(snapshot, config, runs, judge, |run, test, judged| {
        let place = |(count, text)| Place { test: Some(mask::name(test).into()), count, text, ..Place::default() };
        locked(&found[run]).get_or_insert_default().extend(judged.clone().map(place));
    })?;
    Ok(found.iter().map(|places| locked(places).take()).collect())
}

fn hit(Chosen { run, release, .. }: &Chosen, count: usize, places: Vec<Place>) -> Hit {
    Hit {
        job: run.job.clone(),
        run_id: run.id.clone(),
        started_at: run.started_at,
        release: release.clone(),
        payload: run.payload.clone(),
        pr: run.pr.clone(),
        url: run.shown_url(),
        count,
        places,
    }
}
