use crate::source::report::Dialect::{self, Tap};
use crate::source::report::testing::{assert_cuts_are_refused, assert_refused, lines, read};

const NODE: &str = r"TAP version 13
# Subtest: cart
    # Subtest: adds \#1
    ok 1 - adds \#1
      ---
      duration_ms: 250
      ...
    # Subtest: sums
    not ok 2 - sums
      ---
      failureType: 'testCodeFailure'
      code: 'E'
      error: |-
        ...
        ok 9
      ...
    1..2
not ok 1 - cart
  ---
  type: 'suite'
  failureType: 'subtestsFailed'
  ...
# Subtest: tax
    ok 1 - rounds
    1..1
not ok 2 - tax
  ---
  type: 'suite'
  failureType: 'hookFailed'
  error: 'locked'
  ...
# SyntaxError
# Subtest: /ci/b.test.js
not ok 3 - /ci/b.test.js
1..3
";

#[test]
fn node_suites_are_cases_only_when_at_fault() {
    let report = read(Tap, NODE);
    let expected = [
        "pass cart.adds #1",
        "fail cart.sums: ...\nok 9\ncode: 'E'",
        "pass tax.rounds",
        "fail tax: locked",
        "fail b.test.js: SyntaxError",
    ];
    assert_eq!(lines(&report), expected);
    assert_eq!(report.cases()[0].duration_s, Some(0.25));
}

#[test]
fn directives_numbers_and_timings() {
    let text = "1..6\r\nok 1\r\nnot ok 2 two #2 in 12ms\n# why\nok 3 three in 1ms # skip slow\n\
                not ok 4 - four # TODO later\nok - /api/five # time=5ms\nnot ok 6 - six \\# TODO\n";
    let expected = ["pass 1", "fail two #2: why", "skip three", "skip four", "pass /api/five", "fail six # TODO"];
    assert_eq!(lines(&read(Tap, text)), expected);
}

#[test]
fn subtests_take_their_name_and_excuse_from_their_parent() {
    let text = "        not ok 1 - c\n        1..1\n    not ok 1 - b\n    1..1\nnot ok 1 - a # TODO\n\
                # Subtest: d\n    1..0 # SKIP\nok 2 # skip\n    1..2\n    ok 1 - f\nnot ok 3 - e\n1..3\n";
    assert_eq!(lines(&read(Tap, text)), ["skip a.b.c", "skip a.b", "skip a", "skip d", "pass e.f", "fail e"]);
    let braces = "1..2\nok 1 - a # time=1ms {\n    1..1\n    ok 1 - b\n}\nok 2 - c\n";
    assert_eq!(lines(&read(Tap, braces)), ["pass a.b", "pass a", "pass c"]);
}

#[test]
fn tape_names_a_test_in_a_comment() {
    let text = "\n> tape\n\nTAP version 13\n# cart\nok 1 is equal\nnoise\n# tax\nok 2 is equal\n\n1..2\n# pass 2\n";
    assert_eq!(lines(&read(Tap, text)), ["pass cart.is equal", "pass tax.is equal"]);
}

#[test]
fn prove_names_its_scripts() {
    let text = "t/a.t .. \nok 1 - x\n1..1\nok\nt/b.t .. skipped: no db\nt/c.t .. \n1..2\nok 1 - x\nDubious\n\
                t/d.t .. \n1..1\nnot ok 1 - x\nFailed 1/1 subtests\n\nTest Summary Report\nResult: FAIL\n";
    let expected = ["pass t/a.t.x", "skip t/b.t", "pass t/c.t.x", "fail t/c.t: Dubious", "fail t/d.t.x"];
    assert_eq!(lines(&read(Tap, text)), expected);
    assert_cuts_are_refused(Tap, text);
}

#[test]
fn streams_may_follow_each_other() {
    let text = "1..1\nok 1 a\n1..1\nok 1 b\nTAP version 14\nok 1 - c\n1..1\nok 1 - d\n1..1\n";
    assert_eq!(lines(&read(Tap, text)), ["pass a", "pass b", "pass c", "pass d"]);
    assert!(read(Tap, "1..0 # SKIP no db\n").cases().is_empty());
}

#[test]
fn bailing_out_fails_the_run() {
    let report = read(Tap, "1..3\n# Subtest: a\n    ok 1 - b\n    Bail out! no db\n");
    assert_eq!(lines(&report), ["pass a.b"]);
    assert_eq!(report.failure.as_deref(), Some("Bail out! no db"));
    let bailed = "Bailout called.  Further testing stopped:  no db\n";
    for text in [format!("t/a.t .. \nok 1\n{bailed}"), format!("{bailed}t/a.t .. \nok 1\n")] {
        let report = read(Tap, &format!("{text}Dubious\nResult: FAIL\n"));
        assert_eq!(report.failure.as_deref(), Some("Bail out! Further testing stopped:  no db"));
        assert_eq!(lines(&report)[0], "pass t/a.t.1");
    }
}

#[test]
fn a_stream_that_breaks_its_plan_is_refused() {
    for (text, cause) in [
        ("ok 1\nok 2\n", "line 2: the report is cut off: it has no plan"),
        ("1..2\nok 1\n", "line 2: the plan is for 2 tests, but the report has 1"),
        ("1..1\nok 1\nok 2\n", "the plan is for 1 test, but the report has 2"),
        ("1..2\nok 1\n1..1\n", "line 3: the report is damaged"),
        ("1..1\n    1..2\n    ok 1\nok 1\n", "in the subtests above: the plan is for 2 tests"),
        ("1..1\nnot ok 1\n  ---\n", "cut off in a YAML block"),
        ("TAP version 13\nok 1\nTAP version 13\nok 1\n1..1\n", "line 3: the report is cut off"),
        (&format!("1..1\nok 1\n{}ok 1\n", " ".repeat(404)), "nested more than 100 deep"),
    ] {
        assert_eq!(Dialect::of(text, "txt"), Some(Tap), "{text}");
        assert!(!assert_refused(Tap, text, cause).cases().is_empty(), "{text}");
    }
    assert_cuts_are_refused(Tap, NODE);
}
