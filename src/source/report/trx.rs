//! TRX, which VSTest, MSTest and Microsoft.Testing.Platform write.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::dotnet::{self, Visitor, add_line, first};
use super::held::Held;
use super::xml::Element;
use super::{Case, Report, case};
use crate::model::Status;
use crate::source::{Entry, parse_time};

/// Eclipse gives its JUnit reports the same root.
pub fn is_report(root: &Element, head: &str) -> bool {
    let signs = ["microsoft.com/schemas/VisualStudio/TeamTest", "<UnitTestResult", "<ResultSummary"];
    root.name == "testrun" && signs.iter().any(|sign| head.contains(sign))
}

pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    let mut run = Run::default();
    let walked = dotnet::walk(entry, &["message", "stacktrace", "text"], &mut run);
    let added = run.finish(into);
    walked.and(added)
}

#[derive(Default)]
struct Run {
    start: String,
    /// A data-driven test's result is open around those of its rows.
    open: Vec<OpenResult>,
    /// Each result, with the ids of its test and of the test around it. Their definitions may come later in the file.
    results: Vec<(Case, [String; 2])>,
    definitions: FxHashMap<String, Definition>,
    /// The id and the assembly of the test that is being defined.
    defining: (String, String),
    summary: Summary,
    held: Held,
}

struct OpenResult {
    test_id: String,
    name: String,
    status: Status,
    duration_s: Option<f64>,
    message: String,
    has_rows: bool,
    row_failed: bool,
}

struct Definition {
    class: String,
    project: Option<String>,
}

#[derive(Default)]
struct Summary {
    outcome: String,
    counts_failures: bool,
    in_error: bool,
    /// Errors of the run that only repeat that a test failed.
    echoes: String,
    errors: String,
}

