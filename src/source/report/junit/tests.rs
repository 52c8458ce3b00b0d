use std::io::{BufReader, Read, repeat};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quick_xml::escape::escape;

use super::case::seconds;
use super::*;
use crate::model::{Status, Time};
use crate::source::report::{Dialect, Gathered, Test};
use crate::source::testing::entry;
use crate::source::{Format, sniff};

fn report(xml: impl AsRef<[u8]>) -> Result<Report> {
    let mut report = Report::default();
    read(&entry("report.xml", xml), &mut report).map(|()| report)
}

fn gathered(xml: impl AsRef<[u8]>) -> Gathered {
    let mut all = Gathered::default();
    all.add("report.xml", report(xml).unwrap()).unwrap();
    all
}

fn tests(xml: impl AsRef<[u8]>) -> Vec<Test> {
    gathered(xml).tests(false)
}

fn suite(cases: &str) -> String {
    format!("<testsuite name='s'>{cases}</testsuite>")
}

#[track_caller]
fn lines(xml: impl AsRef<[u8]>) -> Vec<String> {
    tests(xml).iter().map(|test| format!("{} {}", test.name, test.status.name())).collect()
}

#[track_caller]
fn only(case: &str) -> Test {
    let mut tests = tests(suite(case));
    assert_eq!(tests.len(), 1);
    tests.remove(0)
}

#[track_caller]
fn assert_refused(read: Result<Report>, cause: &str) {
    let error = format!("{:#}", read.unwrap_err());
    assert!(error.contains(cause), "{cause:?} is not in {error:?}");
}

#[test]
fn children_and_attributes_tell_the_status() {
    for (attribute, children, status) in [
        ("", "<system-out><![CDATA[<failure/>]]></system-out><!-- <error/> -->", Status::Pass),
        ("", "<error/>", Status::Fail),
        ("", "<skipped/><failure/>", Status::Fail),
        ("", "<failure/><flakyFailure/>", Status::Fail),
        ("", "<failure/><rerunFailure/>", Status::Fail),
        ("", "<flakyError/>", Status::Flake),
        ("", "<skipped/>", Status::Skip),
        ("", "<skipped type='todo'/><failure/>", Status::Skip),
        ("", "<skipped message='TEST_CASE tagged with !mayfail'/><failure/>", Status::Skip),
        ("", "<skipped type='pytest.xfail'/><error/>", Status::Fail),
        ("flaky='true'", "<failure/>", Status::Flake),
        ("classname='t' status='notrun'", "<skipped message='Unable to find executable'/>", Status::Fail),
        ("classname='t' status='notrun'", "<skipped message='Failed to change working directory'/>", Status::Fail),
        ("classname='t' status='notrun'", "<skipped message='SKIP_RETURN_CODE=77'/>", Status::Skip),
        ("classname='Cart' status='notrun'", "<skipped message='Needs a GPU'/>", Status::Skip),
        ("status='FAILED'", "", Status::Fail),
        ("status='disabled'", "", Status::Skip),
        ("status='notrun'", "", Status::Skip),
        ("status='run' result='suppressed'", "", Status::Skip),
    ] {
        assert_eq!(only(&format!("<testcase name='t' {attribute}>{children}</testcase>")).status, status, "{children}");
    }
}

#[test]
fn suites_and_classes_tell_tests_apart() {
    let xml = "<testsuites name='all'><testsuites><testsuite name='a'>
        <testcase name='t'/><testcase classname='C' name='t'><failure/></testcase><testcase classname='u' name='u'/>
        <testsuite name='b'><testcase classname='b' name='t'/></testsuite><testcase classname='a' name='v'/>
        </testsuite></testsuites><testsuite><testcase name='t'/></testsuite></testsuites>";
    assert_eq!(lines(xml), ["a.t pass", "a.C.t fail", "a.u pass", "a.b.t pass", "a.v pass", "t pass"]);
}

#[test]
fn a_nameless_case_is_left_out_unless_its_class_failed() {
    let xml = suite("<testcase name=''/><testcase name='' classname='C'><error/></testcase><error/>");
    assert_eq!(lines(&xml), ["s.C fail", "s fail"]);
    let warnings = ["left out 1 case without a name"];
    assert_eq!(report(xml).unwrap().warnings, warnings);
}

/// The fixture is the output of pytest 9.2.0 with pytest-rerunfailures 16.7 and `--reruns 2`.
#[test]
fn a_test_that_failed_every_pytest_retry_fails() {
    let xml = include_str!("../../../../tests/fixtures/pytest-rerunfailures.xml");
    let expected = [
        "passes pass",
        "always_fails fail",
        "passes_on_retry flake",
        "fails_and_leaks fail",
        "passes_and_leaks fail",
        "skipped skip",
        "expected_failure skip",
    ];
    assert_eq!(lines(xml), expected.map(|line| format!("pytest.test_retries.test_{line}")));
    let renamed = xml.replace(" name=\"pytest tests\"", "").replace("name=\"pytest\"", "name=\"unit\"");
    assert_eq!(lines(renamed), expected.map(|line| format!("unit.test_retries.test_{line}")));
}

