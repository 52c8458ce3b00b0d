//! Makes one result for each test from all the reports of a run.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Case, Report, case, check_size};
use crate::facts::misdated;
use crate::model::{Batch, Cases, Detail, HOUR, Merge, Run, RunResults, Status, TestResult, Time};
use crate::source::metrics::Gauge;

/// A suite that started this long before the next one is taken to come from a cache. Judged.
const CACHED_AFTER: i64 = HOUR;

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub name: String,
    pub status: Status,
    pub duration_s: Option<f64>,
    /// Only a failure or a flake has one.
    pub message: Option<String>,
    pub detail: Detail,
    /// Those of all its cases that ran.
    pub properties: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Gathered {
    /// Each with its path.
    reports: Vec<(String, Report)>,
    cases: usize,
    text_len: usize,
}

/// A case, and where it stands.
#[derive(Clone, Copy)]
struct Placed<'a> {
    case: &'a Case,
    folder: &'a str,
    /// Its report holds only tests that failed in a larger one.
    is_rerun: bool,
}

impl Gathered {
    /// `path` has `/` between its parts. After an error nothing has changed.
    pub fn add(&mut self, path: &str, report: Report) -> Result<()> {
        let (cases, text_len) = (self.cases + report.cases.len(), self.text_len + report.text_len);
        check_size(cases, text_len)?;
        (self.cases, self.text_len) = (cases, text_len);
        self.reports.push((path.to_owned(), report));
        Ok(())
    }

    pub fn reports(&self) -> impl Iterator<Item = (&str, &Report)> {
        self.reports.iter().map(|(path, report)| (path.as_str(), report))
    }

    pub fn has_cases(&self) -> bool {
        self.cases > 0
    }

    /// Why a report calls the run failed, where no failing case explains that.
    pub fn failure(&self) -> Option<String> {
        self.reports.iter().find_map(|(_, report)| report.failure.clone())
    }

    /// When the run began: at the first of the suites that ran one after another up to the last. Times in the future
    /// count only if there are no others.
    pub fn start(&self, now: Time) -> Option<Time> {
        let mut times: Vec<Time> = self.reports.iter().flat_map(|(_, report)| &report.timestamps).copied().collect();
        times.sort_unstable();
        let sound = &times[..times.partition_point(|&time| !misdated::is_in_the_future(time, now))];
        let newest = sound.chunk_by(|&earlier, &later| later - earlier < CACHED_AFTER).next_back();
        newest.map(|times| times[0].min(now)).or(times.first().copied())
    }

    /// The tests in the order in which they first appear. If the job passed, whatever failed in it was retried.
    pub fn tests(&self, job_passed: bool) -> Vec<Test> {
        let (mut groups, mut places) = (Vec::<Vec<Placed>>::new(), FxHashMap::default());
        for ((path, report), is_rerun) in self.reports.iter().zip(self.reruns()) {
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            for case in &report.cases {
                let place = *places.entry(&case.name).or_insert(groups.len());
                groups.resize_with(groups.len().max(place + 1), Vec::new);
                groups[place].push(Placed { case, folder, is_rerun });
            }
        }
        // Then the folders may be attempts.
        let was_retried = job_passed && groups.iter().any(|group| has_failure(group));
        let mut taken: FxHashSet<String> = FxHashSet::default();
        let mut tests = vec![];
        for (labels, cases) in groups.into_iter().flat_map(|group| tell_apart(group, !was_retried)) {
            let mut test = fold(&cases, job_passed);
            if !labels.is_empty() {
                test.name = format!("{} [{}]", test.name, labels.join(", "));
                while places.contains_key(&test.name) || !taken.insert(test.name.clone()) {
                    test.name.push('+');
                }
            }
            tests.push(test);
        }
        tests
    }

    /// A batch in which these are some or all of the reports of `run`. It gets what the `gauge` has too.
    pub fn into_batch(self, run: Run, job_passed: bool, gauge: &mut Gauge) -> Batch {
        let run = Run { failure: self.failure(), ..run };
        let (mut names, mut seen) = (Vec::new(), RunResults { run, ..RunResults::default() });
        for suite in self.reports.iter().flat_map(|(_, report)| &report.suites) {
            suite.properties.iter().for_each(|(key, value)| gauge.property(&suite.name, key, value));
        }
        for (test, index) in self.tests(job_passed).into_iter().zip(0..) {
            let Test { name, status, duration_s, message, detail, properties } = test;
            properties.iter().for_each(|(key, value)| gauge.property(&name, key, value));
            names.push(name);
            seen.results.push(TestResult { test: index, status, duration_s });
            seen.messages.extend(message.map(|message| (index, message)));
            seen.details.extend((detail != Detail::default()).then_some((index, detail)));
        }
        let mut batch = Batch { merge: Merge::Fold, tests: names, runs: vec![seen], payloads: Vec::new() };
        gauge.add_to(&mut batch);
        batch
    }

