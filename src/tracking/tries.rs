//! The tries of `onset bisect --run`, as they are kept between runs of it.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::model::{Time, Try, TryOutcome};

/// Every search, the one that was last added to last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Searches {
    searches: Vec<Search>,
}

/// The tries of one command for one incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Search {
    incident: String,
    /// A hash, since a command may hold a token.
    command: String,
    tries: Vec<Try>,
}

impl Searches {
    /// The tries of a `command` for the incident with these `ids`, or else of the one that was last used for it.
    /// One that has told commits apart goes before one that has not, which may be a mere slip.
    pub fn tries(&self, ids: &[&String], command: Option<&str>, as_of: Option<Time>) -> Vec<Try> {
        let tries = self.place(ids, command).into_iter().flat_map(|place| &self.searches[place].tries);
        tries.filter(|it| it.at.in_view(as_of)).cloned().collect()
    }

    /// Makes these the command's `tries`. The last of the `ids` is the present one.
    pub fn keep(&mut self, ids: &[&String], command: &str, tries: &[Try]) {
        self.place(ids, Some(command)).map(|place| self.searches.remove(place));
        self.searches.extend(ids.last().map(|&id| Search {
            incident: id.clone(),
            command: hash(command),
            tries: tries.into(),
        }));
    }

    fn place(&self, ids: &[&String], command: Option<&str>) -> Option<usize> {
        let command = command.map(hash);
        let is_its = |it: &Search| ids.contains(&&it.incident) && command.as_ref().is_none_or(|own| *own == it.command);
        let tells_apart = |it: &Search| {
            let has = |outcome| it.tries.iter().any(|it| it.outcome == outcome);
            (has(TryOutcome::Pass) && has(TryOutcome::Fail)) || it.tries.iter().any(|it| it.value.is_some())
        };
        (0..self.searches.len())
            .filter(|&place| is_its(&self.searches[place]))
            .max_by_key(|&place| tells_apart(&self.searches[place]))
    }
}

fn hash(command: &str) -> String {
    format!("{:016x}", XxHash3_64::oneshot(command.as_bytes()))
}
