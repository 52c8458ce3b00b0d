//! The flags that choose which runs a command sees.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::context::age_note;
use crate::analysis::{Analysis, Listing};
use crate::history::View;
use crate::model::{History, Time, words};
use crate::source::parse_time;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub as_of: Option<Time>,
    /// Only this release
    #[arg(long, value_name = "RELEASE")]
    pub release: Option<String>,
    /// Only jobs with this variant, such as platform=gcp; may be repeated
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant)]
    pub variants: Vec<(String, String)>,
}

impl Selection {
    /// Every test of the chosen runs, without durations.
    pub fn view(&self) -> View {
        let Selection { as_of, release, variants } = self.clone();
        View { as_of, release, variants, ..View::default() }
    }

    /// The chosen incidents, with a warning where the data is old or there is none.
    pub fn listing(&self, analysis: &Analysis, all_time: bool) -> Listing {
        let mut listing = Listing::new(analysis, self.release.as_deref(), &self.variants, all_time);
        let chosen =
            |history: &&History| self.as_of.is_none() && (self.release.is_none() || history.release == self.release);
        listing.warnings.extend(analysis.histories.iter().filter(chosen).filter_map(age_note));
        if listing.releases.is_empty() {
            listing.as_of = self.as_of;
            listing.warnings.push("No run has finished by then, which is too little history to judge.".into());
        }
        listing
    }
}

/// Fails, saying what there is, unless `typed` is one of `known`.
pub fn check_known(noun: &str, typed: &str, known: &BTreeSet<&str>) -> Result<()> {
    if known.contains(typed) {
        return Ok(());
    }
    let there = if known.is_empty() { "none".to_owned() } else { words::list(known, "and") };
    bail!("there is no {noun} {typed:?} (the lake has {there}){}", words::did_you_mean(typed, known.iter().copied()))
}

/// Parses a flag's time.
pub fn time(text: &str) -> Result<Time, String> {
    parse_time(text).map_err(|error| format!("{error:#}"))
}

/// Parses a flag's `DIM=VALUE`.
pub fn variant(text: &str) -> Result<(String, String), String> {
    match text.split_once('=').map(|(dimension, value)| (dimension.trim(), value.trim())) {
        Some((dimension, value)) if !dimension.is_empty() && !value.is_empty() => Ok((dimension.into(), value.into())),
        _ => Err("expected DIM=VALUE, such as platform=gcp".into()),
    }
}
