//! The events of `go test -json`, one on each line.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::held::{Held, check_name};
use super::{Case, Report, append, case, dotted, lines};
use crate::model::Status;
use crate::model::words::excerpt;
use crate::source::{Entry, parse_time};

const FIRST_ACTIONS: [&str; 8] = ["start", "run", "output", "pass", "fail", "skip", "build-output", "build-fail"];
/// The starts of output lines that only repeat an event.
const FRAMING: [&str; 7] = ["=== RUN", "=== PAUSE", "=== CONT", "=== NAME", "--- FAIL", "--- PASS", "--- SKIP"];
/// The message of a test that printed nothing of its own.
const SUBTEST_FAILED: &str = "a subtest failed";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    time: String,
    action: String,
    package: String,
    test: String,
    output: String,
    elapsed: Option<f64>,
    /// What a `build-output` or `build-fail` is about.
    import_path: String,
    /// The `import_path` whose build made this package fail.
    failed_build: String,
}

/// What the go command prints to standard error may come before the first event.
pub fn is_report(head: &str, extension: &str) -> bool {
    let named_json = matches!(extension, "json" | "jsonl" | "ndjson") && !head.trim_start().starts_with('[');
    let is_noise = |line: &str| {
        (named_json && !line.starts_with('{'))
            || line.trim().is_empty()
            || ["go: ", "# ", "FAIL", "\t"].iter().any(|start| line.starts_with(start))
            || (line.contains(".go:") && !line.starts_with('{'))
    };
    let first = head.lines().find(|line| !is_noise(line)).and_then(|line| serde_json::from_str::<Event>(line).ok());
    first.is_some_and(|event| {
        // `go tool test2json` names no package unless it is told one.
        let named = !event.package.is_empty() || !event.import_path.is_empty() || head.contains(r#""run","Test":"#);
        named && FIRST_ACTIONS.contains(&event.action.as_str())
    })
}

pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    let (packages, builds, stray, held) = Default::default();
    let mut run = Run { into, packages, builds, stray, held };
    let last = lines::each(entry, |line| run.line(line))?;
    for (path, build) in std::mem::take(&mut run.builds) {
        if build.failed && !build.reported {
            run.fail_package(path.split(" [").next().unwrap_or(&path), &build.output)?;
        }
    }
    match run.packages.keys().next() {
        Some(name) => bail!("line {last}: the report is cut off: package {name:?} never ends"),
        None => Ok(()),
    }
}

struct Run<'a> {
    into: &'a mut Report,
    /// Those that have begun and not ended.
    packages: BTreeMap<String, Package>,
    builds: BTreeMap<String, Build>,
    /// Lines that are no events. Before Go 1.24, the compiler's errors are among them.
    stray: String,
    held: Held,
}

#[derive(Default)]
struct Package {
    /// The output of each test that has begun and not ended.
    running: BTreeMap<String, String>,
    output: String,
    /// The first line of a panic.
    panic: Option<String>,
    test_failed: bool,
    /// Those of `running` that have a failed subtest.
    with_failed_subtest: BTreeSet<String>,
}

#[derive(Default)]
struct Build {
    output: String,
    failed: bool,
    /// A package's failure has its output as the message.
    reported: bool,
}