#[test]
fn a_message_says_each_thing_once() {
    for (children, message) in [
        ("<failure message='boom'>at a &lt; b</failure>", "boom\nat a < b"),
        ("<failure>boom\rat a</failure>", "boom\nat a"),
        ("<failure message='boom'>Error: boom\r\nat a</failure>", "Error: boom\nat a"),
        ("<failure message='Failed'><![CDATA[x &amp; y]]></failure>", "x &amp; y"),
        ("<failure>one</failure><error type='Two'/>", "one\n\nTwo"),
        ("<flakyFailure><stackTrace>at a</stackTrace><system-out>noise</system-out></flakyFailure>", "at a"),
        ("<failure>\x1b[31m &#0; &#x1b; &nbsp; a & b</failure>", "\x1b[31m \u{fffd} \x1b &nbsp; a & b"),
    ] {
        assert_eq!(only(&format!("<testcase name='t'>{children}</testcase>")).message.unwrap(), message);
    }
    let long = format!("<testcase name='t'><failure>first {} last</failure></testcase>", "é&lt;".repeat(50_000));
    let message = only(&long).message.unwrap();
    assert!(message.starts_with("first") && message.ends_with("last") && message.len() < 25 << 10);
}

#[test]
fn times_are_read_or_dropped() {
    let read = ["3,226.156", "0,160", "1.234,5", "500us", "250ms", "1.5e-3", "2s"].map(seconds);
    assert_eq!(read, [3226.156, 0.16, 1234.5, 0.0005, 0.25, 0.0015, 2.0].map(Some));
    assert_eq!(["", "NaN", "-1", "1e999", "soon", "1,2,3"].map(seconds), [None; 6]);
    let stamps = ["2024-01-01T00:30:00", "1970-01-01T00:00:00", "2024-01-01T02:00:00+02:00", "never"];
    let xml = stamps.map(|time| format!("<testsuite timestamp='{time}'><testcase name='t'/></testsuite>")).concat();
    assert_eq!(gathered(xml).start(Time::now()).unwrap().rfc3339(), "2024-01-01T00:00:00Z");
}

#[test]
fn any_encoding_gives_the_same_tests() {
    let xml = format!("\u{feff}<?xml version='1.0' encoding='UTF-8'?>{}", suite("<testcase name='café'/>"));
    let utf16: Vec<u8> = xml.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [xml.as_bytes(), &utf16, b"<testsuite name='s'><testcase name='caf\xe9'/></testsuite>"] {
        assert_eq!(sniff(&entry("report", saved)).unwrap(), Some(Format::Report(Dialect::Junit)));
        assert_eq!(lines(saved), ["s.café pass"]);
    }
}

/// A report that declares one encoding and is saved in another, or the same.
fn declaring(label: &str, saved_as: &'static encoding_rs::Encoding, name: &str) -> Vec<u8> {
    let xml = format!("<?xml version='1.0' encoding='{label}'?>{}", suite(&format!("<testcase name='{name}'/>")));
    saved_as.encode(&xml).0.into_owned()
}

