//! Reads and checks the values of flags that several commands have.

use crate::model::Time;
use crate::source::parse_time;

pub fn time(text: &str) -> Result<Time, String> {
    parse_time(text).map_err(|error| format!("{error:#}"))
}

/// `DIM=VALUE`.
pub fn variant(text: &str) -> Result<(String, String), String> {
    match text.split_once('=').map(|(dimension, value)| (dimension.trim(), value.trim())) {
        Some((dimension, value)) if !dimension.is_empty() && !value.is_empty() => Ok((dimension.into(), value.into())),
        _ => Err("expected DIM=VALUE, such as platform=gcp".into()),
    }
}

/// Trims the text, and refuses it if nothing is left.
pub fn text(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}
