//! Makes incidents of findings, by adding ids, triage, owners, whole messages and suspects.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Inquiry;
use super::causes::{self, Causes, Clues};
use super::findings::{Findings, Survey};
use crate::facts::cost;
use crate::facts::owners::Owners;
use crate::facts::test_name::Naming;
use crate::history::View;
use crate::model::{Catalog, Cost, Example, Finding, Identity, Incident, Message, State, Time, Triage};
use crate::suspects::trials::{self, Trial};
use crate::suspects::{Ranker, Suspects};
use crate::tracking::{self, Ledger, Searches, Tracked};
use crate::{detect, history};

pub(super) const LEDGER: &str = "incidents.json";

pub(super) struct Incidents {
    /// In the order of [`cost::rank`].
    pub incidents: Vec<Incident>,
    /// Signs too weak to be incidents, the strongest first. They have no ids.
    pub watching: Vec<Incident>,
    pub survey: Survey,
    pub owners: Owners,
}

/// How much to find out about each incident.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Ids and triage only.
    Brief,
    /// Also messages, owners and suspects.
    Full,
}

/// What is known of a finding before its messages and suspects are looked up.
#[derive(Default)]
struct Known {
    finding: Finding,
    identity: Identity,
    clues: Clues,
    triage: Option<Triage>,
}

