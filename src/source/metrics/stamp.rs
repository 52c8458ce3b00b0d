//! The time on a line of a log.

use std::sync::LazyLock;

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use regex::Regex;

/// ISO 8601 or Go's slashes, the journal's `Apr 04 14:36:57`, and klog's `I0404 14:36:57`.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) \b (?: (?<year>\d{4}) [-/] (?<month>\d\d) [-/] (?<day>\d\d) [T\x20]
                      | (?<name>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \x20+ (?<its_day>\d\d?) \x20
                      | [IWEF] (?<k_month>\d\d) (?<k_day>\d\d) \x20 )
        (?<clock> \d\d:\d\d:\d\d (?:[.,]\d+)? ) (?: \x20? (?<sign>[-+]) (?<hours>[01]\d) :? (?<minutes>[0-5]\d) \b )?",
    )
    .expect("a valid pattern")
});
/// The year of a stamp that states none. It has a 29 February.
const ANY_YEAR: i32 = 2000;

#[derive(Clone, Copy)]
pub struct Stamp {
    /// In UTC, if the line has a zone.
    time: NaiveDateTime,
    has_year: bool,
}

impl Stamp {
    /// The first on the line.
    pub fn on(line: &str) -> Option<Stamp> {
        let parts = STAMP.captures(line)?;
        let number = |names: &[&str]| names.iter().find_map(|name| parts.name(name)?.as_str().parse::<u32>().ok());
        let named = || Some(parts.name("name")?.as_str().parse::<Month>().ok()?.number_from_month());
        let (year, month) = (number(&["year"]), number(&["month", "k_month"]).or_else(named)?);
        let date = NaiveDate::from_ymd_opt(
            year.map_or(ANY_YEAR, |it| it as i32),
            month,
            number(&["day", "its_day", "k_day"])?,
        )?;
        let clock = NaiveTime::parse_from_str(&parts["clock"].replace(',', "."), "%H:%M:%S%.f").ok()?;
        let offset =
            TimeDelta::minutes(number(&["hours"]).zip(number(&["minutes"])).map_or(0, |it| it.0 * 60 + it.1).into());
        let is_west = parts.name("sign").is_some_and(|sign| sign.as_str() == "-");
        Some(Stamp { time: date.and_time(clock) + if is_west { offset } else { -offset }, has_year: year.is_some() })
    }

    /// The seconds up to `later`. Without years, they are the nearest that fit, and February is short unless a stamp says not.
    pub fn until(self, later: Stamp) -> f64 {
        let mut span = later.time - self.time;
        if !(self.has_year && later.has_year) {
            let in_year = |year| Some((self.time.with_year(year)?, later.time.with_year(year)?));
            let (from, to) = in_year(ANY_YEAR + 1).or_else(|| in_year(ANY_YEAR)).unwrap_or((self.time, later.time));
            span = to - from + if to - from < TimeDelta::days(-182) { TimeDelta::days(365) } else { TimeDelta::zero() };
        }
        span.as_seconds_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_between_stamps_of_each_kind() {
        for (from, to, seconds) in [
            ("I0404 14:36:57.250000    1 sync.go:9] a", "W0404 14:41:57.750000    1 sync.go:12] b", 300.5),
            ("Apr  4 23:59:50 node a: I0101 00:00:00.0 x", "Apr 05 00:00:10.000000 node b", 20.0),
            ("time=\"2023-04-04T16:00:00+02:00\" a", "{\"ts\":\"2023-04-04T14:00:01.5Z\"}", 1.5),
            ("[2023-04-04 14:00:00,100] a", "2023/04/04 14:00:02 b", 1.9),
            ("Dec 31 23:59:59 a", "Jan 01 00:00:01 b", 2.0),
            ("E0228 23:59:59.0 a", "E0301 00:00:01.0 b", 2.0),
            ("E0229 23:59:59.0 a", "2024-03-01T00:00:01Z b", 2.0),
        ] {
            let span = Stamp::on(from).unwrap().until(Stamp::on(to).unwrap());
            assert!((span - seconds).abs() < 1e-6, "{from} to {to}: {span}");
        }
        assert!(["14:36:57 a", "I1341 14:36:57 a", "2023-04-04 25:00:00"].iter().all(|it| Stamp::on(it).is_none()));
    }
}
