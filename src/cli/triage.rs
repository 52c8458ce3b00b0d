//! `onset triage`.

use anyhow::{Result, bail, ensure};

use super::Exit;
use super::flags::{text, time};
use super::output::{self, Output};
use crate::analysis::Context;
use crate::analysis::triage::{Entry, TriageFile};
use crate::model::Time;

/// Record a bug link, a note, a waiver or a fix for an incident, quarantine a test, accept deleted tests, or list the records
#[derive(clap::Args)]
#[command(after_help = "\
Records go into onset-triage.toml, or the file that `triage` names in the configuration.

Examples:
  onset triage 3f9a1c --bug https://bugs.example.com/123 --note 'only with the new kernel'
  onset triage 3f9a1c --waive 'the test is wrong, not the product' --until 14d
  onset triage 3f9a1c --fixed-in 4.14.0-0.ci-2023-04-11-061200
  onset triage --test test_checkout --quarantine 'races with the cache' --until 30d
  onset triage --accept 8d27e4b --note 'the old importer is gone'
  onset triage")]
#[command(group = clap::ArgGroup::new("subject").args(["incident", "accept"]))]
#[command(group = clap::ArgGroup::new("expiring").args(["waive", "quarantine"]))]
#[command(group = clap::ArgGroup::new("decision").args(["quarantine", "unquarantine"]))]
pub struct Args {
    /// An id from `onset detect` [default: list all records]
    incident: Option<String>,
    /// Link a bug, by its address or key
    #[arg(long, value_name = "URL", requires = "incident", value_parser = text)]
    bug: Option<String>,
    /// Add a note
    #[arg(long, value_name = "TEXT", requires = "subject", value_parser = text)]
    note: Option<String>,
    /// Let payloads ship in spite of it, for this reason; needs --until
    #[arg(long, value_name = "REASON", requires_all = ["incident", "until"], value_parser = text)]
    waive: Option<String>,
    /// When the waiver or the quarantine expires: a time (UTC unless it has a zone), or a span such as 14d
    #[arg(long, visible_alias = "expires", value_name = "TIME", requires = "expiring")]
    until: Option<String>,
    /// Withdraw the waiver
    #[arg(long, requires = "incident", conflicts_with_all = ["waive", "until"])]
    unwaive: bool,
    /// Name the first payload that has the fix
    #[arg(long, value_name = "PAYLOAD", requires = "incident", value_parser = text)]
    fixed_in: Option<String>,
    /// Record that the tests and jobs which this commit or payload lacks are gone on purpose
    #[arg(long, value_name = "PAYLOAD", value_parser = text, conflicts_with_all = ["bug", "waive", "unwaive", "fixed_in"])]
    accept: Option<String>,
    /// The test to quarantine or to release: its name, or a part that only it has
    #[arg(long, value_name = "NAME", value_parser = text, requires = "decision")]
    #[arg(conflicts_with_all = ["incident", "accept", "bug", "note", "waive", "unwaive", "fixed_in"])]
    test: Option<String>,
    /// Let the ways in which the test has failed so far fail neither `gate` nor `explain`, for this reason; needs --until
    #[arg(long, value_name = "REASON", requires_all = ["test", "until"], value_parser = text, conflicts_with_all = ["incident", "accept"])]
    quarantine: Option<String>,
    /// Lift the test's quarantine
    #[arg(long, requires = "test", conflicts_with_all = ["until", "incident", "accept"])]
    unquarantine: bool,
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
    let Args { incident, accept, bug, note, waive, unwaive, fixed_in, as_of, base_release, test, quarantine, .. } =
        args;
    let now = as_of.unwrap_or_else(Time::now);
    let until = args.until.as_deref().map(|text| expiry(text, now)).transpose()?;
    let mut file = TriageFile::open(context, as_of, base_release)?;
    let is_recorded = if let Some(payload) = &accept {
        file.accept(payload, note)?.into_iter().for_each(|reason| output::note(format_args!("Accepted: {reason}")));
        true
    } else if let Some(test) = &test {
        match quarantine.zip(until) {
            Some((reason, until)) => file.quarantine(test, reason, until, output::warn)?,
            None => file.unquarantine(test)?,
        }
        true
    } else if let Some(id) = &incident {
        file.add(id, Entry { bug, note, waive, until, unwaive, fixed_in }, output::warn)?
    } else {
        false
    };
    if is_recorded {
        output::note(format_args!("Recorded in {}.", file.path.display()));
    }
    if let Some(until) = until.filter(|&until| until <= now) {
        let what = if test.is_some() { "quarantine" } else { "waiver" };
        output::warn(format_args!("the {what} expired {until} UTC, so it holds only with an earlier --as-of"));
    }
    args.output.print(&file.list(incident.as_deref(), now)?)?;
    Ok(Exit::Done)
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
