//! Adds a record to the triage file, and builds the result of `onset triage`.

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::quarantine::{self, Watched};
use super::test::name;
use super::{Analysis, Context, Selection};
use crate::facts::quarantine::{Cover, is_test};
use crate::gate::Gate;
use crate::history::read_ways;
use crate::model::{Acceptance, Catalog, Incident, Payload, State, Time, Triage, words};
use crate::tracking::{self, QuarantineRecord, Record, Records};

/// The result of `onset triage`.
#[derive(Serialize, JsonSchema)]
pub struct TriageList {
    pub file: String,
    /// The moment by which waivers expire.
    pub as_of: Time,
    /// The incidents that have triage, or only the one that was asked for.
    pub incidents: Vec<Triaged>,
    /// The records that match no incident.
    pub unmatched: Vec<Unmatched>,
    /// The payloads whose missing tests and jobs are gone on purpose. Empty if one incident was asked for.
    pub accepted: Vec<Acceptance>,
    /// The quarantined tests, also if that has expired. Empty if one incident was asked for.
    pub quarantined: Vec<Watched>,
}

#[derive(Serialize, JsonSchema)]
pub struct Triaged {
    pub id: String,
    pub state: State,
    pub test: String,
    pub triage: Triage,
}

#[derive(Serialize, JsonSchema)]
pub struct Unmatched {
    /// The record's position in the file, counting from 1.
    pub record: usize,
    pub incident: String,
    pub test: Option<String>,
    /// When its waiver expired, if it has.
    pub expired: Option<Time>,
}

/// What someone has to say about an incident. Each field goes into the [`Record`] field of its name.
pub struct Entry {
    pub bug: Option<String>,
    pub note: Option<String>,
    pub waive: Option<String>,
    pub until: Option<Time>,
    pub unwaive: bool,
    pub fixed_in: Option<String>,
}

/// The triage file, with the incidents that its records can be about.
pub struct TriageFile<'a> {
    pub path: &'a Path,
    context: &'a Context,
    as_of: Option<Time>,
    base_release: Option<String>,
    analysis: Analysis,
}

