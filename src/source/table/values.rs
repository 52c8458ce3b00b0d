//! What the text of one cell means.

use anyhow::{Context, Result, bail, ensure};
use once_cell::sync::Lazy;
use regex::Regex;

use super::layout::squeeze;
use crate::model::{Status, Time};
use crate::source::parse_time;

/// A number as a spreadsheet shortens it. A commit such as `1e23456` has neither the point nor the sign.
static ROUNDED: Lazy<Regex> =
    Lazy::new(|| Regex::new(r"^[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}$").expect("a valid pattern"));

static GROUPED: Lazy<Regex> = Lazy::new(|| Regex::new(r"^[0-9]{1,3}([,.'\s][0-9]{3})+$").expect("a valid pattern"));

/// A span as pandas (`0 days 00:00:01.5`), DuckDB and Postgres (`1 day 00:00:01.5`) or ISO 8601 (`PT1.5S`) write it.
static SPAN: Lazy<Regex> = Lazy::new(|| {
    let clock = r"(?:(?<d>\d+) days?,? ?)?(?:(?<h>\d+):(?<m>[0-5]\d):(?<s>[0-5]\d(?:\.\d+)?))?";
    let iso = r"P(?:(?<D>\d+)D)?T(?:(?<H>\d+)H)?(?:(?<M>\d+)M)?(?:(?<S>\d+(?:\.\d+)?)S)?";
    Regex::new(&format!("(?-u)^(?:{clock}|{iso})$")).expect("a valid pattern")
});

pub fn required(text: &str) -> Result<&str> {
    ensure!(!text.is_empty(), "it is empty");
    Ok(text)
}

/// `None` for the ways in which databases and data frames write "no value".
fn present(text: &str) -> Option<&str> {
    let absent = ["", "-", "null", "\\N", "nan", "nat", "na", "n/a", "#n/a", "<na>", "none"];
    (!absent.iter().any(|word| text.eq_ignore_ascii_case(word))).then_some(text)
}

pub fn text(text: &str) -> Result<Option<String>> {
    Ok(present(text).map(str::to_owned))
}

pub fn id(text: &str) -> Result<String> {
    ensure!(
        !ROUNDED.is_match(text),
        "{text:?} is an id that a spreadsheet has rounded; export it again with this column formatted as text"
    );
    required(text).map(str::to_owned)
}

/// Data frames write a whole number as `12.0` when its column has gaps, and warehouses pad it to their scale.
fn without_point(text: &str) -> &str {
    let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
    whole.filter(|whole| whole.parse::<u64>().is_ok()).unwrap_or(text)
}

pub fn run_id(text: &str) -> Result<String> {
    id(without_point(text))
}

pub fn optional_id(text: &str) -> Result<Option<String>> {
    present(text).map(id).transpose()
}

/// Any text, but a spreadsheet's `4,10` is `4.10`.
pub fn release(text: &str) -> Result<Option<String>> {
    let decimal = text.split_once(',').is_some_and(|(a, b)| a.parse::<u32>().is_ok() && b.parse::<u32>().is_ok());
    optional_id(&if decimal { text.replace(',', ".") } else { text.to_owned() })
}

/// A pull request or side branch.
pub fn pr(text: &str) -> Result<Option<String>> {
    if GROUPED.is_match(text) {
        return Ok(Some(text.replace(|c: char| !c.is_ascii_digit(), "")));
    }
    let text = without_point(text);
    if text == "0" || text.eq_ignore_ascii_case("false") { Ok(None) } else { optional_id(text) }
}

pub fn number(text: &str) -> Result<Option<u64>> {
    let parse = |digits: String| digits.parse().ok().with_context(|| format!("{text:?} is not a whole number"));
    pr(text.trim_start_matches('#'))?.map(parse).transpose()
}

pub fn time(text: &str) -> Result<Time> {
    parse_time(required(text)?)
}

pub fn optional_time(text: &str) -> Result<Option<Time>> {
    present(text).map(parse_time).transpose()
}

pub fn status(text: &str) -> Result<Status> {
    if let Some(status) = Status::ALL.into_iter().find(|status| status.name() == text) {
        return Ok(status);
    }
    Ok(match squeeze(required(text)?).as_str() {
        "pass" | "passed" | "passing" | "ok" | "success" | "successful" | "succeeded" | "xpass" | "xpassed" => {
            Status::Pass
        }
        "fail" | "failed" | "failing" | "failure" | "error" | "errored" | "broken" | "notok" | "timeout"
        | "timedout" | "crashed" | "panicked" => Status::Fail,
        "flake" | "flaky" | "flakey" | "flaked" => Status::Flake,
        "skip" | "skipped" | "ignored" | "disabled" | "pending" | "todo" | "notrun" | "notexecuted" | "xfail"
        | "xfailed" => Status::Skip,
        _ => bail!("{text:?} is not a known status; write pass, fail, flake or skip"),
    })
}

