//! The triage file. Records are only ever added at its end, so what people wrote in it stays as it is.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::QuarantineRecord;
use super::mark::Mark;
use crate::config::{Mistake, parse_toml};
use crate::lake::replace_file;
use crate::model::{Acceptance, DAY, Incident, Time, mask};
use crate::source::parse_time;

const HEADER: &str = "\
# Written by `onset triage`, oldest record first. Edit or delete records, and add comments, as you like.
# `known_by` finds the incident again when ids are lost, and `apart_from` notices when another merges with it.
";
/// How many tests and runs mark a record's own incident, and each of its neighbours.
const OWN_MARK: usize = 10;
const NEIGHBOUR_MARK: usize = 3;
/// Incidents whose onsets lie further apart than this are not expected to merge.
const NEAR: i64 = 3 * DAY;

/// What someone said about an incident at one time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub incident: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) aliases: Vec<String>,
    pub bug: Option<String>,
    pub note: Option<String>,
    /// The reason for a waiver.
    pub waive: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub until: Option<Time>,
    /// See [`crate::model::Waiver::seen_until`].
    #[serde(default, deserialize_with = "time")]
    pub seen_until: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unwaive: bool,
    pub fixed_in: Option<String>,
    #[serde(skip_serializing)]
    pub(super) known_by: Option<Mark>,
    #[serde(default, skip_serializing)]
    pub(super) apart_from: Vec<Mark>,
}

/// Everything in the file, oldest first.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Records {
    #[serde(rename = "record")]
    pub about_incidents: Vec<Record>,
    #[serde(rename = "accept")]
    pub acceptances: Vec<Acceptance>,
    #[serde(rename = "quarantine")]
    pub quarantines: Vec<QuarantineRecord>,
}

impl Record {
    /// An empty record about `incident`, which is one of `all`.
    pub fn about(incident: &Incident, all: &[Incident]) -> Record {
        let near = |other: &&Incident| {
            (&other.release, other.kind, other.presubmits) == (&incident.release, incident.kind, incident.presubmits)
                && other.id != incident.id
                && other
                    .onset
                    .zip(incident.onset)
                    .is_none_or(|(a, b)| a.earliest.max(b.earliest) - a.latest.min(b.latest) <= NEAR)
        };
        Record {
            incident: incident.id.clone(),
            aliases: incident.aliases.clone(),
            known_by: Some(Mark::of(incident, OWN_MARK)),
            apart_from: all.iter().filter(near).map(|other| Mark::of(other, NEIGHBOUR_MARK)).collect(),
            ..Record::default()
        }
    }

    /// The leading test when it was recorded.
    pub fn test(&self) -> Option<&str> {
        self.known_by.as_ref()?.tests.first().map(String::as_str)
    }

    pub(super) fn names(&self, id: &str) -> bool {
        self.aliases.iter().chain([&self.incident]).any(|known| known.eq_ignore_ascii_case(id))
    }

    /// Without the credentials that someone may have pasted into it.
    fn masked(mut self) -> Record {
        [&mut self.bug, &mut self.note, &mut self.waive].into_iter().flatten().for_each(mask::in_place);
        self
    }

    /// Each mark takes one line, so that what people wrote is easy to see.
    fn text(&self) -> Result<String> {
        let mut text = format!("\n[[record]]\n{}", toml::to_string(self)?);
        if let Some(mark) = &self.known_by {
            text += &format!("known_by = {}\n", toml::Value::try_from(mark)?);
        }
        if self.waive.is_some() && !self.apart_from.is_empty() {
            text += "apart_from = [\n";
            for mark in &self.apart_from {
                text += &format!("  {},\n", toml::Value::try_from(mark)?);
            }
            text += "]\n";
        }
        Ok(text)
    }

