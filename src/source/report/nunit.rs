//! The XML of NUnit 3 and 4, and that of NUnit 2.

use anyhow::{Result, ensure};

use super::dotnet::{self, Visitor, add_line, first};
use super::held::check_name;
use super::xml::Element;
use super::{Case, Report, case, dotted};
use crate::model::Status;
use crate::source::{Entry, parse_time};

pub fn is_report(root: &Element, head: &str) -> bool {
    let has = |key| !root.get(key).is_empty();
    match root.name.as_str() {
        "test-run" => has("testcasecount") || (has("result") && has("total")) || head.contains("<test-suite "),
        "test-results" => has("not-run") || head.contains("<test-suite "),
        "test-suite" => has("testcasecount") && has("result"),
        _ => false,
    }
}

pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    dotnet::walk(entry, &["message", "stack-trace"], &mut Run { into, open: Vec::new() })
}

struct Run<'a> {
    into: &'a mut Report,
    open: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Run,
    /// An assembly or a project, whose name is no part of its tests' names.
    File,
    Suite,
    Case,
}

struct Node {
    kind: Kind,
    name: String,
    project: Option<String>,
    status: Status,
    duration_s: Option<f64>,
    message: String,
    /// Its failure is one of its own, whatever else failed inside it.
    at_fault: bool,
    child_failed: bool,
}

impl Visitor for Run<'_> {
    fn open(&mut self, _: &[&str], element: &Element) -> Result<()> {
        let Some(mut kind) = kind(&element.name) else { return Ok(()) };
        let parent = self.open.last();
        if parent.is_none_or(|parent| parent.kind == Kind::Run) {
            let old_style = format!("{} {}", element.get("date"), element.get("time"));
            let time = parse_time(element.get("start-time")).or_else(|_| parse_time(&old_style));
            time.into_iter().for_each(|time| self.into.date(time));
        }
        let mut project = parent.and_then(|parent| parent.project.clone());
        let mut name = first(element, &["fullname", "name"])?.to_owned();
        if kind == Kind::Suite && is_file(element) {
            kind = Kind::File;
            name = case::file_name(first(element, &["name", "fullname"])?).to_owned();
            project = dotnet::project(&name);
        } else if kind == Kind::Suite && element.get("fullname").is_empty() {
            // NUnit 2 gives only a case its full name.
            let outer = parent.filter(|parent| parent.kind == Kind::Suite).map_or("", |parent| &parent.name);
            name = dotted(&[outer, case::file_name(&name)]);
            check_name(&name)?;
        }
        ensure!(kind != Kind::Case || !name.is_empty(), "a test case has no name");
        let cancelled = element.get("label") == "Cancelled";
        self.open.push(Node {
            kind,
            name,
            project,
            status: status(element, kind),
            duration_s: dotnet::seconds(first(element, &["duration", "time"])?),
            message: String::new(),
            at_fault: kind == Kind::Case || element.get("site") == "TearDown" || (kind == Kind::Run && cancelled),
            child_failed: false,
        });
        Ok(())
    }

    fn close(&mut self, path: &[&str], text: &str) -> Result<()> {
        match (path, self.open.last_mut()) {
            ([.., "failure" | "reason", "message" | "stack-trace"], Some(node)) => add_line(&mut node.message, text),
            ([.., name], _) if kind(name).is_some() => self.end_node()?,
            _ => {}
        }
        Ok(())
    }
}

impl Run<'_> {
    fn end_node(&mut self) -> Result<()> {
        let Some(node) = self.open.pop() else { return Ok(()) };
        let failed = node.status == Status::Fail;
        if let Some(parent) = self.open.last_mut() {
            parent.child_failed |= failed || node.child_failed;
        }
        let unexplained = failed && (node.at_fault || !node.child_failed);
        if node.kind != Kind::Case && !unexplained {
            return Ok(());
        }
        if node.kind == Kind::Run || node.name.is_empty() {
            let cause = case::tidy(&node.message).unwrap_or_else(|| "the run failed or was cancelled".to_owned());
            self.into.failure.get_or_insert(cause);
            return Ok(());
        }
        let duration_s = node.duration_s.filter(|_| node.kind == Kind::Case);
        self.into.add(Case { project: node.project, ..case::ended(node.name, node.status, duration_s, &node.message) })
    }
}

fn kind(element: &str) -> Option<Kind> {
    match element {
        "test-run" | "test-results" => Some(Kind::Run),
        "test-suite" => Some(Kind::Suite),
        "test-case" => Some(Kind::Case),
        _ => None,
    }
}

fn is_file(suite: &Element) -> bool {
    matches!(suite.get("type"), "Assembly" | "Project" | "Test Project")
        || [".dll", ".exe"].iter().any(|ending| suite.get("name").ends_with(ending))
}