#[test]
fn a_declared_encoding_is_followed_unless_it_cannot_be_true() {
    use encoding_rs::{IBM866, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
    for (label, saved_as, name) in [
        ("ISO-8859-1", WINDOWS_1252, "„Gruß“"),
        ("windows-1251", WINDOWS_1251, "вход"),
        ("Shift_JIS", SHIFT_JIS, "ログイン"),
        ("utf-16", UTF_8, "café"),
        ("UTF-8", WINDOWS_1252, "café"),
        ("made-up", UTF_8, "café"),
    ] {
        assert_eq!(lines(declaring(label, saved_as, name)), [format!("s.{name} pass")], "{label}");
    }
    assert_refused(report(declaring("made-up", IBM866, "вх")), "it declares the unknown encoding \"made-up\"");
}

#[test]
fn stray_bytes_in_output_leave_the_names_alone() {
    let xml: [&[u8]; 3] = [
        b"<testsuite name='s'><system-out>\xff\xfe\x80 \xe9</system-out>",
        "<testcase name='café'>".as_bytes(),
        b"<failure>got \xc3</failure></testcase></testsuite>",
    ];
    let test = tests(xml.concat()).remove(0);
    assert_eq!((test.name.as_str(), test.message.as_deref()), ("s.café", Some("got \u{fffd}")));
}

#[test]
fn declared_entities_are_not_resolved() {
    let declared = "<!DOCTYPE testsuite [<!ENTITY a SYSTEM 'Cargo.toml'><!ENTITY b 'text'>]>";
    let xml = format!("{declared}{}", suite("<testcase name='&b;'><failure>&a;</failure></testcase>"));
    let test = &tests(xml)[0];
    assert_eq!((test.name.as_str(), test.message.as_deref()), ("s.&b;", Some("&a;")));
}

#[test]
fn a_report_without_results_is_refused() {
    assert_refused(report(" \n"), "the report is empty");
    assert_refused(report("<testsuites tests='3'/>"), "no test case");
    assert_refused(report("<testsuite>\n<testcase name='t'/>\n"), "line 3: the report is cut off");
    assert_refused(report("<testsuite>\n<testcase name='t'></testsuite> "), "line 2: the XML is damaged");
}

#[test]
fn repeated_cases_are_tries_only_in_go_and_in_openshift() {
    let cases = "<testcase name='t'><failure/></testcase><testcase name='t'/>";
    let is_retry = |xml: String| tests(xml).remove(0).detail.cases.is_none();
    assert!(is_retry(suite(&format!("<properties><property name='go.version' value='go1'/></properties>{cases}"))));
    assert!(is_retry(format!("<testsuite name='openshift-tests-upgrade'>{cases}</testsuite>")));
    assert!(!is_retry(suite(cases)));
}

#[test]
fn totals_fail_a_run_only_if_no_case_explains_them() {
    let failure =
        |cases: &str| report(format!("<testsuites failures='2'>{}</testsuites>", suite(cases))).unwrap().failure;
    assert_eq!(failure("<testcase name='t'/>").unwrap(), "A report counts 2 failures, and none of its cases failed.");
    for explained in ["<failure/>", "<flakyFailure/>", "<skipped type='todo'/><failure/>"] {
        assert_eq!(failure(&format!("<testcase name='t'>{explained}</testcase>")), None);
    }
    assert_eq!(report("<testsuites tests='0' failures='0'/>").unwrap(), Report::default());
}

#[test]
fn limits_stop_the_reading() {
    let endless = |start: &'static str| {
        parse::parse(Events::new(BufReader::new(start.as_bytes().chain(repeat(b'x')))), &mut Report::default())
            .map(|()| Report::default())
    };
    assert_refused(endless("<testsuite><system-out>"), "longer than 128 MiB");
    assert_refused(report("<testsuite>".repeat(101)), "nested more than 100 deep");
    assert_refused(report(suite(&format!("<testcase name='{}'/>", "x".repeat(65 << 10)))), "longer than 64 KiB");
    let cases: String = (0..4200).map(|case| format!("<testcase name='{case}'/>")).collect();
    assert_refused(
        report(format!("<testsuite name='{}'>{cases}</testsuite>", "x".repeat(64 << 10))),
        "256 MiB at most",
    );
}

const CHILDREN: [(&str, Status); 4] = [
    ("", Status::Pass),
    ("<failure>x</failure>", Status::Fail),
    ("<flakyFailure/>", Status::Flake),
    ("<skipped/>", Status::Skip),
];

/// A report with repeated names, and the tests that it holds.
fn reports() -> impl Strategy<Value = (String, Vec<(String, Status)>)> {
    prop::collection::vec(("[a<&\"é]{1,2}", 0..CHILDREN.len()), 1..12).prop_map(|cases| {
        let (mut xml, mut tests) = (String::new(), Vec::<(String, Status)>::new());
        for (name, kind) in cases {
            let (identity, (child, status)) = (format!("s.{name}"), CHILDREN[kind]);
            xml += &format!("<testcase name=\"{}\">{child}</testcase>\n", escape(&name));
            match tests.iter_mut().find(|(known, _)| *known == identity) {
                Some((_, known)) => *known = known.fold(status),
                None => tests.push((identity, status)),
            }
        }
        (suite(&xml), tests)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read((xml, expected) in reports()) {
        let read: Vec<_> = tests(xml).into_iter().map(|test| (test.name, test.status)).collect();
        prop_assert_eq!(read, expected);
    }

    #[test]
    fn a_report_cut_anywhere_is_refused((xml, _) in reports(), cut: prop::sample::Index) {
        let cut = entry("report.xml", &xml.as_bytes()[..cut.index(xml.len())]);
        prop_assert_eq!(sniff(&cut).unwrap(), Some(Format::Report(Dialect::Junit)));
        prop_assert!(read(&cut, &mut Report::default()).is_err());
    }

    #[test]
    fn a_damaged_byte_adds_no_case((xml, _) in reports(), at: prop::sample::Index, byte: u8) {
        let mut damaged = xml.clone().into_bytes();
        *at.get_mut(&mut damaged) = byte;
        prop_assert!(report(damaged).map_or(0, |report| report.cases().len()) <= xml.matches("<testcase").count());
    }
}
