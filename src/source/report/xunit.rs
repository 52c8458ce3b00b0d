//! The XML of xUnit.net's own runners.

use anyhow::{Result, ensure};

use super::dotnet::{self, Visitor, add_line, first};
use super::xml::Element;
use super::{Case, Report, case};
use crate::model::Status;
use crate::source::{Entry, parse_time};

/// Manifests and build settings have the same roots.
pub fn is_report(root: &Element, head: &str) -> bool {
    let ran =
        [" test-framework=", " run-date=", " passed=", "<collection", "<test "].iter().any(|sign| head.contains(sign));
    let dated = ["timestamp", "start-rtf"].iter().any(|key| !root.get(key).is_empty());
    (root.name == "assemblies" && (ran || dated)) || (root.name == "assembly" && ran)
}

pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    let mut run = Run { into, assembly: Assembly::default(), case: None, message: String::new() };
    dotnet::walk(entry, &["message", "stack-trace"], &mut run)
}

struct Run<'a> {
    into: &'a mut Report,
    assembly: Assembly,
    /// The open test or error. An error that belongs to nothing has no name.
    case: Option<Case>,
    message: String,
}

#[derive(Default)]
struct Assembly {
    project: Option<String>,
    counts_failures: bool,
    has_failure: bool,
}

impl Visitor for Run<'_> {
    fn open(&mut self, path: &[&str], element: &Element) -> Result<()> {
        match path {
            [.., "assembly"] => {
                self.assembly = Assembly {
                    project: dotnet::project(first(element, &["name"])?),
                    counts_failures: dotnet::counts_any(element, &["failed", "errors"]),
                    has_failure: false,
                };
                let old_style = format!("{} {}", element.get("run-date"), element.get("run-time"));
                let time = parse_time(element.get("start-rtf")).or_else(|_| parse_time(&old_style));
                time.into_iter().for_each(|time| self.into.date(time));
            }
            [.., "test"] => {
                let name = dotnet::in_class(first(element, &["type"])?, first(element, &["name", "method"])?);
                ensure!(!name.is_empty(), "a test has no name");
                let status = match element.get("result") {
                    "Pass" => Status::Pass,
                    "Skip" | "NotRun" => Status::Skip,
                    _ => Status::Fail,
                };
                let duration_s = dotnet::seconds(element.get("time"));
                let file = Some(first(element, &["source-file"])?.to_owned()).filter(|file| !file.is_empty());
                self.case = Some(Case { duration_s, file, ..Case::new(name, status) });
            }
            [.., "errors", "error"] => self.case = Some(Case::new(owner(element)?.to_owned(), Status::Fail)),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, path: &[&str], text: &str) -> Result<()> {
        match path {
            [.., "message" | "stack-trace"] if self.case.is_some() => add_line(&mut self.message, text),
            [.., "test"] | [.., "errors", "error"] => self.end_case()?,
            [.., "assembly"] if self.assembly.counts_failures && !self.assembly.has_failure => {
                self.case = Some(Case::new(self.assembly.project.clone().unwrap_or_default(), Status::Fail));
                self.message = "the assembly's totals have failures, but no test failed".to_owned();
                self.end_case()?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Run<'_> {
    fn end_case(&mut self) -> Result<()> {
        let Some(Case { name, status, duration_s, file, .. }) = self.case.take() else { return Ok(()) };
        let case = case::ended(name, status, duration_s, &std::mem::take(&mut self.message));
        self.assembly.has_failure |= status == Status::Fail;
        if case.name.is_empty() {
            self.into.failure.get_or_insert(case.message.unwrap_or_else(|| "the run had a fatal error".to_owned()));
            return Ok(());
        }
        self.into.add(Case { file, project: self.assembly.project.clone(), ..case })
    }
}

/// The name of what could not be cleaned up, without a folder or an id.
fn owner(error: &Element) -> Result<&str> {
    let name = first(error, &["name"])?;
    Ok(match error.get("type") {
        "assembly-cleanup" => case::file_name(name),
        _ => name.split(" (id: ").next().unwrap_or(name),
    })
}

#[cfg(test)]
mod tests {
    use crate::source::parse_time;
    use crate::source::report::Dialect::XUnit;
    use crate::source::report::testing::{assert_cuts_are_refused, lines, read};

    const REPORT: &str = r#"<assemblies>
<assembly name="/ci/Shop.dll" run-date="2024-03-01" run-time="10:00:00" failed="1" errors="3">
 <errors>
  <error type="test-class-cleanup" name="Shop.Cart"><failure><message>locked</message></failure></error>
  <error type="assembly-cleanup" name="/ci/Shop.dll"/>
  <error type="fatal"><failure><message>out of memory</message></failure></error>
 </errors>
 <collection name="Test collection for Shop.Cart">
  <test name="Shop.Cart.Adds(n: 1)" type="Shop.Cart" result="Pass" time="0.25" source-file="Cart.cs"/>
  <test name="sums up" type="Shop.Cart" method="Sums" result="Fail"><output>noise</output>
   <failure><message>1 &lt; 2</message><stack-trace>at Sums()</stack-trace></failure></test>
  <test name="Shop.Cart.Later" type="Shop.Cart" result="Skip"><reason>slow</reason></test>
  <test name="Shop.Cart.Manual" type="Shop.Cart" result="NotRun"/>
 </collection>
</assembly>
<assembly name="Tax.dll" failed="1"/>
</assemblies>"#;

    #[test]
    fn tests_and_errors() {
        let report = read(XUnit, REPORT);
        let expected = [
            "fail Shop.Cart: locked",
            "fail Shop.dll",
            "pass Shop.Cart.Adds(n: 1)",
            "fail Shop.Cart.sums up: 1 < 2\nat Sums()",
            "skip Shop.Cart.Later",
            "skip Shop.Cart.Manual",
            "fail Tax.dll: the assembly's totals have failures, but no test failed",
        ];
        assert_eq!(lines(&report), expected);
        let adds = &report.cases()[2];
        assert_eq!((adds.project.as_deref(), adds.file.as_deref()), (Some("Shop.dll"), Some("Cart.cs")));
        assert_eq!((adds.duration_s, report.failure.as_deref()), (Some(0.25), Some("out of memory")));
        assert_eq!(report.timestamps, [parse_time("2024-03-01T10:00Z").unwrap()]);
    }

    #[test]
    fn a_report_may_be_without_tests_but_not_cut_off() {
        assert!(read(XUnit, r#"<assemblies timestamp="03/01/2024 10:00:00"/>"#).cases().is_empty());
        assert_cuts_are_refused(XUnit, REPORT);
    }
}
