//! Which changes could have caused an incident.

mod elsewhere;
mod index;
mod low_risk;
mod packages;
pub mod range;
mod rank;
mod revert;
pub mod streak;
mod terms;
mod text;
mod timing;
pub mod trials;
mod window;

use self::index::ChangeIndex;
use self::text::Vocabulary;
pub use self::timing::runs_to_judge;
use self::trials::{Outcomes, Trial};
use self::window::Window;
use crate::model::{Catalog, Finding, Message, Observation, PayloadOdds, Suspect, SuspectSettings};

/// A catalog's changes, indexed once so that they can be ranked for any number of findings.
pub struct Ranker<'a> {
    catalog: &'a Catalog,
    settings: &'a SuspectSettings,
    pub trials: Vec<Trial<'a>>,
    index: ChangeIndex<'a>,
    vocabulary: Vocabulary,
}

/// What changed in one finding's onset window.
#[derive(Default)]
pub struct Suspects {
    pub payloads: Vec<PayloadOdds>,
    pub ranked: Vec<Suspect>,
    /// What is missing from the two lists, a sentence each.
    pub notes: Vec<String>,
}

/// What bisecting makes of a finding's payloads. The default is that it says nothing.
#[derive(Clone, Copy, Default)]
pub struct Weights<'a> {
    /// Each payload's chance by the runs alone, if the cause is in any.
    pub by_history: &'a [PayloadOdds],
    /// See [`crate::model::Bisection::candidates`].
    pub candidates: &'a [PayloadOdds],
    /// Tries went into the `candidates`.
    pub is_tried: bool,
    /// From [`trials::runs`].
    pub trial_runs: &'a [Observation],
}

impl<'a> Ranker<'a> {
    pub fn new(catalog: &'a Catalog, settings: &'a SuspectSettings) -> Ranker<'a> {
        let trials = trials::all(catalog);
        let index = ChangeIndex::new(catalog, &trials);
        Ranker { catalog, settings, trials, vocabulary: Vocabulary::new(index.changes()), index }
    }

    /// `None` if the finding has no onset window.
    pub fn suspects(&self, finding: &Finding, messages: &[Message], weights: Weights) -> Option<Suspects> {
        let max_lag = self.settings.max_lag();
        if let Some(onset) =
            finding.by_clock.filter(|_| !weights.is_tried || weights.candidates.iter().all(|it| it.probability < 0.5))
        {
            let ranked = elsewhere::suspects(finding, onset, self.catalog, max_lag);
            return Some(Suspects { ranked, ..Suspects::default() });
        }
        let window = Window::of(finding, self.catalog, max_lag)?.weighed(weights);
        let trials = Outcomes::new(finding, &self.trials, weights.trial_runs);
        let ranked = rank::suspects(finding, messages, &window, &trials, &self.index, &self.vocabulary, self.settings);
        Some(Suspects { payloads: window.odds(), notes: window.notes(&ranked), ranked })
    }
}