    /// The key that is wrong, and why.
    fn fault(&self) -> Option<(&'static str, String)> {
        let texts = [("bug", &self.bug), ("note", &self.note), ("waive", &self.waive), ("fixed_in", &self.fixed_in)];
        if let Some((key, _)) = texts.iter().find(|(_, text)| text.as_ref().is_some_and(|text| text.trim().is_empty()))
        {
            return Some((key, format!("`{key}` is empty")));
        }
        match (&self.waive, self.until) {
            (Some(_), None) => Some(("waive", "a waiver needs an expiry in `until`".into())),
            (None, Some(_)) => Some(("until", "`until` needs the waiver's reason in `waive`".into())),
            (Some(_), _) if self.unwaive => Some(("unwaive", "a record cannot both waive and unwaive".into())),
            _ => None,
        }
    }
}

/// A time in quotes, or one of TOML's own dates.
pub(super) fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    };
    parse_time(&text).map(Some).map_err(D::Error::custom)
}

/// A missing file has no records.
pub fn read_records(path: &Path) -> Result<Records> {
    parse(path, &bytes(path)?)
}

pub fn add_record(path: &Path, record: &Record) -> Result<()> {
    append(path, &record.clone().masked().text()?)
}

pub fn add_acceptance(path: &Path, acceptance: Acceptance) -> Result<()> {
    append(path, &format!("\n[[accept]]\n{}", toml::to_string(&acceptance.masked())?))
}

pub fn add_quarantine(path: &Path, mut record: QuarantineRecord) -> Result<()> {
    record.reason.iter_mut().for_each(mask::in_place);
    append(path, &format!("\n[[quarantine]]\n{}", toml::to_string(&record)?))
}

/// Adds a record, unless the file ends with the same one. Writers take turns, and a crash leaves the old file.
fn append(path: &Path, record: &str) -> Result<()> {
    let cannot = || format!("cannot write {}", path.display());
    // Replacing a symbolic link would leave the file behind it as it was.
    let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(cannot)?;
    let (folder, name) = real.parent().zip(real.file_name().and_then(|name| name.to_str())).with_context(cannot)?;
    fs::create_dir_all(folder).with_context(cannot)?;
    // The file itself is replaced, so it cannot hold the lock. Windows cannot lock a folder.
    let lock = if cfg!(unix) { File::open(folder) } else { File::create(folder.join(format!(".{name}.lock"))) };
    let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).with_context(cannot)?;

    let old = bytes(path)?;
    parse(path, &old)?;
    let old = String::from_utf8(old).ok().filter(|text| !text.contains('\0'));
    let old = old.with_context(|| format!("{} is UTF-16; save it as UTF-8", path.display()))?;
    let mut added = match old.chars().last() {
        None => HEADER,
        Some('\n') => "",
        Some(_) => "\n",
    }
    .to_owned()
        + record;
    if old.contains("\r\n") {
        added = added.replace('\n', "\r\n");
    }
    if old.ends_with(&added) {
        return Ok(());
    }
    let new = old + &added;
    ensure!(
        parse(path, new.as_bytes()).is_ok(),
        "{}: write each record under its own [[record]], [[accept]] or [[quarantine]]",
        cannot()
    );
    replace_file(folder, name, new.as_bytes())
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(vec![]),
        read => read.with_context(|| format!("cannot read the triage file {}", path.display())),
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Records> {
    let check = |content: &Records| {
        content.quarantines.iter().enumerate().try_for_each(|(place, record)| {
            record.fault().map_or(Ok(()), |cause| Err(Mistake::at(&["quarantine", &place.to_string()], cause)))
        })?;
        content.about_incidents.iter().enumerate().try_for_each(|(place, record)| {
            record.fault().map_or(Ok(()), |(key, cause)| Err(Mistake::at(&["record", &place.to_string(), key], cause)))
        })
    };
    let Records { about_incidents, acceptances, mut quarantines } = parse_toml(path, bytes, check)?;
    quarantines.iter_mut().flat_map(|record| &mut record.reason).for_each(mask::in_place);
    Ok(Records {
        quarantines,
        about_incidents: about_incidents.into_iter().map(Record::masked).collect(),
        acceptances: acceptances.into_iter().map(Acceptance::masked).collect(),
    })
}