fn status(element: &Element, kind: Kind) -> Status {
    if element.get("label") == "Invalid" || element.get("runstate") == "NotRunnable" {
        return Status::Fail;
    }
    // Unity writes `Failed(Child)` and `Skipped:Ignored`.
    match element.get("result").split(['(', ':']).next().unwrap_or_default() {
        "Passed" | "Success" | "Warning" => Status::Pass,
        "Skipped" | "Ignored" | "Inconclusive" | "Explicit" => Status::Skip,
        "" if element.get("executed").eq_ignore_ascii_case("false") => Status::Skip,
        "" if element.get("success").eq_ignore_ascii_case("true") => Status::Pass,
        "" if kind != Kind::Case && element.get("success").is_empty() => {
            if dotnet::counts_any(element, &["failed", "failures", "errors", "invalid"]) {
                Status::Fail
            } else {
                Status::Pass
            }
        }
        _ => Status::Fail,
    }
}

#[cfg(test)]
mod tests {
    use crate::source::parse_time;
    use crate::source::report::Dialect::NUnit;
    use crate::source::report::testing::{assert_cuts_are_refused, lines, read};

    const REPORT: &str = r#"<test-run testcasecount="7" result="Failed" start-time="2024-03-01 10:00:00Z">
<test-suite type="Assembly" name="Shop.dll" fullname="/ci/Shop.dll" result="Failed" site="Child">
 <test-suite type="TestFixture" fullname="Shop.Cart" result="Failed" site="TearDown">
  <failure><message>TearDown : locked</message></failure>
  <test-case fullname="Shop.Cart.Adds(1)" result="Passed" duration="0.25"/>
  <test-case fullname="Shop.Cart.Sums" result="Failed"><output>noise</output>
   <failure><message><![CDATA[1 < 2]]></message><stack-trace>at Sums()</stack-trace></failure></test-case>
  <test-case fullname="Shop.Cart.Maybe" result="Inconclusive"/>
  <test-case fullname="Shop.Cart.Manual" result="Skipped" label="Explicit"/>
  <test-case fullname="Shop.Cart.Odd" result="Skipped" label="Invalid"><reason><message>no args</message></reason>
  </test-case>
 </test-suite>
 <test-suite type="TestFixture" fullname="Shop.Tax" result="Failed" site="SetUp">
  <test-case fullname="Shop.Tax.Rounds" result="Failed" site="Parent"/></test-suite>
</test-suite>
<test-suite type="Assembly" name="C:\ci\Gone.dll" runstate="NotRunnable" result="Failed">
 <reason><message>not found</message></reason></test-suite>
</test-run>"#;

    #[test]
    fn cases_and_the_failures_of_suites() {
        let report = read(NUnit, REPORT);
        let expected = [
            "pass Shop.Cart.Adds(1)",
            "fail Shop.Cart.Sums: 1 < 2\nat Sums()",
            "skip Shop.Cart.Maybe",
            "skip Shop.Cart.Manual",
            "fail Shop.Cart.Odd: no args",
            "fail Shop.Cart: TearDown : locked",
            "fail Shop.Tax.Rounds",
            "fail Gone.dll: not found",
        ];
        assert_eq!(lines(&report), expected);
        let adds = &report.cases()[0];
        assert_eq!((adds.duration_s, adds.project.as_deref()), (Some(0.25), Some("Shop.dll")));
        assert_eq!(report.timestamps, [parse_time("2024-03-01T10:00Z").unwrap()]);
        assert_eq!(report.failure, None);
        assert_cuts_are_refused(NUnit, REPORT);
    }

    #[test]
    fn version_2() {
        let report = read(
            NUnit,
            r#"<test-results not-run="1" failures="1" date="2024-03-01" time="10:00:00">
            <test-suite name="C:\ci\Shop.dll" success="False"><results><test-suite name="Shop" success="False"><results>
            <test-suite name="Cart" result="Error"><failure><message>locked</message></failure><results>
            <test-case name="Shop.Cart.Adds" executed="True" success="True" time="0,5"/>
            <test-case name="Shop.Cart.Later" executed="False"/>
            </results></test-suite></results></test-suite></results></test-suite></test-results>"#,
        );
        assert_eq!(lines(&report), ["pass Shop.Cart.Adds", "skip Shop.Cart.Later", "fail Shop.Cart: locked"]);
        assert_eq!((report.cases()[0].duration_s, report.timestamps.len()), (Some(0.5), 1));
    }

    #[test]
    fn a_run_without_tests_has_its_own_result() {
        assert_eq!(read(NUnit, r#"<test-run testcasecount="0" result="Passed"/>"#).failure, None);
        assert!(read(NUnit, r#"<test-run testcasecount="0" result="Failed(Child)"/>"#).failure.is_some());
    }
}
