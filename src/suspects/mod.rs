//! Which changes could have caused an incident.

mod index;
mod low_risk;
mod packages;
pub mod range;
mod rank;
mod revert;
mod terms;
mod text;
mod timing;
mod window;

use self::index::ChangeIndex;
use self::text::Vocabulary;
use self::window::Window;
use crate::model::{Catalog, Finding, Message, PayloadOdds, Suspect, SuspectSettings};

/// A catalog's changes, indexed once so that they can be ranked for any number of findings.
pub struct Ranker<'a> {
    catalog: &'a Catalog,
    settings: &'a SuspectSettings,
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

impl<'a> Ranker<'a> {
    pub fn new(catalog: &'a Catalog, settings: &'a SuspectSettings) -> Ranker<'a> {
        let index = ChangeIndex::new(catalog);
        Ranker { catalog, settings, vocabulary: Vocabulary::new(index.changes()), index }
    }

    /// `None` if the finding has no onset window.
    pub fn suspects(&self, finding: &Finding, messages: &[Message]) -> Option<Suspects> {
        let window = Window::of(finding, self.catalog, self.settings.max_lag())?;
        let ranked = rank::suspects(finding, messages, &window, &self.index, &self.vocabulary, self.settings);
        Some(Suspects { payloads: window.odds(), notes: window.notes(&ranked), ranked })
    }
}