impl Inquiry<'_> {
    /// The incidents and signs of the findings that are `wanted`. Ids and triage still take all findings into account.
    pub(super) fn incidents(
        &self,
        Findings { mut firm, mut weak, survey }: Findings,
        catalog: &Catalog,
        detail: Detail,
        wanted: impl Fn(&Finding) -> bool,
    ) -> Result<Incidents> {
        let (config, as_of) = (self.config, self.question.as_of);
        let mut also_in = detect::other_releases(&firm).into_iter();
        let naming = &*history::naming(self.snapshot, config)?;
        let identities = self.identify(naming, &mut firm, &mut weak, &survey)?;
        let records = super::quarantine::records(config)?;
        let tracked: Vec<Tracked> = firm.iter().zip(&identities).map(|(it, known)| Tracked::new(it, known)).collect();
        let triage =
            tracking::triage(&tracked, &records.about_incidents, catalog, naming, as_of.unwrap_or_else(Time::now));

        let searches = if detail == Detail::Full { super::bisect::searches(self.lake)? } else { Searches::default() };
        let clues = Vec::from_iter(firm.iter().zip(&identities).map(|(finding, identity)| {
            let ids = Vec::from_iter(identity.aliases.iter().chain([&identity.id]));
            let (also_in, tries) = (also_in.next().unwrap_or_default(), searches.tries(&ids, None, as_of));
            let may_be_outside = finding.by_clock.is_some() || !also_in.is_empty() || !tries.is_empty();
            let all = identities.iter().map(|it| &*it.id).zip(&firm);
            let began_with = if may_be_outside { causes::began_with(finding, all) } else { vec![] };
            Clues { also_in, began_with, tries, trial_runs: vec![] }
        }));
        let mut known = vec![];
        for (((finding, identity), triage), clues) in firm.into_iter().zip(identities).zip(triage).zip(clues) {
            known.push(Known { finding, identity, clues, triage });
        }
        known.retain(|known| wanted(&known.finding));
        let ranker = (detail == Detail::Full && !known.is_empty()).then(|| Ranker::new(catalog, &config.suspects));
        if let Some(ranker) = &ranker {
            self.add_trial_runs(&mut known, &ranker.trials)?;
        }
        known.extend(weak.into_iter().filter(wanted).map(|finding| Known { finding, ..Known::default() }));

        let (messages, owners) = match detail {
            Detail::Brief => (vec![vec![]; known.len()], Owners::default()),
            Detail::Full => (self.messages(&known)?, history::owners(self.snapshot, config)?),
        };
        let cost_of = survey.costs(config)?;
        let all = known.into_par_iter().zip(messages).with_max_len(1);
        let (mut watching, mut incidents): (Vec<_>, Vec<_>) = all
            .map(|(known, messages)| {
                incident(cost_of(&known.finding), known, messages, ranker.as_ref().zip(Some(catalog)), &owners)
            })
            .partition(|it| it.id.is_empty());
        drop(cost_of);
        incidents.sort_by_cached_key(cost::rank);
        watching.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        Ok(Incidents { incidents, watching, survey, owners })
    }

    /// The histories that the detector saw lack these runs, so they are read only if a trial bears on a finding.
    fn add_trial_runs(&self, known: &mut [Known], trials: &[Trial]) -> Result<()> {
        let tried =
            Vec::from_iter(known.iter_mut().filter(|it| trials.iter().any(|trial| trial.bears_on(&it.finding))));
        if tried.is_empty() {
            return Ok(());
        }
        let (as_of, measured) = (self.question.as_of, tried.iter().any(|it| it.finding.kind.is_measured()));
        let view = View { as_of, trials: true, durations: measured, metrics: measured, ..View::default() };
        let histories = history::load(self.snapshot, self.config, &view)?;
        for Known { finding, clues, .. } in tried {
            let history = super::history_of(&histories, finding);
            clues.trial_runs.extend(history.into_iter().flat_map(|history| trials::runs(finding, history, trials)));
        }
        Ok(())
    }

    /// The ledger whose file has the `stored` bytes, with its tests and releases under their present names.
    pub(super) fn ledger(&self, stored: Option<Vec<u8>>, naming: &Naming, survey: &Survey) -> Result<Ledger> {
        let ledger = stored.map(|bytes| serde_json::from_slice::<Ledger>(&bytes)).transpose().with_context(|| {
            let path = self.lake.state_path(LEDGER);
            format!("{} is damaged; restore it, or delete it and the incidents get new ids", path.display())
        })?;
        let mut ledger = ledger.unwrap_or_default();
        ledger.rename(naming);
        // Only in the present can an announcement be later than all runs, and then the newest of them were forgotten.
        if self.question.as_of.is_none() {
            ledger.relocate(|release, told| survey.home(release, told));
        }
        Ok(ledger)
    }

    /// Moves to the end of `firm` the weak findings that were incidents before, and gives an identity for each of `firm`.
    /// The stored ledger is left as it is when looking at the past, or when the lake takes no notes.
    fn identify(
        &self,
        naming: &Naming,
        firm: &mut Vec<Finding>,
        weak: &mut Vec<Finding>,
        survey: &Survey,
    ) -> Result<Vec<Identity>> {
        let (lake, as_of, mut identities) = (self.lake, self.question.as_of, vec![]);
        let mut update = |stored: Option<Vec<u8>>| {
            let old = self.ledger(stored, naming, survey)?;
            let mut ledger = old.clone();
            let now = |finding: &Finding| survey.as_of(finding);
            ledger.recall(firm, weak, now);
            identities = ledger.identify(firm, now);
            ledger.updated = old.updated.max(survey.newest_run);
            let keep = ledger != old && as_of.is_none_or(|as_of| as_of >= old.updated);
            Ok(keep.then(|| serde_json::to_vec(&ledger)).transpose()?)
        };
        if lake.takes_notes() && !survey.is_blank() {
            lake.update_state(LEDGER, update)?;
        } else {
            update(lake.read_state(LEDGER)?)?;
        }
        Ok(identities)
    }

    /// Each finding's signatures with a whole message for each, from one read of the lake.
    fn messages(&self, all: &[Known]) -> Result<Vec<Vec<Message>>> {
        let signatures = all.iter().flat_map(|known| &known.finding.signatures);
        let examples: Vec<Example> = signatures.map(|signature| signature.example.clone()).collect();
        let mut texts = history::messages(self.snapshot, self.config, &examples)?.into_iter();
        let mut messages = vec![];
        for known in all {
            let own = known.finding.signatures.iter().cloned().zip(&mut texts);
            messages.push(own.map(|(signature, text)| Message::new(signature, text)).collect());
        }
        Ok(messages)
    }
}

fn incident(
    cost: Cost,
    known: Known,
    messages: Vec<Message>,
    changes: Option<(&Ranker, &Catalog)>,
    owners: &Owners,
) -> Incident {
    let Known { finding, identity: Identity { id, aliases, first_seen, changed_at }, clues, triage } = known;
    // A sign that is only watched has no suspects, nor has an incident that was withdrawn.
    let changes = changes.filter(|_| !id.is_empty() && finding.state != State::Withdrawn);
    let Causes { suspects, bisect, outside } = Causes::of(&finding, &messages, &clues, changes);
    let Suspects { payloads, ranked: mut suspects, notes: caveats } = suspects;
    suspects.iter_mut().for_each(|suspect| suspect.owners = owners.of_change(&suspect.change));
    let notes = outside.iter().chain(&finding.remarks).cloned().chain(caveats).collect();
    Incident {
        id,
        aliases,
        first_seen,
        changed_at,
        owners: owners.of_finding(&finding),
        finding,
        cost,
        messages,
        payloads,
        suspects,
        also_in: clues.also_in,
        outside_the_code: outside,
        bisect,
        notes,
        triage,
    }
}
