//! Reads and checks the values of flags that several commands have.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::model::{History, Scope, Time, words};
use crate::source::parse_time;

/// Fails, saying what there is, unless `typed` is one of `known`.
pub fn check_known(noun: &str, typed: &str, known: &BTreeSet<&str>) -> Result<()> {
    if known.contains(typed) {
        return Ok(());
    }
    let there = if known.is_empty() { "none".to_owned() } else { words::list(known, "and") };
    bail!("there is no {noun} {typed:?} (the lake has {there}){}", words::did_you_mean(typed, known.iter().copied()))
}

/// What `--by` can split these histories by.
pub fn dimensions(histories: &[History]) -> BTreeSet<&str> {
    let jobs = histories.iter().flat_map(|history| &history.jobs);
    jobs.flat_map(|job| job.variants.keys()).map(String::as_str).chain([Scope::JOB]).collect()
}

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

/// Trimmed, and not empty.
pub fn text(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}
