//! Walks a report's elements, and lists its cases.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::case::{Failure, OpenCase};
use crate::model::Status;
use crate::model::words::count;
use crate::source::parse_time;
use crate::source::report::case::all_messages;
use crate::source::report::xml::{Element, Event, Events};
use crate::source::report::{Case, Report, dotted};

/// The most bytes in the name of a suite, a class or a case.
const MAX_NAME: usize = 64 << 10;
const LONGEST_NUMBER: usize = 40;
const MOST_PROPERTIES: usize = 10_000;
/// The attributes that pytest gives a suite, in its order. They identify pytest whatever the suite is called.
const PYTEST_KEYS: [&str; 8] = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"];
/// OpenShift's test runner writes a flake as a failing and a passing case. Its suites' names start with this.
const OPENSHIFT_SUITE: &str = "openshift-tests";

/// An open element.
enum Frame {
    Suite(Suite),
    Case(OpenCase),
    Failure(Failure),
    /// What a failed try printed, which is no part of its message.
    Output,
    Other,
}

/// A `<testsuite>`, or the `<testsuites>` around some.
struct Suite {
    /// Empty for `<testsuites>`, whose name is no part of a test's.
    name: String,
    /// Most tools name the machine here, and Playwright the project.
    host: String,
    file: String,
    /// If pytest wrote it, the position of each of its tests in the report.
    pytest: Option<FxHashMap<String, usize>>,
    /// Its tool repeats a name only for another try of the same test.
    repeats_are_tries: bool,
    /// The failures and errors that its totals state.
    stated_failures: u64,
    /// The value of [`Walk::failures`] when it was opened.
    failures_before: usize,
}

struct Walk<'a> {
    open: Vec<Frame>,
    report: &'a mut Report,
    has_elements: bool,
    nameless: usize,
    /// How many cases and suites have shown a failure so far, even a tolerated or retried one.
    failures: usize,
    /// Some suite states that it ran tests.
    states_tests: bool,
}

pub fn parse(mut events: Events<impl BufRead>, report: &mut Report) -> Result<()> {
    let mut walk = Walk { open: vec![], report, has_elements: false, nameless: 0, failures: 0, states_tests: false };
    while walk.step(&mut events).with_context(|| format!("line {}", events.line))? {}
    let Walk { report, has_elements, nameless, states_tests, .. } = walk;
    ensure!(has_elements, "the report is empty");
    if report.cases().is_empty() && report.failure.is_none() {
        ensure!(nameless == 0, "the report has no test case with a name");
        ensure!(!states_tests, "the report has no test case, although its totals count some");
    }
    if nameless > 0 {
        report.warnings.push(format!("left out {} without a name", count(nameless, "case")));
    }
    Ok(())
}

