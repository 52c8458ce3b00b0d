//! The flags that choose which runs a command sees.

use super::flags::{time, variant};
use crate::analysis::{Analysis, Listing};
use crate::history::View;
use crate::model::{History, Time, words};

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
        let chosen = |history: &&History| self.release.is_none() || history.release == self.release;
        listing.warnings.extend(self.age_notes(analysis.histories.iter().filter(chosen)));
        if listing.releases.is_empty() {
            listing.as_of = self.as_of;
            listing.warnings.push("No run has finished by then, which is too little history to judge.".into());
        }
        listing
    }

    /// Says which of these histories are old, unless a past moment was asked for.
    pub fn age_notes<'a>(&self, histories: impl IntoIterator<Item = &'a History>) -> Vec<String> {
        histories.into_iter().filter(|_| self.as_of.is_none()).filter_map(age_note).collect()
    }
}

/// A sentence for a history whose newest run is old.
fn age_note(history: &History) -> Option<String> {
    let age = Time::now() - history.as_of;
    let of = history.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    (age > History::OLD && !history.presubmits)
        .then(|| format!("The newest run{of} is {} old ({} UTC).", words::span(age), history.as_of))
}
