//! Resolves what was typed for `onset test`: the test's name, and the time or payload to split at.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::{Cut, Dossier, Matches, Question, dossier, name};
use crate::analysis::selection::{check_known, dimensions};
use crate::analysis::{self, Context, Inquiry, Selection};
use crate::history::View;
use crate::model::{Catalog, History, Scope, Time, words};
use crate::source::parse_time;

pub struct Request<'a> {
    /// Any part of a test's name, or a pytest node id.
    pub name: &'a str,
    /// A time or payload to compare before and after.
    pub split: Option<&'a str>,
    /// The dimensions to split by together.
    pub by: &'a [String],
    /// The length of a window in milliseconds.
    pub window: i64,
    /// Whether to compute the charts' curves too.
    pub charts: bool,
}

/// How many tests the name fits. None is an error.
pub enum Lookup {
    One(Dossier),
    Several(Matches),
}

pub fn look_up(context: &Context, selection: &Selection, request: &Request) -> Result<Lookup> {
    let Request { name: typed, split, by, window, charts } = *request;
    let lake = context.lake()?;
    let snapshot = lake.snapshot()?;
    let view = View { bare_verdicts: true, metrics: true, ..selection.view() };
    let mut histories = context.histories(&snapshot, &view)?;
    // A number of a whole run has a name, but no results.
    for history in histories.iter_mut().filter(|history| !history.metrics.is_empty()) {
        history.insert_tests(history.metrics.iter().map(|it| it.test.clone()).collect());
    }
    let dimensions = dimensions(&histories);
    for dimension in by {
        check_known("dimension", dimension, &dimensions)?;
    }

    let names: BTreeSet<&str> = histories.iter().flat_map(|history| &history.tests).map(String::as_str).collect();
    let names = Vec::from_iter(names);
    let naming = crate::history::naming(&snapshot, &context.config)?;
    let test = match name::matching(&naming.present(typed), &names)[..] {
        [] => bail!(no_match(typed, selection, &names)),
        [test] => test,
        ref several => return Ok(Lookup::Several(Matches::new(typed, several, &histories, window)?)),
    };
    let cut = split.map(|typed| cut(typed, &snapshot.catalog(view.as_of)?, &histories)).transpose()?;
    let question = analysis::Question { as_of: view.as_of, base_release: None };
    let inquiry = Inquiry { lake: &lake, snapshot: &snapshot, config: &context.config, question };
    let question = Question { test, wanted: Scope::of(&view.variants), window, by, cut, charts };
    let mut dossier = dossier(&question, &histories, &inquiry)?;
    let shown = |history: &&History| dossier.releases.first().is_some_and(|first| first.release == history.release);
    dossier.notes = selection.age_notes(histories.iter().filter(shown));
    Ok(Lookup::One(dossier))
}

fn no_match(name: &str, selection: &Selection, names: &[&str]) -> String {
    let among = if selection.view() == View::default() { "" } else { " in the chosen runs" };
    let close: Vec<String> = name::suggestions(name, names).iter().map(|name| format!("{name:?}")).collect();
    let hint = if close.is_empty() { String::new() } else { format!("; did you mean {}?", words::list(close, "or")) };
    format!("no test{among} has {name:?} in its name{hint}")
}

/// Reads `typed` as a payload if it can, and else as a time, since a build number may look like a time.
fn cut(typed: &str, catalog: &Catalog, histories: &[History]) -> Result<Cut> {
    let runs = histories.iter().flat_map(|history| &history.runs);
    let tested = runs.filter_map(|run| Some((run.payload.as_deref()?, run.at)));
    let known = catalog.find(typed)?.map(|payload| (&*payload.name, payload.created_at));
    let untested = || Time::in_tag(typed).map(|at| (typed, at));
    if let Some((name, at)) = known.or_else(|| tested.clone().find(|&(name, _)| name == typed)).or_else(untested) {
        return Ok(Cut { at, payload: Some(name.into()) });
    }
    match parse_time(typed) {
        Ok(at) => Ok(Cut { at, payload: None }),
        Err(error) => {
            let names: BTreeSet<&str> = tested.map(|(name, _)| name).collect();
            bail!("--split names no payload of the lake, and {error}{}", words::did_you_mean(typed, names))
        }
    }
}
