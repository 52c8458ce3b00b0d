//! How long to wait for a server, and how often to ask again: the `[http]` table.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    #[serde(deserialize_with = "span")]
    pub connect_timeout: Duration,
    /// The longest silence before or within an answer.
    #[serde(deserialize_with = "span")]
    pub stall_timeout: Duration,
    /// Tries after the first.
    pub retries: u8,
    /// The wait before the first retry. It doubles with each retry.
    #[serde(deserialize_with = "span")]
    pub first_wait: Duration,
    /// A request fails if its server asks for a longer wait.
    #[serde(deserialize_with = "span")]
    pub max_wait: Duration,
    pub max_download_mib: u32,
}

impl Default for HttpSettings {
    fn default() -> HttpSettings {
        HttpSettings {
            connect_timeout: Duration::from_secs(15),
            stall_timeout: Duration::from_secs(120),
            retries: 4,
            first_wait: Duration::from_secs(1),
            max_wait: Duration::from_secs(300),
            max_download_mib: 4096,
        }
    }
}

fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer).unwrap_or_default();
    let usable = Duration::from_millis(1)..=Duration::from_hours(24);
    let span = humantime::parse_duration(&text).ok().filter(|span| usable.contains(span));
    span.ok_or_else(|| D::Error::custom("expected a time from \"1ms\" to \"24h\", such as \"30s\""))
}