    /// For each report, whether it holds only tests that failed in a larger one.
    fn reruns(&self) -> Vec<bool> {
        let mut failed_among = FxHashMap::<&str, usize>::default();
        for (_, Report { cases, .. }) in &self.reports {
            for case in cases.iter().filter(|case| case.status == Status::Fail) {
                let size = failed_among.entry(&case.name).or_default();
                *size = cases.len().max(*size);
            }
        }
        let is_rerun = |cases: &[Case]| cases.iter().all(|it| failed_among.get(&*it.name) > Some(&cases.len()));
        self.reports.iter().map(|(_, report)| is_rerun(&report.cases)).collect()
    }
}

fn has_failure(cases: &[Placed]) -> bool {
    cases.iter().any(|placed| placed.case.status == Status::Fail)
}

/// Splits the cases of one name by their file, their project and perhaps their report's folder. Each part comes with
/// the labels that tell it from the others. A rerun joins the part that failed.
fn tell_apart<'a>(group: Vec<Placed<'a>>, by_folder: bool) -> Vec<(Vec<String>, Vec<Placed<'a>>)> {
    if group.len() == 1 {
        return vec![(vec![], group)];
    }
    let (reruns, cases): (Vec<Placed>, Vec<Placed>) = group.into_iter().partition(|placed| placed.is_rerun);
    let by_folder = by_folder && !cases.iter().all(|placed| placed.case.repeats_are_tries);
    let labels: [fn(&Placed<'a>) -> &'a str; 3] = [
        |placed| placed.case.file.as_deref().unwrap_or_default(),
        |placed| placed.case.project.as_deref().unwrap_or_default(),
        |placed| placed.folder,
    ];
    let mut parts = vec![(vec![], cases)];
    for (label, is_folder) in labels.into_iter().zip([false, false, true]).take(2 + usize::from(by_folder)) {
        parts = parts.into_iter().flat_map(|(labels, cases)| split(labels, cases, label, is_folder)).collect();
    }
    for rerun in reruns {
        let likeness = |cases: &[Placed<'a>]| {
            let same = |label: &&fn(&Placed<'a>) -> &'a str| cases.first().is_some_and(|it| label(it) == label(&rerun));
            (labels[..2].iter().filter(same).count(), has_failure(cases), same(&&labels[2]))
        };
        if let Some((_, cases)) = parts.iter_mut().max_by_key(|(_, cases)| likeness(cases)) {
            cases.push(rerun);
        }
    }
    parts
}

fn split<'a>(
    labels: Vec<String>,
    mut cases: Vec<Placed<'a>>,
    label: fn(&Placed<'a>) -> &'a str,
    is_folder: bool,
) -> Vec<(Vec<String>, Vec<Placed<'a>>)> {
    if cases.iter().all(|placed| label(placed) == label(&cases[0])) {
        return vec![(labels, cases)];
    }
    cases.sort_by_key(label);
    let parts: Vec<&[Placed]> = cases.chunk_by(|a, b| label(a) == label(b)).collect();
    let values: Vec<&str> = parts.iter().map(|part| label(&part[0])).collect();
    let values = if is_folder { without_shared_ends(&values) } else { values.into_iter().map(String::from).collect() };
    let labelled = |(part, value): (&[Placed<'a>], String)| {
        (labels.iter().cloned().chain(Some(value).filter(|value| !value.is_empty())).collect(), part.to_vec())
    };
    parts.into_iter().zip(values).map(labelled).collect()
}

/// The paths without the folders that all of them start or end with.
fn without_shared_ends(paths: &[&str]) -> Vec<String> {
    let parts: Vec<Vec<&str>> = paths.iter().map(|path| path.split('/').collect()).collect();
    let shortest = parts.iter().map(Vec::len).min().unwrap_or_default();
    let start = (0..shortest).take_while(|&at| parts.iter().all(|it| it[at] == parts[0][at])).count();
    let back = |it: &[&str], count: usize| it[it.len() - count].to_owned();
    let end =
        (1..=shortest - start).take_while(|&count| parts.iter().all(|it| back(it, count) == back(&parts[0], count)));
    let end = end.count();
    parts.iter().map(|it| it[start..it.len() - end].join("/")).collect()
}

/// One result from at least one case.
fn fold(placed: &[Placed], job_passed: bool) -> Test {
    let cases = || placed.iter().map(|placed| placed.case);
    let ran = || cases().filter(|case| case.status != Status::Skip);
    let failed = || cases().filter(|case| case.status == Status::Fail);
    let status = cases().map(|case| case.status).fold(Status::Skip, Status::fold);
    let are_tries = status == Status::Flake && (job_passed || cases().all(|case| case.repeats_are_tries));
    let failures = failed().count() as u32;
    let counts = Cases { passed: ran().count() as u32 - failures, failed: if are_tries { 0 } else { failures } };
    let detail = Detail {
        file: cases().find_map(|case| case.file.clone()),
        cases: (counts.total() > 1).then_some(counts),
        informing: if failures > 0 { failed().all(|case| case.informing) } else { cases().all(|case| case.informing) },
    };
    let message =
        (status == Status::Fail).then(|| case::all_messages(failed().flat_map(|case| &case.message))).flatten();
    let message = message.or_else(|| failed().chain(ran()).find_map(|case| case.message.clone()));
    Test {
        name: placed[0].case.name.clone(),
        status,
        duration_s: ran().find_map(|case| case.duration_s),
        message,
        detail,
        properties: ran().flat_map(|case| &case.properties).cloned().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DAY;

    /// Reports by path. A case is `name`, or `name!` if it fails, with `@project` or `#file` before that.
    fn gathered(reports: &[(&str, &str)]) -> Gathered {
        let mut all = Gathered::default();
        for (path, cases) in reports {
            let mut report = Report::default();
            for text in cases.split(' ') {
                let status = if text.ends_with('!') { Status::Fail } else { Status::Pass };
                let text = text.trim_end_matches('!');
                let after = |mark| text.split_once(mark).map(|(_, label)| label.to_owned());
                let name = text.split(['@', '#']).next().unwrap().to_owned();
                report.add(Case { project: after('@'), file: after('#'), ..Case::new(name, status) }).unwrap();
            }
            all.add(path, report).unwrap();
        }
        all
    }

    fn lines(reports: &[(&str, &str)], job_passed: bool) -> Vec<String> {
        let line = |test: Test| {
            let counts = test.detail.cases.map(|cases| format!(" {}+{}", cases.passed, cases.failed));
            format!("{} {}{}", test.name, test.status.name(), counts.unwrap_or_default())
        };
        gathered(reports).tests(job_passed).into_iter().map(line).collect()
    }

    #[test]
    fn a_file_a_project_or_a_folder_enters_only_the_names_that_collide() {
        let expected = ["a [chromium] pass", "a [webkit] fail", "b pass", "c [x.js] pass", "c [y.js] pass"];
        assert_eq!(lines(&[("r.xml", "a@webkit! a@chromium b@webkit c#x.js c#y.js")], false), expected);
        let packages = [("out/billing/build/r.xml", "health! pays"), ("out/search/build/r.xml", "health finds")];
        assert_eq!(
            lines(&packages, false),
            ["health [billing] fail", "health [search] pass", "pays pass", "finds pass"]
        );
    }

    #[test]
    fn cases_that_nothing_tells_apart_are_counted() {
        assert_eq!(lines(&[("r.xml", "a a! a b b")], false), ["a flake 2+1", "b pass 2+0"]);
    }

    #[test]
    fn a_folder_is_no_label_for_an_attempt_or_for_a_report_of_only_the_failed_tests() {
        assert_eq!(lines(&[("1/r.xml", "a! b"), ("2/r.xml", "a b")], true), ["a flake", "b pass 2+0"]);
        assert_eq!(
            lines(&[("rerun/r.xml", "a b!"), ("tests/r.xml", "a! b! c")], false),
            ["a flake 1+1", "b fail 0+2", "c pass"]
        );
    }

    #[test]
    fn neither_a_cached_report_nor_a_wrong_clock_dates_the_run() {
        let now = Time(20_000 * DAY);
        let start = |minutes: &[i64]| {
            let (mut all, mut report) = (Gathered::default(), Report::default());
            minutes.iter().for_each(|minutes| report.date(now + minutes * HOUR / 60));
            all.add("r.xml", report).unwrap();
            all.start(now).map(|start| (start - now) * 60 / HOUR)
        };
        assert_eq!([start(&[-50_000, -200, -70, -20]), start(&[-20, 90_000]), start(&[300])], [-70, -20, 0].map(Some));
        assert_eq!([start(&[90_000]), start(&[])], [Some(90_000), None]);
    }
}