impl Walk<'_> {
    /// Handles the next event. Returns false at the end of the report.
    fn step(&mut self, events: &mut Events<impl BufRead>) -> Result<bool> {
        let failure = self.open.iter_mut().rev().find(|frame| !matches!(frame, Frame::Other));
        events.wants_text = matches!(failure, Some(Frame::Failure(_)));
        match (events.next()?, failure) {
            (Event::Text(text), Some(Frame::Failure(failure))) => failure.push(&text),
            (Event::Text(_), _) => {}
            (Event::Open(element), _) => {
                self.has_elements = true;
                let frame = self.enter(&element)?;
                self.open.push(frame);
            }
            (Event::Close, _) => self.leave()?,
            (Event::End, _) => return Ok(false),
        }
        Ok(true)
    }

    /// The open suites, outermost first.
    fn suites(&self) -> impl DoubleEndedIterator<Item = &Suite> {
        self.open.iter().filter_map(|frame| if let Frame::Suite(suite) = frame { Some(suite) } else { None })
    }

    fn suite_names(&self) -> Vec<&str> {
        self.suites().map(|suite| &*suite.name).filter(|name| !name.is_empty()).collect()
    }

    fn enter(&mut self, element: &Element) -> Result<Frame> {
        if matches!(element.name.as_str(), "testsuites" | "testsuite" | "testcase") {
            let longest = element.get("name").len().max(element.get("classname").len());
            ensure!(longest <= MAX_NAME, "a name is longer than {} KiB", MAX_NAME >> 10);
        }
        // Go keeps names unique within a package.
        if let [.., Frame::Suite(suite), Frame::Other] = &mut self.open[..] {
            suite.repeats_are_tries |= element.name == "property" && element.get("name") == "go.version";
        }
        if element.name == "property" {
            self.property(element.get("name"), element.get("value").trim())?;
        }
        Ok(match (element.name.as_str(), self.open.last_mut()) {
            ("system-out" | "system-err", Some(Frame::Failure(_))) => Frame::Output,
            ("testsuites" | "testsuite", _) => Frame::Suite(self.suite(element)),
            ("testcase", _) => Frame::Case(OpenCase::new(element, &self.suite_names())),
            (_, Some(Frame::Case(case))) => case.child(element).map_or(Frame::Other, Frame::Failure),
            ("failure" | "error", Some(Frame::Suite(_))) => Frame::Failure(Failure::new(element)),
            _ => Frame::Other,
        })
    }

    /// Keeps a property of the open case or suite, if it may be a number.
    fn property(&mut self, name: &str, value: &str) -> Result<()> {
        if value.len() > LONGEST_NUMBER || !value.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
            return Ok(());
        }
        let property = (name.to_owned(), value.to_owned());
        match self.open.iter_mut().rfind(|frame| !matches!(frame, Frame::Other)) {
            Some(Frame::Case(case)) => {
                ensure!(
                    case.properties.len() < MOST_PROPERTIES,
                    "a case may have {MOST_PROPERTIES} numeric properties at most"
                );
                case.properties.push(property);
            }
            Some(Frame::Suite(_)) => self.report.add_property(dotted(&self.suite_names()), property)?,
            _ => {}
        }
        Ok(())
    }

    fn suite(&mut self, element: &Element) -> Suite {
        parse_time(element.get("timestamp")).into_iter().for_each(|time| self.report.date(time));
        let number = |key: &str| element.get(key).trim().parse::<u32>().map_or(0, u64::from);
        self.states_tests |= number("tests") > number("skipped") + number("disabled");
        let name = element.get("name");
        let is_pytest = ["pytest", "pytest tests"].contains(&name)
            || element.keys().eq(PYTEST_KEYS)
            || self.suites().next_back().is_some_and(|parent| parent.pytest.is_some());
        Suite {
            name: if element.name == "testsuite" { name.to_owned() } else { String::new() },
            host: element.get("hostname").to_owned(),
            file: element.get("file").to_owned(),
            pytest: is_pytest.then(FxHashMap::default),
            repeats_are_tries: name.starts_with(OPENSHIFT_SUITE),
            stated_failures: number("failures") + number("errors"),
            failures_before: self.failures,
        }
    }

    fn leave(&mut self) -> Result<()> {
        match (self.open.pop(), self.open.last_mut()) {
            (Some(Frame::Failure(failure)), Some(Frame::Case(case))) => case.add(failure),
            (Some(Frame::Failure(failure)), Some(Frame::Suite(_))) => self.fail_suite(failure.message())?,
            (Some(Frame::Case(case)), _) => {
                let shows_failure = case.shows_failure();
                let case = case.finish();
                self.failures += usize::from(shows_failure && case.is_some());
                self.nameless += usize::from(case.is_none());
                if case.is_none() && self.suites().any(|suite| suite.pytest.is_some()) {
                    self.report.failure.get_or_insert("pytest was interrupted in the middle of a test.".into());
                }
                case.map_or(Ok(()), |case| self.add(case))?;
            }
            (Some(Frame::Suite(suite)), _) if suite.stated_failures > 0 && self.failures == suite.failures_before => {
                let place =
                    if suite.name.is_empty() { "A report".into() } else { format!("The suite {:?}", suite.name) };
                let failures = count(suite.stated_failures, "failure");
                self.report.failure.get_or_insert(format!("{place} counts {failures}, and none of its cases failed."));
                self.failures += 1;
            }
            _ => {}
        }
        Ok(())
    }

    /// A failure outside any case is a failing row with the name of its suite, or the run's own if that has none.
    fn fail_suite(&mut self, message: String) -> Result<()> {
        self.failures += 1;
        let name = dotted(&self.suite_names());
        if name.is_empty() {
            self.report.failure.get_or_insert(format!("A report has a failure outside any suite. {message}"));
            return Ok(());
        }
        self.add(Case { message: Some(message).filter(|text| !text.is_empty()), ..Case::new(name, Status::Fail) })
    }

    fn add(&mut self, mut case: Case) -> Result<()> {
        let innermost = |text: fn(&Suite) -> &String| self.suites().rev().map(text).find(|it| !it.is_empty()).cloned();
        case.project = innermost(|suite| &suite.host);
        case.file = case.file.or_else(|| innermost(|suite| &suite.file));
        case.repeats_are_tries = self.suites().any(|suite| suite.repeats_are_tries);
        if let Some(Frame::Suite(Suite { pytest: Some(places), .. })) = self.open.last_mut() {
            let next = self.report.cases().len();
            let place = *places.entry(case.name.clone()).or_insert(next);
            if let Some(earlier) = self.report.case_mut(place) {
                fold_pytest(earlier, case);
                return Ok(());
            }
        }
        self.report.add(case)
    }
}

/// pytest's retry plugins write each failed try as a clean case. So a clean case is a pass only if it comes last, and
/// then the test needed a retry.
fn fold_pytest(earlier: &mut Case, later: Case) {
    earlier.status = match (earlier.status, later.status) {
        (Status::Skip, status) | (Status::Pass | Status::Flake, status @ Status::Skip) | (_, status @ Status::Fail) => {
            status
        }
        (Status::Fail, Status::Skip) => Status::Fail,
        _ => Status::Flake,
    };
    earlier.duration_s = earlier.duration_s.or(later.duration_s);
    earlier.message = all_messages([&earlier.message, &later.message].into_iter().flatten());
    if !later.properties.is_empty() {
        earlier.properties = later.properties;
    }
}
