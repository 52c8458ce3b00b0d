//! `onset triage`.

use anyhow::{Context as _, Result, bail, ensure};

use super::Exit;
use super::context::Context;
use super::flags::{text, time};
use super::output::{self, Output};
use super::selection::Selection;
use crate::analysis::Analysis;
use crate::model::{Catalog, Incident, Time, words};
use crate::render::view::triage::{TriageList, Triaged, Unmatched};
use crate::tracking::{self, Record};

/// Record a bug link, a note, a waiver or a fix for an incident, or list the records
#[derive(clap::Args)]
#[command(after_help = "\
Records go into onset-triage.toml, or the file that `triage` names in the configuration.

Examples:
  onset triage 3f9a1c --bug https://bugs.example.com/123 --note 'only with the new kernel'
  onset triage 3f9a1c --waive 'the test is wrong, not the product' --until 14d
  onset triage 3f9a1c --fixed-in 4.14.0-0.ci-2023-04-11-061200
  onset triage")]
pub struct Args {
    /// An id from `onset detect` [default: list all records]
    incident: Option<String>,
    /// Link a bug, by its address or key
    #[arg(long, value_name = "URL", requires = "incident", value_parser = text)]
    bug: Option<String>,
    /// Add a note
    #[arg(long, value_name = "TEXT", requires = "incident", value_parser = text)]
    note: Option<String>,
    /// Let payloads ship in spite of it, for this reason
    #[arg(long, value_name = "REASON", requires_all = ["incident", "until"], value_parser = text)]
    waive: Option<String>,
    /// When the waiver expires: a time (UTC unless it has a zone), or a span such as 14d
    #[arg(long, visible_alias = "expires", value_name = "TIME", requires = "waive")]
    until: Option<String>,
    /// Withdraw the waiver
    #[arg(long, requires = "incident", conflicts_with_all = ["waive", "until"])]
    unwaive: bool,
    /// Name the first payload that has the fix
    #[arg(long, value_name = "PAYLOAD", requires = "incident", value_parser = text)]
    fixed_in: Option<String>,
    /// Hide the runs started after this time, and let waivers expire by it instead of the clock
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// As for `onset detect`, to reach the incidents that only it shows
    #[arg(long, value_name = "RELEASE")]
    base_release: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let config = &context.config;
    let path = config.triage.as_deref().context("the configuration names no triage file")?;
    let now = args.as_of.unwrap_or_else(Time::now);
    let until = args.until.as_deref().map(|text| expiry(text, now)).transpose()?;
    let selection = Selection { as_of: args.as_of, ..Selection::default() };
    let analyse = || context.inquire(&selection, args.base_release.clone(), |it| it.reusing());
    let mut analysis = analyse()?;
    let chosen = args.incident.as_deref().map(|id| analysis.incident(id)).transpose()?;
    let record = chosen.map(|incident| record(&args, until, incident, &analysis)).transpose()?.flatten();
    let chosen = chosen.map(|incident| incident.id.clone());
    if let Some(record) = record {
        tracking::add_record(path, &record)?;
        analysis = analyse()?;
        output::note(format_args!("Recorded in {}.", path.display()));
        if let Some(until) = until.filter(|&until| until <= now) {
            output::warn(format_args!("the waiver expired {until} UTC, so it holds only with an earlier --as-of"));
        }
    }

    let records = tracking::read_records(path)?;
    let unmatched =
        (1..).zip(&records).filter(|(_, each)| chosen.is_none() && each.find(&analysis.incidents, config).is_empty());
    let unmatched = unmatched.map(|(record, each)| Unmatched {
        record,
        incident: each.incident.clone(),
        test: each.test().map(str::to_owned),
        expired: each.until.filter(|&until| until <= now),
    });
    let shown = |incident: &&Incident| chosen.as_ref().map_or(incident.triage.is_some(), |id| *id == incident.id);
    let incidents = analysis.incidents.iter().filter(shown).map(|incident| Triaged {
        id: incident.id.clone(),
        state: incident.state,
        test: incident.lead().into(),
        triage: incident.triage.clone().unwrap_or_default(),
    });
    let file = path.display().to_string();
    args.output.print(&TriageList {
        file,
        as_of: now,
        incidents: incidents.collect(),
        unmatched: unmatched.collect(),
    })?;
    Ok(Exit::Done)
}

/// What the flags say about the incident, if anything.
fn record(args: &Args, until: Option<Time>, incident: &Incident, analysis: &Analysis) -> Result<Option<Record>> {
    let has_waiver = incident.triage.as_ref().is_some_and(|triage| triage.waiver.is_some());
    ensure!(has_waiver || !args.unwaive, "--unwaive: incident {} has no waiver", incident.id);
    if let Some(payload) = &args.fixed_in {
        check_fix(payload, incident, &analysis.catalog).context("--fixed-in")?;
    }
    let blank = Record::about(incident, &analysis.incidents);
    let mut record = blank.clone();
    (record.bug, record.note, record.fixed_in) = (args.bug.clone(), args.note.clone(), args.fixed_in.clone());
    (record.waive, record.until, record.unwaive) = (args.waive.clone(), until, args.unwaive);
    Ok((record != blank).then_some(record))
}

fn check_fix(payload: &str, incident: &Incident, catalog: &Catalog) -> Result<()> {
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
        None => output::warn(format_args!("the lake has no payload {payload} yet, so its name gives its time")),
    }
    Ok(())
}

fn expiry(text: &str, now: Time) -> Result<Time> {
    match (time(text), humantime::parse_duration(text)) {
        (Ok(time), _) => Ok(time),
        (_, Ok(span)) => {
            const CENTURY_S: u64 = 100 * 365 * 86_400;
            ensure!(span.as_secs() <= CENTURY_S, "--until: {text:?} is more than 100 years");
            Ok(Time((now.utc().timestamp() + span.as_secs() as i64) * 1000))
        }
        (Err(cause), _) => bail!("--until: {cause}, or as a span such as 14d"),
    }
}
