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

use rayon::prelude::*;

use self::index::ChangeIndex;
use self::text::Vocabulary;
use self::window::Window;
use crate::model::{Catalog, Incident, SuspectSettings};

/// Fills in each incident's payloads and ranked suspects, and notes what is missing from them.
pub fn attach(incidents: &mut [Incident], catalog: &Catalog, settings: &SuspectSettings) {
    if incidents.is_empty() {
        return;
    }
    let index = ChangeIndex::new(catalog);
    let vocabulary = Vocabulary::new(index.changes());
    incidents.par_iter_mut().with_max_len(1).for_each(|incident| {
        let Some(window) = Window::of(incident, catalog, settings.max_lag()) else { return };
        incident.suspects = rank::suspects(incident, &window, &index, &vocabulary, settings);
        incident.payloads = window.odds();
        incident.notes.extend(window.notes(&incident.suspects));
    });
}
