//! Moments, as UTC milliseconds.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An hour in milliseconds.
pub const HOUR: i64 = 3_600_000;
/// A day in milliseconds.
pub const DAY: i64 = 24 * HOUR;

/// Milliseconds since 1970 in UTC. RFC 3339 in JSON; `Display` gives the short form that people read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// The present moment, by the clock.
    pub fn now() -> Time {
        Utc::now().into()
    }

    /// Whether `--as-of` leaves this moment in view.
    pub fn in_view(self, as_of: Option<Time>) -> bool {
        as_of.is_none_or(|as_of| self <= as_of)
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    pub fn rfc3339(self) -> String {
        self.utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }

    /// The UTC date, as `2023-04-04`.
    pub fn date(self) -> String {
        self.utc().format("%Y-%m-%d").to_string()
    }

    /// The creation time at the end of a release-controller tag such as `4.14.0-0.ci-2023-04-04-143533`.
    pub fn in_tag(tag: &str) -> Option<Time> {
        let stamp = tag.get(tag.len().checked_sub("-2023-04-04-143533".len())?..)?;
        NaiveDateTime::parse_from_str(stamp, "-%Y-%m-%d-%H%M%S").ok().map(|time| time.and_utc().into())
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Time {
        Time(time.timestamp_millis())
    }
}

impl Add<i64> for Time {
    type Output = Time;
    fn add(self, millis: i64) -> Time {
        Time(self.0.saturating_add(millis))
    }
}

impl Sub<i64> for Time {
    type Output = Time;
    fn sub(self, millis: i64) -> Time {
        Time(self.0.saturating_sub(millis))
    }
}

impl Sub for Time {
    type Output = i64;
    fn sub(self, earlier: Time) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.utc().format("%Y-%m-%d %H:%M").fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&self.rfc3339())
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        if deserializer.is_human_readable() {
            DateTime::<Utc>::deserialize(deserializer).map(Time::from)
        } else {
            i64::deserialize(deserializer).map(Time)
        }
    }
}

impl schemars::JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        DateTime::<Utc>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_carries_its_creation_time() {
        let time = Time::in_tag("4.14.0-0.ci-2023-04-04-143533").unwrap();
        assert_eq!(time.rfc3339(), "2023-04-04T14:35:33Z");
        assert_eq!(time.to_string(), "2023-04-04 14:35");
        assert_eq!(Time::in_tag("4.12.1"), None);
        assert_eq!(Time::in_tag("éééééééééééééééééé1"), None);
    }
}