/// Seconds. Of a comma and a point, the last is the decimal mark.
pub fn duration(text: &str) -> Result<Option<f64>> {
    let Some(text) = present(text) else { return Ok(None) };
    let seconds = in_any_locale(text.trim_end_matches('s'));
    let span = || {
        let parts = SPAN.captures(text)?;
        let units = [("d", "D", 86_400.0), ("h", "H", 3600.0), ("m", "M", 60.0), ("s", "S", 1.0)].into_iter();
        let stated = units
            .filter_map(|(a, b, unit)| Some(parts.name(a).or(parts.name(b))?.as_str().parse::<f64>().ok()? * unit));
        stated.reduce(|a, b| a + b)
    };
    Ok(measured(seconds.or_else(span).with_context(|| format!("{text:?} is not a number of seconds"))?))
}

fn in_any_locale(text: &str) -> Option<f64> {
    let plain = text.parse().or_else(|_| {
        let digits = text.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "");
        let decimal_comma = digits.rfind(',') > digits.rfind('.') && digits.matches(',').count() == 1;
        if decimal_comma { digits.replace('.', "").replace(',', ".") } else { digits.replace(',', "") }.parse()
    });
    plain.ok()
}

pub fn metric(text: &str) -> Result<Option<f64>> {
    let Some(text) = present(text) else { return Ok(None) };
    let digits = text.trim_start_matches('-');
    ensure!(
        digits.matches(',').count() != 1
            || digits.starts_with('0')
            || digits.contains('.')
            || !GROUPED.is_match(digits),
        "the comma in {text:?} could mark thousands or decimals; write the number without it, or with a point"
    );
    finite(in_any_locale(text).with_context(|| format!("{text:?} is not a number"))?)
}

/// `None` for NaN, which stands for no value.
fn finite(value: f64) -> Result<Option<f64>> {
    ensure!(!(value as f32).is_infinite(), "{value:e} is too large for a metric; leave the cell empty");
    Ok((!value.is_nan()).then_some(value))
}

/// Tools write a negative number, or NaN, when they did not time a test.
pub fn measured(seconds: f64) -> Option<f64> {
    (seconds.is_finite() && seconds >= 0.0).then_some(seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_in_any_locale() {
        for text in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "1234.5 s", "1.2345E+03"] {
            assert_eq!(duration(text).unwrap(), Some(1234.5), "{text}");
        }
        for text in ["0 days 00:20:34.500000", "00:20:34.5", "0:20:34.5", "PT20M34.5S", "P0DT0H20M34.5S"] {
            assert_eq!(duration(text).unwrap(), Some(1234.5), "{text}");
        }
        assert_eq!(duration("1 day 00:00:01").unwrap(), Some(86_401.0));
        assert_eq!(duration("2 days").unwrap(), Some(172_800.0));
        for text in ["", "NULL", "NaN", "-1"] {
            assert_eq!(duration(text).unwrap(), None, "{text}");
        }
        assert!(["12ms", "20:34", "PT"].iter().all(|text| duration(text).is_err()));
    }

    #[test]
    fn a_rounded_id_is_told_from_a_commit() {
        for text in ["1.45E+18", "1,45012E+18", "1E+18", "1.45e18"] {
            assert!(id(text).is_err(), "{text}");
        }
        for text in ["1e23456", "007", "4.10", "1450121718411563008"] {
            assert_eq!(id(text).unwrap(), text);
        }
    }

    #[test]
    fn a_spreadsheets_number_format_is_undone() {
        assert_eq!(release("4,10").unwrap().as_deref(), Some("4.10"));
        assert!(release("4.10E+00").is_err());
        for text in ["1,200", "1.200", "1\u{a0}200", "#1200", "1200.0", "1200.000000000"] {
            assert_eq!(number(text).unwrap(), Some(1200), "{text}");
        }
    }

    #[test]
    fn only_a_real_value_marks_a_presubmit() {
        assert_eq!(pr("12.0").unwrap().as_deref(), Some("12"));
        for text in ["", "0", "False", "NULL", "nan"] {
            assert_eq!(pr(text).unwrap(), None, "{text}");
        }
    }
}
