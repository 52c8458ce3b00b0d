//! Looks for what excuses one failure of the run that `onset explain` is asked about.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use regex::RegexSet;
use rustc_hash::FxHashMap;

use super::explain::{Category, Explained};
use super::subject::Subject;
use super::{Analysis, report};
use crate::facts::coverage::{self, Coverage};
use crate::facts::flaky::{self, ENOUGH_RUNS, LEAST_CHANCE, LEAST_RATE, Record, Records, WINDOW_DAYS};
use crate::facts::quarantine::Cover;
use crate::facts::test_name::differ_only_by_suite;
use crate::facts::way;
use crate::gate::{OnMain, Review};
use crate::history::way_of;
use crate::model::{History, Incident, Kind, OWN_VERDICT, Payload, PerJob, Quarantine, RunIndex, Time, words};

/// Looking for a test under another name reads all names, so it is done only for a run with no more failures than this.
const MOST_HINTS: usize = 200;

/// An incident that may bear on the run, with what is worked out about it once.
struct Known<'a> {
    incident: &'a Incident,
    ways: OnceLock<Option<BTreeSet<&'a str>>>,
    summary: OnceLock<String>,
}

pub(super) struct Excuses<'a> {
    subject: &'a Subject,
    quarantines: FxHashMap<&'a str, Cover<'a>>,
    /// The tests' records in the runs of main that came before this one, and main as it stood then.
    main: Option<(Records<'a>, &'a Review<'a>)>,
    /// For each job of main, whether it is of the same kind as the run's.
    is_alike: PerJob<bool>,
    /// The earlier runs of the same job for the same PR, the newest first.
    earlier: Vec<(&'a History, RunIndex)>,
    incidents: Vec<Known<'a>>,
    /// The places in `incidents` of those that name each test.
    of_test: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Excuses<'a> {
    pub fn new(
        subject: &'a Subject,
        analysis: &'a Analysis,
        main: Option<(&'a History, &'a Review<'a>)>,
        quarantines: &'a [Quarantine],
        steps: &RegexSet,
    ) -> Excuses<'a> {
        let of_peers = |it: &Incident| subject.pr.is_some() && it.presubmits && it.release == subject.release;
        let bears =
            |it: &&Incident| !it.kind.is_measured() && (of_peers(it) || main.is_some_and(|main| main.0.holds(it)));
        let known = |incident| Known { incident, ways: OnceLock::new(), summary: OnceLock::new() };
        let incidents = Vec::from_iter(analysis.upheld().iter().filter(bears).map(known));
        let mut of_test = FxHashMap::<_, Vec<_>>::default();
        for (place, Known { incident, .. }) in incidents.iter().enumerate() {
            incident.tests.iter().for_each(|test| of_test.entry(&*test.name).or_default().push(place));
        }
        let jobs = main.into_iter().flat_map(|main| &main.0.jobs);
        let is_alike = jobs.map(|job| flaky::kind(job) == flaky::kind(&subject.job)).collect();
        let main = main.map(|(history, review)| {
            let of_prs = analysis.histories.iter().filter(|it| it.is_of_prs_to(history));
            let end = of_prs.map(|it| it.as_of).fold(history.as_of, Time::max).min(subject.started_at - 1);
            let mut records = Records::new(history, &analysis.histories, steps, end);
            records.except_pr = subject.pr.as_deref();
            (records, review)
        });
        let of_prs = analysis.histories.iter().filter(|history| history.presubmits);
        let runs = of_prs.flat_map(|history| history.runs.indices().rev().map(move |run| (history, run)));
        let is_earlier = |&(history, run): &(&History, RunIndex)| {
            let run = &history.runs[run];
            run.pr == subject.pr && history.job_of(run).name == subject.job.name && run.started_at < subject.started_at
        };
        let quarantines = Cover::of_all(quarantines, &analysis.histories, steps);
        Excuses { subject, quarantines, main, is_alike, earlier: runs.filter(is_earlier).collect(), incidents, of_test }
    }

    /// What is to be said of `test` failing with this message. The result's test and message are left empty.
    pub fn judge(&self, test: &str, message: &str) -> Explained {
        let way = &*way_of(message);
        let said = |verdict, rate, reason| Explained {
            test: String::new(),
            verdict,
            incident: None,
            rate,
            reason,
            message: String::new(),
        };
        let quarantine = self.quarantines.get(test);
        if let Some(cover) = quarantine.filter(|cover| cover.covers(way)) {
            return said(Category::Quarantined, None, format!("It is {}.", cover.terms()));
        }
        if let Some(Known { incident, summary, .. }) =
            self.known(test).find(|known| self.misfit(known, test, way).is_none())
        {
            let summary = summary.get_or_init(|| report::summary(incident)).clone();
            return Explained { incident: Some(incident.id.clone()), ..said(Category::Incident, None, summary) };
        }
        let on_main = self.main.as_ref().and_then(|(_, review)| review.on_main(test, way));
        let record = self.record(test);
        let streak = self.streak(test);
        let is_by_chance = |record: &Record| {
            let of_main = if on_main.as_ref().is_some_and(|it| it.is_alike) { record.since_last_pass + 1 } else { 0 };
            record.rate().max(LEAST_RATE).powi(streak.max(of_main) as i32) >= LEAST_CHANCE
        };
        let mut sentences = match (&on_main, &record) {
            (Some(OnMain { always: Some(runs), is_alike: true, .. }), _) => {
                return said(
                    Category::Flake,
                    Some(1.0),
                    format!("It has failed on main since the history began, in {runs} runs."),
                );
            }
            (_, Some((record, place))) if record.is_flaky() && record.is_usual(way) && is_by_chance(record) => {
                return said(Category::Flake, Some(record.rate()), flakiness(record, place));
            }
            (Some(OnMain { run, job, is_alike: true, .. }), _) => {
                let on =
                    run.payload.as_deref().map(|name| format!(" on {}", Payload::short_name(name))).unwrap_or_default();
                return said(
                    Category::Main,
                    None,
                    format!("Main failed it in the same way{on}, in run {} of {}.", run.id, job.name),
                );
            }
            (_, Some((record, place))) if record.is_flaky() && record.is_usual(way) => {
                vec![format!(
                    "It is flaky, but it also failed in this PR's last {}. {}",
                    words::count(streak, "run"),
                    flakiness(record, place)
                )]
            }
            (_, Some((record, place))) if record.is_flaky() => {
                vec![format!("It is flaky, but not in this way. {}", flakiness(record, place))]
            }
            (_, Some((record, place))) if record.runs > 0 => {
                let passes = words::thousands(record.runs - record.failures);
                let why =
                    if record.failures > 0 { ", which is too few separate failures to call it flaky" } else { "" };
                let since = (record.since_last_pass > 0)
                    .then(|| format!("It has failed in {} since.", words::count(record.since_last_pass, "run")));
                [format!("It passed {passes} of {}{place}{why}.", words::count(record.runs, "earlier run"))]
                    .into_iter()
                    .chain(since)
                    .collect()
            }
            _ if test == OWN_VERDICT => vec!["This is no test: the job itself failed.".into()],
            _ if self.is_unknown(test) => vec![self.unknown(test)],
            _ => vec![format!("It has no record outside incidents in the {WINDOW_DAYS} days before.")],
        };
        sentences.extend(on_main.map(|_| "Main fails it too, but in another way.".into()));
        sentences.extend(quarantine.map(|cover| match cover.quarantine.in_force {
            true => "Its quarantine does not cover this way of failing.".into(),
            false => format!("Its quarantine expired {} UTC.", cover.quarantine.expires),
        }));
        let near = self.known(test).next();
        sentences
            .extend(near.and_then(|it| Some(format!("Incident {} {}.", it.incident.id, self.misfit(it, test, way)?))));
        said(Category::New, None, sentences.join(" "))
    }

    pub fn is_flaky(&self, test: &str) -> bool {
        self.quarantines.get(test).is_some_and(|cover| cover.quarantine.in_force)
            || self.record(test).is_some_and(|(record, _)| record.is_flaky())
    }

    /// In how many of the PR's last runs `test` failed, with no pass since.
    fn streak(&self, test: &str) -> usize {
        let failed = |&(history, run): &(&History, RunIndex)| {
            let test = history.test_index(test).filter(|&test| history.ran(&history.runs[run], test))?;
            let failures = &history.failures[test];
            Some(failures.binary_search_by_key(&run, |failure| failure.run).is_ok_and(|place| !failures[place].flake))
        };
        self.earlier.iter().filter_map(failed).take_while(|&failed| failed).count()
    }

    fn known(&self, test: &str) -> impl Iterator<Item = &Known<'a>> {
        self.of_test.get(test).into_iter().flatten().map(|&place| &self.incidents[place])
    }

    fn is_unknown(&self, test: &str) -> bool {
        self.main.as_ref().is_none_or(|(records, _)| records.history.test_index(test).is_none())
    }

    /// Says that the lake lacks a test, and names one that differs from it only by a suite in front.
    fn unknown(&self, test: &str) -> String {
        let is_among_few = self.subject.failures.len() <= MOST_HINTS;
        let mut known = self.main.iter().filter(|_| is_among_few).flat_map(|(records, _)| &records.history.tests);
        let near = known.find(|known| differ_only_by_suite(test, known));
        let hint = near.map(|near| format!(" If it is {near:?} under another name, join the two under [renames]."));
        format!("No run of main has had this test.{}", hint.unwrap_or_default())
    }

    /// Why an incident of the failed test does not account for its failure in this run; `None` if it does.
    fn misfit(&self, Known { incident, ways, .. }: &Known<'a>, test: &str, way: &str) -> Option<String> {
        let Subject { job, at, .. } = self.subject;
        let why = match coverage::of(incident, job, *at) {
            Coverage::OtherJob => {
                let hint = if job.name.is_empty() { "; --job or --variant says where this ran" } else { "" };
                return Some(format!("is only on {}{hint}", incident.scope));
            }
            Coverage::BeganLater => "began later",
            Coverage::WasOver => "was over by then",
            Coverage::WentStale => "had gone stale by then",
            Coverage::Covered if incident.kind == Kind::FlakeRate => "is of passes that need a retry, not of failures",
            Coverage::Covered => match ways.get_or_init(|| self.main.as_ref()?.1.ways_of(incident)) {
                None => "seems fixed, since its tests have passed again",
                Some(_) if !self.main.as_ref().is_some_and(|it| it.1.has_shown(incident, test)) => {
                    "had not shown in this test before"
                }
                Some(ways) if !way::is_known(way, ways) => "fails in another way",
                Some(_) if self.main.as_ref().is_some_and(|it| it.1.has_mended(incident, test)) => {
                    "goes on, but this test passes on main"
                }
                Some(_) => return None,
            },
        };
        Some(why.into())
    }

    /// The test's record before this run, and words for the jobs that it is of.
    fn record(&self, test: &str) -> Option<(Record, &'static str)> {
        let (records, _) = self.main.as_ref()?;
        let history = records.history;
        let incidents = Vec::from_iter(self.known(test).map(|it| it.incident).filter(|it| history.holds(it)));
        let Some(index) = history.test_index(test) else {
            return Some((Record::default().with_proofs(&records.proofs(test, &incidents, |_| true)), ""));
        };
        let all = records.of(index, &incidents, |_| true);
        if records.runs(index, |job| self.is_alike[job]) < ENOUGH_RUNS || self.is_alike.iter().all(|&it| it) {
            return Some((all, ""));
        }
        // A test that is flaky elsewhere must have gone wrong here too.
        let own = records.of(index, &incidents, |job| self.is_alike[job]);
        let is_shared = all.is_flaky() && own.days + own.proofs > 0;
        Some(if is_shared && !own.is_flaky() { (all, "") } else { (own, " of jobs like this") })
    }
}

fn flakiness(record: &Record, place: &str) -> String {
    let (wrong, all) = (record.failures + record.retries, words::count(record.runs, "earlier run"));
    let how = if record.retries > 0 { "failed or needed a retry" } else { "failed" };
    let on_main =
        (wrong > 0).then(|| format!("It {how} in {} ({wrong} of {all}{place}).", words::percent(record.rate())));
    let proofs = (record.proofs > 0)
        .then(|| format!("It both failed and passed on {}.", words::count(record.proofs, "unrelated commit")));
    Vec::from_iter(on_main.into_iter().chain(proofs)).join(" ")
}
