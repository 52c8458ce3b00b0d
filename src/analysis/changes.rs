//! The result of `onset changes`: what merged between two times or payloads.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, ensure};

use super::Context;
use super::selection::check_known;
use crate::ingest;
use crate::model::{Catalog, Time, words};
use crate::source::parse_time;
use crate::suspects::range::{self, Bound, Range};

pub struct Question<'a> {
    /// Each end is a time or a payload, as typed. The range excludes `from` and includes `to`.
    pub from: &'a str,
    pub to: &'a str,
    pub as_of: Option<Time>,
    pub release: Option<&'a str>,
}

pub fn changes(context: &Context, question: &Question) -> Result<Range> {
    let mut catalog = context.snapshot()?.catalog(question.as_of)?;
    let mut pulled = ingest::pulled(&context.lake()?)?;
    ensure!(
        !(catalog.payloads.is_empty() && catalog.merged.is_empty() && pulled.is_empty()),
        "the lake {} has no payloads{}; run `onset ingest` on a git repository, release-controller files or a table of changes",
        context.lake_dir().display(),
        question.as_of.map(|time| format!(" as of {time}")).unwrap_or_default()
    );
    if let Some(release) = question.release {
        let known = catalog.payloads.iter().filter_map(|payload| payload.release.as_deref()).collect();
        check_known("release", release, &known)?;
        catalog.payloads.retain(|payload| payload.release.as_deref() == Some(release));
        catalog.merged.clear();
        pulled.clear();
    }
    let from = bound(&catalog, question.from).context("--from")?;
    let to = bound(&catalog, question.to).context("--to")?;
    let mut range = range::between(&catalog, from, to)?;
    if range.from.payload.is_none() && range.to.payload.is_none() {
        let mut short = BTreeMap::<String, Vec<String>>::new();
        for known in pulled.into_values().filter(|known| range.from.time < known.from || known.to < range.to.time) {
            short.entry(format!("from {} to {} UTC", known.from, known.to)).or_default().push(known.repo);
        }
        let note = |(span, repos)| format!("The PRs of {} were pulled only {span}.", words::list(repos, "and"));
        range.notes.extend(short.into_iter().map(note));
    }
    Ok(range)
}

fn bound(catalog: &Catalog, text: &str) -> Result<Bound> {
    if let Some(bound) = Bound::payload(catalog, text)? {
        return Ok(bound);
    }
    parse_time(text).map(Bound::at).map_err(|cause| {
        match words::did_you_mean(text, catalog.payloads.iter().map(|payload| payload.name.as_str())) {
            hint if hint.is_empty() => cause.context(format!("{text:?} is neither a payload in the lake nor a time")),
            hint => anyhow!("there is no payload {text:?} in the lake{hint}"),
        }
    })
}
