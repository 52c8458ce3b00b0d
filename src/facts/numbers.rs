//! The numbers of a failure's message that may tell one cause from another, such as a status code. A signature hides them.

use std::collections::{BTreeMap, BTreeSet};

use once_cell::sync::Lazy;
use regex::Regex;

use crate::model::pattern;
use crate::model::words::after_colour_code;

/// A number tells only if it had one value in this many failures. Judged.
const FEWEST_REPEATS: usize = 2;
/// One that had more values than this on main varies by itself. Judged.
const MOST_VALUES: usize = 4;
/// What follows so many characters is taken for a log. Judged.
const SEARCHED_CHARS: usize = 1000;

/// Marks a line that compares values, or one of a diff.
static COMPARES: Lazy<Regex> = Lazy::new(|| {
    let words = "actual|assert(?:ing)?|but was|equal|expect(?:ed|ing)?|got|received|should|to be|want(?:ed)?|which is";
    pattern(&format!(r"(?i-u)\b(?:{words})\b|\b(?:left|right):|[!=]=|^[ \t]*[+-][ \t]"))
});
/// A word that stands before a code in any line.
static BEFORE_CODE: Lazy<Regex> = Lazy::new(|| {
    pattern(
        "(?:code|errno|error|exception|response|signal|status)$|^(?:found|http|responded|returned|sqlstate|was|with)$",
    )
});
/// A list of numbers, a duration or a word. A word may have its label, as `Code:503` and `ORA-00942` do.
static TOKEN: Lazy<Regex> = Lazy::new(|| {
    let word = r"\[-?\d[-\d., ]*\]|\d[\d.]* (?:[mn]?s|secs?|(?:milli)?seconds?|minutes?)\b|-?\w[\w.:/-]*";
    pattern(&format!(r"(?-u)(?:[A-Za-z_]+:|[A-Z]{{2,}}[-/])?(?:{word})"))
});
/// A list, a number as programming languages print one, a code or a version. A longer hexadecimal one is an address.
static NUMBER: Lazy<Regex> = Lazy::new(|| {
    let number = r"-?\d+(?:\.\d+)?(?:e-?\d+|[Lfn]|[iuf]\d+)?";
    pattern(&format!(r"(?-u)^(?:\[(?u:.*)|{number}|0x[\da-fA-F]{{1,8}}|\d[\dA-Z]{{4}}|v?\d+\.\d+\.\d+)$"))
});

/// Values by label, which is the word before one and its place among the values after that word.
pub type Numbers = BTreeMap<String, String>;

/// The codes in a message, and every number of a line that compares. If such a line has none, they are in the next.
pub fn of(message: &str) -> Numbers {
    let start = &message[..message.char_indices().nth(SEARCHED_CHARS).map_or(message.len(), |it| it.0)];
    let (mut numbers, mut places) = (Numbers::new(), BTreeMap::<String, usize>::new());
    let plain = without_colours(start);
    let (mut before, mut is_family, mut goes_on) = ("", false, false);
    for line in plain.lines() {
        let (compares, known) = (COMPARES.is_match(line), numbers.len());
        for token in TOKEN.find_iter(line).map(|it| it.as_str()) {
            let (own_label, word) = split(token);
            if !word.bytes().any(|it| it.is_ascii_digit()) || !NUMBER.is_match(word) {
                (before, is_family) = (token, false);
                continue;
            }
            if !own_label.is_empty() {
                (before, is_family) = (own_label, !own_label.ends_with(':'));
            }
            let label = before.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
            if compares || goes_on || is_family || BEFORE_CODE.is_match(&label) {
                let place = places.entry(label.clone()).or_default();
                *place += 1;
                numbers.insert(format!("{label} {place}"), word.into());
            }
        }
        goes_on = compares && numbers.len() == known;
    }
    numbers
}

/// A token's own label, which may be empty, and the rest.
fn split(token: &str) -> (&str, &str) {
    let end = token.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or_default();
    let is_family = || end > 1 && token[..end].bytes().all(|it| it.is_ascii_uppercase());
    let has_label = (end > 0 && token[end..].starts_with(':')) || (token[end..].starts_with(['-', '/']) && is_family());
    let (label, rest) = token.split_at(if has_label { end + 1 } else { 0 });
    (label, rest.trim_end_matches(['.', ':']))
}

fn without_colours(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(at) = text.find('\x1b') {
        plain.push_str(&text[..at]);
        text = after_colour_code(&text[at..]).unwrap_or(&text[at + 1..]);
    }
    plain + text
}

/// Whether the messages with this signature may have numbers.
pub fn may_be_behind(signature: &str) -> bool {
    signature.contains('#') && (COMPARES.is_match(signature) || !of(&signature.replace('#', "0")).is_empty())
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
            ("assert 503 == 200", "503 200"),
            ("19.99 != 20.0", "19.99 20.0"),
            ("Lists differ: [1, 2] != [1, 3]", "[1, 2] [1, 3]"),
            ("Expected\n    <int>: 2\nto equal\n    <int>: 3", "2 3"),
            ("expected:<200> but was:<-1>", "200 -1"),
            ("Expected: \x1b[32m200\x1b[39m\nReceived: \x1b[31m503\x1b[39m.", "200 503"),
            ("Not equal:\n\texpected: 200\n\tactual  : 503", "503 200"),
            ("got {Code:503 Body:}, want {Code:200 Body:}", "503 200"),
            ("HTTP/1.1 503 and then exit status 7", "1.1 503 7"),
            ("goroutine 7: timeout of 5000 ms on attempt 3, line 42, fd=12, datetime(2026, 11, 5)", ""),
            ("a_test.go:31: expected 0xc000123456 to be nil", ""),
            ("got 3 of pod-7\n  at line 42 (a.js:4:5)", "3"),
            ("error: 10.0.3.17:6443 was 1.5s late, got 30ms or 2 seconds, error 2023-04-04", ""),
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
            "ERROR (SQLSTATE 404P1)",
            "failed with error code 0x80070404",
            "expected \"v1.2.3\", got \"v1.404.0\"",
            "assertion `left == right` failed\n  left: Cart { items: 3, total: Some(404) }",
            "Expected number of calls: 1\nReceived number of calls: 404",
            "Received string: \"Total: $404\"",
            "assert {'total': 404} == {'total': 10}",
            "mismatch (-want +got):\n  api.Resp{\n- \tCount: 200,\n+ \tCount: 404,",
            "Expecting:\n <404>\nto be equal to:\n <200>",
            "expected: 200L\n but was: 404L",
            "actual  : 0x404",
            "should have 3 item(s), but has 404",
        ] {
            assert_ne!(of(message), of(&message.replace("404", "503")), "{message}");
            let masked = pattern(r"\w*404\w*").replace_all(message, "#").replace('\n', " ");
            assert!(may_be_behind(&masked), "{message}");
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