impl Run<'_> {
    fn line(&mut self, line: &str) -> Result<()> {
        if !line.starts_with('{') {
            return self.stray_line(line);
        }
        let event: Event = serde_json::from_str(line)
            .map_err(|error| anyhow!("the event is {}", if error.is_eof() { "cut off" } else { "damaged" }))?;
        ensure!(!event.action.is_empty(), "the event has no Action");
        for name in [&event.package, &event.test, &event.import_path] {
            check_name(name)?;
        }
        if event.action.starts_with("build-") {
            if !self.builds.contains_key(&event.import_path) {
                self.held.add(event.import_path.len())?;
            }
            let build = self.builds.entry(event.import_path).or_default();
            build.failed |= event.action == "build-fail";
            return self.held.append(&mut build.output, &event.output);
        }
        self.event(&event)
    }

    fn stray_line(&mut self, line: &str) -> Result<()> {
        ensure!(!line.contains(r#""Action":""#), "the event is damaged");
        let unbuilt = [" [build failed]", " [setup failed]"].iter().find_map(|ending| line.strip_suffix(ending));
        append(&mut self.stray, &format!("{line}\n"));
        let Some(package) = unbuilt.and_then(|start| start.strip_prefix("FAIL")) else { return Ok(()) };
        let output = std::mem::take(&mut self.stray);
        self.fail_package(check_name(package.trim())?, &output)
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        if self.packages.contains_key(&event.package) {
            ensure!(event.action != "start", "package {:?} starts again, and never ended", event.package);
        } else {
            self.held.add(event.package.len())?;
            parse_time(&event.time).into_iter().for_each(|time| self.into.date(time));
        }
        let package = self.packages.entry(event.package.clone()).or_default();
        let status = match event.action.as_str() {
            "pass" | "bench" => Status::Pass,
            "fail" => Status::Fail,
            "skip" => Status::Skip,
            "output" => return package.print(event, &mut self.held),
            "run" => {
                self.held.add(event.test.len())?;
                let Some(output) = package.running.insert(event.test.clone(), String::new()) else { return Ok(()) };
                self.held.remove(event.test.len() + output.len());
                return package.unended(&event.package, &event.test, &output, true, self.into);
            }
            _ => return Ok(()),
        };
        if event.test.is_empty() {
            return self.end_package(event, status);
        }
        let output = package.running.remove(&event.test);
        output.iter().for_each(|output| self.held.remove(event.test.len() + output.len()));
        package.test_failed |= status == Status::Fail;
        let mut parents = event.test.rmatch_indices('/').map(|(end, _)| &event.test[..end]);
        let parent = parents.find(|it| package.running.contains_key(*it)).filter(|_| status == Status::Fail);
        package.with_failed_subtest.extend(parent.map(String::from));
        let has_failed_subtest = package.with_failed_subtest.remove(&event.test);
        let output = output.as_deref().filter(|it| !it.trim().is_empty());
        let message = output.or(has_failed_subtest.then_some(SUBTEST_FAILED)).unwrap_or_default();
        self.into.add(a_try(full_name(&event.package, &event.test), status, event.elapsed, message))
    }

    fn end_package(&mut self, event: &Event, status: Status) -> Result<()> {
        let mut package = self.packages.remove(&event.package).unwrap_or_default();
        self.held.remove(event.package.len() + package.output.len() + package.panic.as_ref().map_or(0, String::len));
        let has_own_panic = package.running.is_empty() && package.output.lines().any(is_panic);
        for (test, output) in std::mem::take(&mut package.running) {
            self.held.remove(test.len() + output.len());
            package.unended(&event.package, &test, &output, status != Status::Fail, self.into)?;
        }
        if status != Status::Fail || (package.test_failed && !has_own_panic) {
            return Ok(());
        }
        let build = self.builds.get_mut(&event.failed_build).map(|build| {
            build.reported = true;
            build.output.as_str()
        });
        let panic = package.panic.filter(|panic| !package.output.contains(panic)).unwrap_or_default();
        let message = format!("{panic}\n{}{}", build.unwrap_or_default(), package.output);
        self.fail_package(&event.package, &message)
    }

    fn fail_package(&mut self, name: &str, message: &str) -> Result<()> {
        if name.is_empty() {
            self.into.failure.get_or_insert(case::tidy(message).unwrap_or_else(|| "the package failed".to_owned()));
            return Ok(());
        }
        self.into.add(a_try(full_name(name, ""), Status::Fail, None, message))
    }
}

impl Package {
    fn print(&mut self, event: &Event, held: &mut Held) -> Result<()> {
        let text = &event.output;
        if text == "PASS\n" || FRAMING.iter().any(|start| text.trim_start().starts_with(start)) {
            return Ok(());
        }
        if self.panic.is_none() && is_panic(text) {
            held.grow(self.panic.insert(excerpt(text, 200)).len())?;
        }
        held.append(self.running.get_mut(&event.test).unwrap_or(&mut self.output), text)
    }

    /// Adds a test that began and has no end. `survived` says that the package got past it.
    fn unended(&mut self, package: &str, test: &str, output: &str, survived: bool, into: &mut Report) -> Result<()> {
        let name = full_name(package, test);
        // A benchmark that passes gets no event that says so.
        if test.starts_with("Benchmark") {
            return if survived { into.add(a_try(name, Status::Pass, None, "")) } else { Ok(()) };
        }
        self.test_failed = true;
        let cause = self.panic.as_ref().map(|panic| format!(": {panic}")).unwrap_or_default();
        into.add(a_try(name, Status::Fail, None, &format!("the test never ended{cause}\n{output}")))
    }
}

fn is_panic(line: &str) -> bool {
    line.starts_with("panic: ") || line.starts_with("fatal error: ")
}

/// Go names a package outside any module by `_` and its absolute path, of which only the last part is kept.
fn full_name(package: &str, test: &str) -> String {
    dotted(&[if package.starts_with("_/") { case::file_name(package) } else { package }, test])
}

/// Go keeps the names in a package apart, so a name that repeats is the same test again.
fn a_try(name: String, status: Status, duration_s: Option<f64>, message: &str) -> Case {
    Case { repeats_are_tries: true, ..case::ended(name, status, duration_s, message) }
}

#[cfg(test)]
mod tests {
    use crate::source::report::Dialect::GoTest;
    use crate::source::report::testing::{assert_cuts_are_refused, assert_refused, lines, read};

    /// An event for each `action|package|test|output`, of which the last parts may be missing.
    fn events(rows: &[&str]) -> String {
        let event = |row: &&str| {
            let fields = ["Action", "Package", "Test", "Output"].into_iter().zip(row.split('|'));
            let fields = fields.filter(|(_, value)| !value.is_empty()).map(|(key, value)| format!("{key:?}:{value:?}"));
            format!("{{{},\"Elapsed\":0.5}}\n", fields.collect::<Vec<_>>().join(","))
        };
        rows.iter().map(event).collect()
    }

    #[test]
    fn packages_may_mix_and_run_again() {
        let text = events(&[
            "run|a|TestX",
            "run|b|TestX",
            "run|a|TestX/one",
            "output|a|TestX/one|=== RUN   TestX/one\n",
            "output|a|TestX/one|    x_test.go:5: want 1\n",
            "skip|b|TestX",
            "fail|a|TestX/one",
            "fail|a|TestX",
            "fail|a",
            "run|b|BenchmarkY",
            "pass|b",
            "skip|untested",
            "start|a",
            "run|a|TestX",
            "pass|a|TestX",
            "pass|a",
        ]);
        let report = read(GoTest, &format!("go: downloading example.com/x v1.0.0\n{text}"));
        let expected = [
            "skip b.TestX",
            "fail a.TestX/one: x_test.go:5: want 1",
            "fail a.TestX: a subtest failed",
            "pass b.BenchmarkY",
            "pass a.TestX",
        ];
        assert_eq!(lines(&report), expected);
        assert_eq!(report.cases()[4].duration_s, Some(0.5));
    }

    #[test]
    fn a_failed_package_always_has_a_failing_case() {
        let timeout = events(&["run|a|TestX", "output|a||panic: test timed out\n", "fail|a"]);
        assert_eq!(lines(&read(GoTest, &timeout)), ["fail a.TestX: the test never ended: panic: test timed out"]);
        let leak = events(&["run|a|TestX", "pass|a|TestX", "output|a||PASS\n", "output|a||leak\n", "fail|a"]);
        assert_eq!(lines(&read(GoTest, &leak)), ["pass a.TestX", "fail a: leak"]);
        let late = events(&["run|a|TestX", "fail|a|TestX", "output|a||panic: in TestMain\n", "fail|a"]);
        assert_eq!(lines(&read(GoTest, &late)), ["fail a.TestX", "fail a: panic: in TestMain"]);
        let nameless = events(&["run||TestX", "pass||TestX", "fail"]);
        assert_eq!(read(GoTest, &nameless).failure.as_deref(), Some("the package failed"));
    }

    #[test]
    fn an_absolute_path_is_no_part_of_a_name() {
        assert_eq!(lines(&read(GoTest, &events(&["pass|_/ci/shop|TestX", "pass|_/ci/shop"]))), ["pass shop.TestX"]);
    }

    #[test]
    fn failed_builds() {
        let build = r#"{"ImportPath":"a [a.test]","Action":"build-output","Output":"x.go:1: bad\n"}
{"ImportPath":"a [a.test]","Action":"build-fail"}
"#;
        let package = r#"{"Action":"fail","Package":"b","FailedBuild":"a [a.test]"}"#;
        assert_eq!(lines(&read(GoTest, build)), ["fail a: x.go:1: bad"]);
        assert_eq!(lines(&read(GoTest, &format!("{build}{package}"))), ["fail b: x.go:1: bad"]);
        let old = format!("x.go:1: bad\nFAIL\ta [build failed]\n{}", events(&["pass|b"]));
        assert_eq!(lines(&read(GoTest, &old)), ["fail a: x.go:1: bad\nFAIL\ta [build failed]"]);
    }

    #[test]
    fn a_cut_or_damaged_stream_is_refused() {
        let start = events(&["run|a|TestX", "pass|a|TestX"]);
        let report = assert_refused(GoTest, &start, "line 2: the report is cut off: package \"a\" never ends");
        assert_eq!(lines(&report), ["pass a.TestX"]);
        assert_refused(GoTest, &format!("{start}{}", events(&["start|a", "pass|a"])), "line 3: package \"a\" starts");
        assert_refused(GoTest, &format!("{start}\0\0{}", events(&["pass|a"])), "line 3: the event is damaged");
        assert_refused(GoTest, &"x".repeat(17 << 20), "line 1: a line may be 16 MiB at most");
        assert_cuts_are_refused(GoTest, &format!("{start}{}", events(&["pass|a"])));
    }
}
