//! Times as people, spreadsheets and programs write them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{Month, NaiveDate, NaiveTime};
use once_cell::sync::Lazy;
use regex::{Captures, Regex};

use crate::model::{HOUR, Time};

const ADVICE: &str = "write it like 2023-04-04T14:35:33Z";

/// Seconds from 1973 to 2200. Within these, a number's size tells its unit.
const EPOCH_SECONDS: std::ops::Range<i64> = 100_000_000..7_258_118_400;

static EPOCH: Lazy<Regex> = Lazy::new(|| Regex::new(r"^([0-9]{9,19})(?:[.,]([0-9]+))?$").expect("a valid pattern"));

static CALENDAR: Lazy<Regex> = Lazy::new(|| {
    Regex::new(
        r"(?xi-u)^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
        (?: (?<a>\d{1,4}|[a-z]{3,9}) (?<separator>[-/.\s])\s* (?<b>\d{1,2}|[a-z]{3,9}) [-/.,\s]\s* (?<c>\d{1,4})
          | (?<year>\d{4})(?<month>\d\d)(?<day>\d\d) )
        (?: (?:T|,?\s+) (?<hour>\d{1,2}) :? (?<minute>\d\d) (?: :? (?<second>\d\d) (?:[.,](?<fraction>\d+))? )?
            \s* (?<half>am|pm)? \s* (?:z|utc|gmt)?
            (?: (?<sign>[-+]) (?<zone_hours>[01]?\d) (?: :? (?<zone_minutes>[0-5]\d) )? (?:\s+[a-z]{3,5})? )? )? $",
    )
    .expect("a valid pattern")
});

/// Reads a date, a date with a time, or a count of seconds, milliseconds, microseconds or nanoseconds since 1970.
/// A time without a zone is UTC. A date that could be read in two ways is an error.
pub fn parse_time(text: &str) -> Result<Time> {
    let text = text.trim();
    let time = if let Some(parts) = EPOCH.captures(text) {
        let (whole, fraction) = (parts[1].parse().ok(), parts.get(2).map_or("", |digits| digits.as_str()));
        whole.and_then(|whole| from_epoch(whole, fraction)).context("is no time since 1970 in any unit")
    } else {
        CALENDAR.captures(text).context("is not a date or time").and_then(|parts| from_calendar(&parts))
    };
    time.map_err(|cause| anyhow!("{text:?} {cause}; {ADVICE}"))
}

/// A count since 1970, in the unit that its size implies.
pub(super) fn from_epoch(whole: i64, fraction: &str) -> Option<Time> {
    let per_second = [1, 1_000, 1_000_000, 1_000_000_000].into_iter().find(|n| EPOCH_SECONDS.contains(&(whole / n)))?;
    Some(Time(if per_second == 1 { whole * 1000 + millis(fraction) } else { whole / (per_second / 1000) }))
}

fn millis(fraction: &str) -> i64 {
    fraction.bytes().chain([b'0'; 3]).take(3).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

fn from_calendar(parts: &Captures) -> Result<Time> {
    let text = |name| parts.name(name).map_or("", |part| part.as_str());
    let number = |name| text(name).parse::<u32>().unwrap_or(0);
    let [year, month, day] = match text("year") {
        "" => year_month_day([text("a"), text("b"), text("c")], text("separator"))?,
        _ => ["year", "month", "day"].map(number),
    };
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).context("is not a day of the calendar")?;
    let hour = match (text("half").to_ascii_lowercase().as_str(), number("hour")) {
        ("am", hour @ 1..=12) => hour % 12,
        ("pm", hour @ 1..=12) => hour % 12 + 12,
        ("", hour) => hour,
        _ => bail!("is not a time of day"),
    };
    let clock = NaiveTime::from_hms_opt(hour, number("minute"), number("second")).context("is not a time of day")?;
    let offset = i64::from(number("zone_hours")) * HOUR + i64::from(number("zone_minutes")) * 60_000;
    let local = Time::from(date.and_time(clock).and_utc()) + millis(text("fraction"));
    Ok(if text("sign") == "-" { local + offset } else { local - offset })
}

fn year_month_day(parts: [&str; 3], separator: &str) -> Result<[u32; 3]> {
    let named = parts.map(|part| part.parse::<Month>().ok().map(|month| month.number_from_month()));
    let [a, b, c] = [0, 1, 2].map(|index| named[index].unwrap_or_else(|| parts[index].parse().unwrap_or(0)));
    if a >= 1000 {
        return Ok([a, b, c]);
    }
    ensure!(c >= 1000, "is ambiguous: it has no four-digit year");
    match named {
        [Some(_), ..] => Ok([c, a, b]),
        [_, Some(_), _] => Ok([c, b, a]),
        // Dates with dots put the day first wherever they are in use.
        _ if separator == "." || a > 12 || a == b => Ok([c, b, a]),
        _ if b > 12 => Ok([c, a, b]),
        _ => bail!("is ambiguous: either the day or the month could come first"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        parse_time(text).map_or_else(|error| error.to_string(), Time::rfc3339)
    }

    #[test]
    fn one_moment_in_many_spellings() {
        for text in [
            "2023-04-14T14:35:33Z",
            " 2023-04-14 14:35:33 ",
            "2023-04-14t14:35:33.000000z",
            "2023-04-14T16:35:33+02:00",
            "2023-04-14 09:05:33-0530",
            "2023-04-14 14:35:33+00",
            "2023-04-14 14:35:33 UTC",
            "2023-04-14 16:35:33 +0200 CEST",
            "2023/4/14 14:35:33",
            "20230414T143533Z",
            "14.04.2023 14:35:33",
            "14/04/2023 14:35:33",
            "4/14/2023 2:35:33 PM",
            "Apr 14, 2023, 2:35:33 pm",
            "14-Apr-2023 14:35:33",
            "Fri, 14 Apr 2023 14:35:33 GMT",
            "1681482933",
            "1681482933.0",
            "1681482933000",
            "1681482933000000",
            "1681482933000000000",
        ] {
            assert_eq!(read(text), "2023-04-14T14:35:33Z", "{text}");
        }
    }

    #[test]
    fn dates_midnight_and_fractions() {
        assert_eq!(read("2023-04-05"), "2023-04-05T00:00:00Z");
        assert_eq!(read("20230405"), "2023-04-05T00:00:00Z");
        assert_eq!(read("2023-04-05 12:10 AM"), "2023-04-05T00:10:00Z");
        assert_eq!(read("2023-04-05T01:02:03,45Z"), "2023-04-05T01:02:03.450Z");
        assert_eq!(read("1681482933.25"), "2023-04-14T14:35:33.250Z");
    }

    #[test]
    fn doubtful_times_are_errors() {
        for (text, cause) in [
            ("04/05/2023 10:00", "ambiguous"),
            ("23-04-05", "ambiguous"),
            ("2023-02-30", "not a day"),
            ("2023-04-05 25:00", "not a time of day"),
            ("2023-04-05 10:00 CST", "not a date or time"),
            ("45020.6", "not a date or time"),
            ("1.68E+09", "not a date or time"),
            ("20230414143533", "any unit"),
            ("", "not a date or time"),
        ] {
            assert!(read(text).contains(cause), "{text}: {}", read(text));
        }
    }
}
