//! The numbers of a failure's message that may tell one cause from another, such as a status code. A signature hides them.

use std::collections::{BTreeMap, BTreeSet};

use once_cell::sync::Lazy;
use regex::Regex;

/// A number tells only if it had one value in this many failures. Judged.
const FEWEST_REPEATS: usize = 2;
/// One that had more values than this on main varies by itself. Judged.
const MOST_VALUES: usize = 4;
/// What follows so many characters is taken for a log. Judged.
const SEARCHED_CHARS: usize = 1000;

/// What stands before a code, or before a value that an assertion compares.
const LABELS: &str = r"actual|assert(?:ing that)?|code|errno|error|exception|exited with|expected|found|got|http|left:|received|respon\w+(?: with)?|returned|right:|signal|status|to be|to equal|want|was|which is|<(?:u?int|float)\d*>|\) =|[!=]=";
/// What stands after the first value of a comparison.
const COMPARISONS: &str = "[!=]=|(?:did|is|was) not equal";
/// A list of numbers, or a word that begins like a number.
const VALUE: &str = r"\[-?\d[-\d., ]*\]|-?\d[\w.:/-]*";

/// Each captures a label and a value: after the label, before a comparison, or in a code such as `ORA-00942`.
static PATTERNS: Lazy<[Regex; 3]> = Lazy::new(|| {
    let gap = r"(?:\x1b\[[\d;]*m|[^\w\x1b]){1,12}?";
    [
        format!(r"(?i-u)({LABELS})(?:/\d[.\d]*)?(?u:{gap})({VALUE})"),
        format!(r#"(?-u)(?:^|[\s("])()({VALUE})[")]* (?:{COMPARISONS})"#),
        r"(?-u)\b([A-Z]{2,})-(\d+)\b".into(),
    ]
    .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
});

/// The first two values of each label, since both sides of a comparison may have the same one.
pub type Numbers = BTreeMap<String, String>;

pub fn of(message: &str) -> Numbers {
    let start = &message[..message.char_indices().nth(SEARCHED_CHARS).map_or(message.len(), |it| it.0)];
    let mut numbers = Numbers::new();
    for (_, [label, value]) in PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(start)).map(|it| it.extract()) {
        let (label, value) = (label.to_lowercase(), value.trim_end_matches(['.', ':']));
        if value.starts_with('[') || value.parse::<f64>().is_ok() {
            let label = if numbers.contains_key(&label) { label + " again" } else { label };
            numbers.entry(label).or_insert_with(|| value.into());
        }
    }
    numbers
}

/// Whether the messages with this signature may have numbers.
pub fn may_be_behind(signature: &str) -> bool {
    signature.contains('#') && PATTERNS.iter().any(|pattern| pattern.is_match(&signature.replace('#', "0")))
}

/// The labels whose numbers seldom change in a test's failures, each of which is of main (true) or of a PR. A PR may break
/// the test in any way, so its values never count against a label.
pub fn telling<'a>(failures: &[(&'a Numbers, bool)]) -> BTreeSet<&'a str> {
    let mut labels = BTreeMap::<&str, BTreeMap<&str, (usize, bool)>>::new();
    for &(numbers, is_of_main) in failures {
        for (label, value) in numbers {
            let seen = labels.entry(label).or_default().entry(value).or_default();
            *seen = (seen.0 + 1, seen.1 || is_of_main);
        }
    }
    labels.retain(|_, values| {
        values.values().any(|it| it.0 >= FEWEST_REPEATS) && values.values().filter(|it| it.1).count() <= MOST_VALUES
    });
    labels.into_keys().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_codes_and_compared_values() {
        for (message, expected) in [
            ("assert 503 == 200", "503 200 503"),
            ("19.99 != 20.0", "19.99 20.0"),
            ("Lists differ: [1, 2] != [1, 3]", "[1, 2] [1, 3]"),
            ("Expected\n    <int>: 2\nto equal\n    <int>: 3", "2 3"),
            ("expected:<200> but was:<-1>", "200 -1"),
            ("Expected: \x1b[32m200\x1b[39m\nReceived: \x1b[31m503\x1b[39m.", "200 503"),
            ("Not equal:\n\texpected: 200\n\tactual  : 503", "503 200"),
            ("got {Code:503 Body:}, want {Code:200 Body:}", "503 200"),
            ("HTTP/1.1 503 and then exit status 7", "503 7"),
            ("goroutine 7: timeout of 5000 ms on attempt 3, line 42, fd=12, datetime(2026, 11, 5)", ""),
            ("error: 10.0.3.17:6443 was 1.5s late, got 30ms, error 2023-04-04", ""),
        ] {
            assert_eq!(Vec::from_iter(of(message).into_values()).join(" "), expected, "{message}");
        }
    }

    #[test]
    fn the_value_that_a_test_tool_reports_is_found_through_its_signature() {
        for message in [
            "assertion `left == right` failed\n  left: 404\n right: 200",
            "upload_test.go:31: Upload() = 404, want 200",
            "Expected values to be strictly equal:\n\n404 !== 200",
            "Expecting actual:\n  404\nto be equal to:\n  200",
            "Expected equality of these values:\n  kOk\n    Which is: 200\n  rc\n    Which is: 404",
            "Failed asserting that 404 is identical to 200.",
            "expected [200] but found [404]",
            "404 did not equal 200",
            r#"XCTAssertEqual failed: ("404") is not equal to ("200")"#,
            "server responded with 404",
            "<Response [404]>",
            "ORA-00404: no such table",
        ] {
            assert_ne!(of(message), of(&message.replace("404", "503")), "{message}");
            assert!(may_be_behind(&message.replace("404", "#").replace('\n', " ")), "{message}");
        }
    }

    #[test]
    fn a_number_tells_if_it_repeats_and_main_has_had_few_values() {
        let tells = |main: &[u32], prs: &[u32]| {
            let all = Vec::from_iter(main.iter().chain(prs).map(|value| of(&format!("got {value}"))));
            !telling(&Vec::from_iter(all.iter().enumerate().map(|(n, it)| (it, n < main.len())))).is_empty()
        };
        assert!(tells(&[503, 503], &[]) && tells(&[503, 503, 502, 504, 404], &[500, 400, 401]));
        assert!(!tells(&[31, 12, 40], &[]) && !tells(&[31, 12, 40, 7, 12, 99], &[]));
    }
}
