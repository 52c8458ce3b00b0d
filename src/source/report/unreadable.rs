//! Formats of test results that are recognised only, so that a failure in one is not passed over.

use rustc_hash::FxHashSet;

use super::xml::Element;

const ALLURE: &str = "Allure";
const CTRF: &str = "CTRF";
const CUCUMBER: &str = "Cucumber JSON";
const TESTNG: &str = "TestNG";

/// How many levels of a JSON document's keys tell its format.
const KEY_DEPTH: usize = 3;

/// How to get a report that can be read.
pub fn advice(format: &str) -> &'static str {
    match format {
        CUCUMBER => "use Cucumber's junit formatter (`--format junit` or `--plugin junit:FILE`)",
        TESTNG => "use the JUnit XML that TestNG writes to junitreports/, or the TEST-*.xml files of Maven or Gradle",
        _ => "have the test tool write JUnit XML as well, and use that",
    }
}

pub fn xml_format(root: &Element, head: &str) -> Option<&'static str> {
    match root.name.as_str() {
        "testng-results" => Some(TESTNG),
        "test-suite" if head.contains("urn:model.allure.qatools.ru") => Some(ALLURE),
        _ => None,
    }
}

pub fn json_format(head: &str) -> Option<&'static str> {
    let array = head.trim_start().starts_with('[');
    if !array && !head.trim_start().starts_with('{') {
        return None;
    }
    let keys = key_paths(head);
    let any_of = |sets: &[&[&str]]| sets.iter().any(|set| set.iter().all(|key| keys.contains(*key)));
    if array {
        let signs: [&[&str]; 3] = [
            &["elements", "keyword", "uri"],
            &["elements.steps.keyword", "elements.steps.result"],
            &["elements.before.match", "elements.before.result"],
        ];
        return any_of(&signs).then_some(CUCUMBER);
    }
    if any_of(&[&["results.tool.name", "results.summary.passed"], &["results.tool.name", "results.tests"]])
        || (keys.contains("reportFormat") && head.contains("\"CTRF\""))
    {
        return Some(CTRF);
    }
    let signs: [&[&str]; 4] = [
        &["uuid", "historyId"],
        &["uuid", "status", "stage", "start"],
        &["uuid", "status", "labels.value", "start"],
        &["status", "statusDetails.trace"],
    ];
    any_of(&signs).then_some(ALLURE)
}

/// The outer keys of JSON that may be cut off, each after the keys around it, as in `results.tool.name`.
fn key_paths(head: &str) -> FxHashSet<String> {
    let (mut paths, mut open, mut string) = (FxHashSet::default(), Vec::new(), "");
    let mut characters = head.char_indices();
    while let Some((start, character)) = characters.next() {
        match character {
            '{' => open.push(""),
            '}' => drop(open.pop()),
            '"' => {
                let mut escaped = false;
                let end = characters.find(|&(_, next)| {
                    let ends = next == '"' && !escaped;
                    escaped = next == '\\' && !escaped;
                    ends
                });
                // No telling key is long, and a long one would be copied for each key inside it.
                string = end.map(|(end, _)| &head[start + 1..end]).filter(|key| key.len() < 32).unwrap_or("?");
            }
            ':' if open.pop().is_some() => {
                open.push(string);
                paths.extend((open.len() <= KEY_DEPTH).then(|| open.join(".")));
            }
            _ => {}
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::report::Dialect;
    use crate::source::report::testing::assert_refused;

    #[test]
    fn each_is_named_with_a_way_out() {
        for (format, text) in [
            (ALLURE, r#"{"name":"a \" {","status":"failed","uuid":"1","historyId":"2"}"#),
            (ALLURE, r#"{"name":"a","status":"broken","statusDetails":{"trace":"cut o"#),
            (ALLURE, r#"<a:test-suite xmlns:a="urn:model.allure.qatools.ru"><name>a</name></a:test-suite>"#),
            (CTRF, r#"{"reportFormat":"CTRF","specVersion":"0.0.0"}"#),
            (CTRF, r#"{"results":{"tool":{"name":"jest"},"summary":{"passed":1},"tests":[{"na"#),
            (CUCUMBER, r#"[{"uri":"a.feature","keyword":"Feature","elements":[]}]"#),
            (CUCUMBER, r#"[{"line":1,"elements":[{"steps":[{"result":{},"keyword":"Given "},"#),
            (TESTNG, r#"<?xml version="1.0"?><testng-results failed="1"/>"#),
        ] {
            assert_eq!(Dialect::of(text, ""), Some(Dialect::Unreadable(format)), "{text}");
            assert_refused(Dialect::Unreadable(format), text, format);
            assert!(advice(format).to_lowercase().contains("junit"));
        }
    }
}