impl TriageFile<'_> {
    pub fn open(context: &Context, as_of: Option<Time>, base_release: Option<String>) -> Result<TriageFile<'_>> {
        let path = context.config.triage.as_deref().context("the configuration names no triage file")?;
        let selection = Selection::up_to(as_of);
        let analysis = context.inquire(&selection, base_release.clone(), |inquiry| inquiry.reusing())?;
        Ok(TriageFile { path, context, as_of, base_release, analysis })
    }

    /// Appends a record about incident `id`, unless the entry is empty. Returns whether it did.
    pub fn add(&mut self, id: &str, entry: Entry, warn: fn(String)) -> Result<bool> {
        let Entry { bug, note, waive, until, unwaive, fixed_in } = entry;
        let incident = self.analysis.incident(id)?;
        let has_waiver = incident.triage.as_ref().is_some_and(|triage| triage.waiver.is_some());
        ensure!(has_waiver || !unwaive, "--unwaive: incident {} has no waiver", incident.id);
        if let Some(payload) = &fixed_in {
            check_fix(payload, incident, &self.analysis.catalog, warn).context("--fixed-in")?;
        }
        let blank = Record::about(incident, &self.analysis.incidents);
        let mut record = blank.clone();
        (record.bug, record.note, record.fixed_in) = (bug, note, fixed_in);
        (record.waive, record.until, record.unwaive) = (waive, until, unwaive);
        record.seen_until = record.waive.as_ref().map(|_| self.analysis.newest_run);
        if record == blank {
            return Ok(false);
        }
        tracking::add_record(self.path, &record)?;
        // Incidents get their triage when they are built.
        *self = TriageFile::open(self.context, self.as_of, self.base_release.clone())?;
        Ok(true)
    }

    /// Records that what a payload lacks is gone on purpose. Returns the reasons against it that this settles.
    pub fn accept(&self, name: &str, note: Option<String>) -> Result<Vec<String>> {
        let input = self.analysis.gate_input(&self.context.snapshot()?, &self.context.config)?;
        let hint = || words::did_you_mean(name, input.payloads.iter().map(|known| &*known.name));
        let Some(payload) = Payload::find(&input.payloads, name)?.map(|payload| payload.name.clone()) else {
            bail!("--accept: the lake has no {} {name:?}; ingest its runs first{}", Payload::noun(name), hint());
        };
        let gate = Gate::new(&input)?;
        let reasons = gate.judge(&payload)?.reasons;
        let settled = Vec::from_iter(reasons.into_iter().filter(|it| it.command.is_some()).map(|it| it.finding));
        if settled.is_empty() {
            let is_known = input.accepted.iter().any(|acceptance| acceptance.payload == payload);
            ensure!(
                is_known,
                "--accept: {name} lacks nothing that a person can accept; `onset gate` gives its reasons"
            );
        } else {
            tracking::add_acceptance(self.path, gate.acceptance(&payload, note))?;
        }
        Ok(settled)
    }

    /// Quarantines the one test that `typed` means, in the ways in which it has failed so far.
    pub fn quarantine(&self, typed: &str, reason: String, until: Time, warn: fn(String)) -> Result<()> {
        let (analysis, config) = (&self.analysis, &self.context.config);
        let of_main = analysis.histories.iter().filter(|history| !history.presubmits);
        let test = self.one_test(typed, of_main.flat_map(|history| &history.tests), "test of main")?;
        let steps = config.detect.steps()?;
        ensure!(is_test(&test, &steps), "--test: {test:?} stands for a job or a CI step; waive its incident instead");
        let (reason, until, seen_until) = (Some(reason), Some(until), Some(analysis.newest_run));
        let record = QuarantineRecord { test, reason, until, seen_until, lifted: false };
        let new = tracking::quarantines(std::slice::from_ref(&record), str::to_owned, Time::now());
        if Cover::of_all(&new, &analysis.histories, &steps).values().any(|it| it.signatures().is_empty()) {
            warn(format!("{:?} has not failed on main outside outages, so this covers no failure", record.test));
        }
        tracking::add_quarantine(self.path, record)
    }

    pub fn unquarantine(&self, typed: &str) -> Result<()> {
        let all = self.analysis.quarantines(&quarantine::records(&self.context.config)?);
        let test = self.one_test(typed, all.iter().map(|it| &it.test), "quarantined test")?;
        tracking::add_quarantine(self.path, QuarantineRecord { test, lifted: true, ..QuarantineRecord::default() })
    }

    /// The one of `names` that `typed` means, as for `onset test`.
    fn one_test<'a>(&self, typed: &str, names: impl Iterator<Item = &'a String>, noun: &str) -> Result<String> {
        const NAMED: usize = 5;
        let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names.map(String::as_str)));
        let quoted = |names: &[&str]| words::list(names.iter().take(NAMED).map(|name| format!("{name:?}")), "or");
        match name::matching(&self.analysis.naming.present(typed), &names)[..] {
            [test] => Ok(test.to_owned()),
            [] => match name::suggestions(typed, &names)[..] {
                [] => bail!("--test: no {noun} has {typed:?} in its name"),
                ref close => bail!("--test: no {noun} has {typed:?} in its name; did you mean {}?", quoted(close)),
            },
            ref all => bail!("--test: {typed:?} fits {} tests; name one, such as {}", all.len(), quoted(all)),
        }
    }

    /// Lists the triage of incident `id`, or else all of it. Waivers expire by `now`.
    pub fn list(&self, id: Option<&str>, now: Time) -> Result<TriageList> {
        let TriageFile { path, analysis, .. } = self;
        let chosen = id.map(|id| analysis.incident(id)).transpose()?.map(|incident| incident.id.clone());
        let Records { about_incidents: records, acceptances, .. } = tracking::read_records(path)?;

        let mut list = TriageList {
            file: path.display().to_string(),
            as_of: now,
            incidents: vec![],
            unmatched: vec![],
            accepted: vec![],
            quarantined: vec![],
        };
        for incident in &analysis.incidents {
            if chosen.as_ref().map_or(incident.triage.is_some(), |id| *id == incident.id) {
                list.incidents.push(Triaged {
                    id: incident.id.clone(),
                    state: incident.state,
                    test: incident.lead().into(),
                    triage: incident.triage.clone().unwrap_or_default(),
                });
            }
        }
        if chosen.is_none() {
            list.accepted = acceptances;
            read_ways(&self.context.snapshot()?, &self.context.config, &analysis.histories)?;
            list.quarantined = analysis.watched(&self.context.config)?;
            for place in tracking::unmatched(&records, &analysis.incidents, &analysis.naming) {
                let record = &records[place];
                list.unmatched.push(Unmatched {
                    record: place + 1,
                    incident: record.incident.clone(),
                    test: record.test().map(str::to_owned),
                    expired: record.until.filter(|&until| until <= now),
                });
            }
        }
        Ok(list)
    }
}

/// Checks that `payload` can hold a fix of the incident: it is of the same release, and was made after the onset.
fn check_fix(payload: &str, incident: &Incident, catalog: &Catalog, warn: fn(String)) -> Result<()> {
    let known = catalog.find(payload)?;
    let hint = || words::did_you_mean(payload, catalog.payloads.iter().map(|known| &*known.name));
    let Some((made, _)) = tracking::locate(payload, incident, catalog) else {
        bail!("the lake has no payload {payload:?}; ingest it first{}", hint());
    };
    if let Some(onset) = incident.onset {
        ensure!(made > onset.earliest, "{payload} was made before the incident began, after {} UTC", onset.earliest);
    }
    match known {
        Some(known) => {
            if let Some((its, ours)) = known.release.as_ref().zip(incident.release.as_ref()) {
                ensure!(its == ours, "{payload} is of release {its}, but the incident is in {ours}");
            }
        }
        None if incident.trace.observations.iter().any(|seen| seen.payload.as_deref() == Some(payload)) => {}
        None => warn(format!("the lake has no payload {payload} yet, so its name gives its time")),
    }
    Ok(())
}