impl Visitor for Run {
    fn open(&mut self, path: &[&str], element: &Element) -> Result<()> {
        match path {
            ["testrun", "times"] => self.start = element.get("start").to_owned(),
            [.., "results" | "innerresults", kind] if is_result(kind) => self.open.push(OpenResult {
                test_id: first(element, &["testid"])?.to_owned(),
                name: first(element, &["testname"])?.to_owned(),
                status: status(element.get("outcome")),
                duration_s: seconds(element.get("duration")),
                message: String::new(),
                has_rows: false,
                row_failed: false,
            }),
            [.., "testdefinitions", _] => {
                self.defining = (first(element, &["id"])?.to_owned(), first(element, &["storage"])?.to_owned());
            }
            ["testdefinitions", _, "testmethod"] => {
                let (id, storage) = std::mem::take(&mut self.defining);
                let class = without_assembly(first(element, &["classname"])?).to_owned();
                // `storage` is the same path in lower case.
                let project = dotnet::project(first(element, &["codebase"])?).or_else(|| dotnet::project(&storage));
                self.held.grow(id.len() + class.len() + project.as_ref().map_or(0, String::len))?;
                self.definitions.insert(id, Definition { class, project });
                super::check_size(self.definitions.len(), 0)?;
            }
            [.., "resultsummary"] => self.summary.outcome = first(element, &["outcome"])?.to_owned(),
            [.., "resultsummary", "counters"] => {
                self.summary.counts_failures = dotnet::counts_any(element, &["failed", "error", "timeout", "aborted"]);
            }
            [.., "runinfo"] => {
                self.summary.in_error = matches!(element.get("outcome"), "Error" | "Failed" | "Aborted" | "Timeout");
                self.summary.counts_failures |= self.summary.in_error;
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, path: &[&str], text: &str) -> Result<()> {
        match (path, self.open.last_mut()) {
            ([.., "errorinfo", "message" | "stacktrace"], Some(result)) => add_line(&mut result.message, text),
            ([.., "results" | "innerresults", kind], _) if is_result(kind) => self.end_result()?,
            ([.., "runinfo", "text"], _) if self.summary.in_error => {
                let echo = text.ends_with("[FAIL]") || text.starts_with("Exit code indicates failure: '2'");
                add_line(if echo { &mut self.summary.echoes } else { &mut self.summary.errors }, text);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Run {
    fn end_result(&mut self) -> Result<()> {
        let Some(result) = self.open.pop() else { return Ok(()) };
        let failed = result.status == Status::Fail;
        let mut outer_id = String::new();
        if let Some(outer) = self.open.last_mut() {
            outer.has_rows = true;
            outer.row_failed |= failed || result.row_failed;
            outer_id.clone_from(&outer.test_id);
        }
        if result.has_rows && (!failed || result.row_failed) {
            return Ok(());
        }
        ensure!(!result.name.is_empty(), "a result has no testName");
        let case = case::ended(result.name, result.status, result.duration_s, &result.message);
        self.held.add(case.text_len() + result.test_id.len() + outer_id.len())?;
        self.results.push((case, [result.test_id, outer_id]));
        Ok(())
    }

    fn finish(self, into: &mut Report) -> Result<()> {
        parse_time(&self.start).into_iter().for_each(|time| into.date(time));
        let test_failed = self.results.iter().any(|(case, _)| case.status == Status::Fail);
        into.failure = into.failure.take().or(self.summary.failure(test_failed));
        for (mut case, ids) in self.results {
            if let Some(definition) = ids.iter().filter(|id| !id.is_empty()).find_map(|id| self.definitions.get(id)) {
                case.name = dotnet::in_class(&definition.class, &case.name);
                case.project.clone_from(&definition.project);
            }
            into.add(case)?;
        }
        Ok(())
    }
}

impl Summary {
    /// A failing test explains the outcome `Failed`, but not a crash.
    fn failure(&self, test_failed: bool) -> Option<String> {
        let broke = matches!(self.outcome.as_str(), "Aborted" | "Error" | "Timeout" | "Disconnected" | "InProgress");
        let failed = self.outcome == "Failed";
        case::tidy(&self.errors).or_else(|| match (broke, test_failed) {
            (false, true) => None,
            (false, false) if !self.echoes.is_empty() => case::tidy(&self.echoes),
            _ if broke || failed => Some(format!("the run's outcome is {}", self.outcome)),
            _ => self.counts_failures.then(|| "the run's summary has failures, but no test failed".to_owned()),
        })
    }
}

/// Such as `<UnitTestResult>`, or `<TestResultAggregation>` for an ordered test.
fn is_result(element: &str) -> bool {
    element.contains("testresult")
}

/// MSTest leaves the outcome out when it is `Error`.
fn status(outcome: &str) -> Status {
    match outcome {
        "Passed" | "PassedButRunAborted" | "Warning" | "Completed" => Status::Pass,
        "NotExecuted" | "Inconclusive" | "Pending" | "Skipped" => Status::Skip,
        _ => Status::Fail,
    }
}

/// Reads `00:00:01.5`, or `1.02:00:00` with days.
fn seconds(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let (days, hours) = hours.split_once('.').unwrap_or(("0", hours));
    let parts = [(days, 86_400.0), (hours, 3600.0), (minutes, 60.0), (seconds, 1.0)];
    parts.into_iter().map(|(part, unit)| Some(dotnet::seconds(part)? * unit)).sum()
}

/// Cuts `Shop.Cart, Shop, Version=1.0` at its first comma outside brackets.
fn without_assembly(class: &str) -> &str {
    let mut depth = 0;
    let end = class.find(|character| {
        depth += i32::from(matches!(character, '(' | '[' | '<')) - i32::from(matches!(character, ')' | ']' | '>'));
        character == ',' && depth == 0
    });
    &class[..end.unwrap_or(class.len())]
}

#[cfg(test)]
mod tests {
    use crate::source::parse_time;
    use crate::source::report::Dialect::Trx;
    use crate::source::report::testing::{assert_cuts_are_refused, assert_refused, lines, read};

    const REPORT: &str = r#"<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010">
<Times start="2024-03-01T12:00:00.1234567+02:00"/>
<Results>
 <UnitTestResult testId="1" testName="Adds" outcome="Passed" duration="00:01:01.5"/>
 <UnitTestResult testId="2" testName="Shop.Tax(1,2).Rounds" outcome="Failed"><Output><StdOut>noise</StdOut>
  <ErrorInfo><Message>1 &lt; 2</Message><StackTrace>at Rounds()</StackTrace></ErrorInfo></Output></UnitTestResult>
 <UnitTestResult testId="1" testName="Rows" outcome="Failed"><InnerResults>
  <UnitTestResult testId="8" testName="Rows (1)" outcome="NotExecuted"/>
  <UnitTestResult testId="9" testName="Rows (2)" outcome="Timeout"/></InnerResults></UnitTestResult>
 <UnitTestResult testName="Undefined"><InnerResults>
  <UnitTestResult testName="Undefined (1)" outcome="Passed"/></InnerResults></UnitTestResult>
</Results>
<TestDefinitions>
 <UnitTest id="1"><TestMethod codeBase="C:\ci\Shop.dll" className="Shop.Cart, Shop, Version=1.0"/></UnitTest>
 <UnitTest id="2" storage="/ci/tax.dll"><TestMethod className="Shop.Tax(1,2)"/></UnitTest>
</TestDefinitions>
<ResultSummary outcome="Failed"/>
</TestRun>"#;

    #[test]
    fn results_are_joined_to_their_definitions() {
        let report = read(Trx, REPORT);
        let expected = [
            "pass Shop.Cart.Adds",
            "fail Shop.Tax(1,2).Rounds: 1 < 2\nat Rounds()",
            "skip Shop.Cart.Rows (1)",
            "fail Shop.Cart.Rows (2)",
            "pass Undefined (1)",
            "fail Undefined",
        ];
        assert_eq!(lines(&report), expected);
        let [adds, rounds, ..] = report.cases() else { panic!() };
        assert_eq!((adds.duration_s, adds.project.as_deref()), (Some(61.5), Some("Shop.dll")));
        assert_eq!(rounds.project.as_deref(), Some("tax.dll"));
        assert_eq!(report.timestamps, [parse_time("2024-03-01T10:00:00.123Z").unwrap()]);
        assert_eq!(report.failure, None);
    }

    #[test]
    fn a_failure_of_the_run_shows_unless_a_test_explains_it() {
        for (test, run, info, text, failure) in [
            ("Passed", "Completed", "Warning", "slow", None),
            ("Passed", "Failed", "Warning", "slow", Some("the run's outcome is Failed")),
            ("Passed", "Completed", "Error", "host crashed", Some("host crashed")),
            ("Passed", "Failed", "Error", "B [FAIL]", Some("B [FAIL]")),
            ("Failed", "Failed", "Error", "A [FAIL]", None),
            ("Failed", "Failed", "Error", "host crashed", Some("host crashed")),
            ("Failed", "Aborted", "Warning", "slow", Some("the run's outcome is Aborted")),
        ] {
            let report = format!(
                r#"<TestRun><Results><UnitTestResult testName="A" outcome="{test}"/></Results>
                <ResultSummary outcome="{run}"><RunInfos><RunInfo outcome="{info}"><Text>{text}</Text></RunInfo>
                </RunInfos></ResultSummary></TestRun>"#
            );
            assert_eq!(read(Trx, &report).failure.as_deref(), failure, "{report}");
        }
    }

    #[test]
    fn a_report_may_be_without_tests_but_not_cut_off() {
        assert!(read(Trx, r#"<TestRun><ResultSummary outcome="Completed"/></TestRun>"#).cases().is_empty());
        let cut = REPORT.split("</Results>").next().unwrap();
        assert_eq!(assert_refused(Trx, cut, "line 12: the report is cut off").cases().len(), 6);
        assert_cuts_are_refused(Trx, REPORT);
    }
}
