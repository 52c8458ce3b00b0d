//! Builds the reports of `onset report`, `onset run` and `onset demo`.
//!
//! Each function takes a `write` that stores the report. If that fails, the report's news stay new for the next one.

use anyhow::Result;

use super::memory::{Edition, publish};
use super::{News, Overview, Report};
use crate::analysis::jobs::JobDigest;
use crate::analysis::{Analysis, Context, Listing, Selection, free_in_background};
use crate::ingest::Refusal;
use crate::model::Time;

/// The report of `onset report`, on the selected incidents.
pub fn on_demand(
    context: &Context,
    selection: &Selection,
    write: impl FnOnce(&Report) -> Result<()>,
) -> Result<Report> {
    let _turn = context.lake()?.take_turn()?;
    let analysis = context.analyse(selection, None)?;
    let edition = if selection.choices().is_empty() { Edition::OnDemand } else { Edition::Excerpt };
    let date = selection.as_of.unwrap_or_else(Time::now);
    let report = publish(&context.lake()?, &analysis, edition, (selection.as_of, date), |mut news| {
        let chosen = Listing::new(&analysis, selection, true).incidents;
        news.items.retain(|item| chosen.iter().any(|incident| incident.id == item.id));
        let report = compose(context, &analysis, selection, date, news)?;
        write(&report)?;
        Ok(report)
    });
    free_in_background(analysis);
    report
}

/// The report of `onset run`, dated `date`. `refused` is what the pull before it could not read.
pub fn nightly(
    context: &Context,
    analysis: &Analysis,
    (as_of, date): (Option<Time>, Time),
    refused: Vec<Refusal>,
    write: impl FnOnce(&Report) -> Result<()>,
) -> Result<Report> {
    publish(&context.lake()?, analysis, Edition::Nightly, (as_of, date), |news| {
        let report = Report { refused, ..compose(context, analysis, &Selection::up_to(as_of), date, news)? };
        write(&report)?;
        Ok(report)
    })
}

/// Writes the report of `onset demo`, which warns that its history is synthetic. Returns its incidents.
pub fn of_demo(context: &Context, write: impl FnOnce(&Report) -> Result<()>) -> Result<Listing> {
    let analysis = context.analyse(&Selection::default(), None)?;
    // The demo has fixed dates, so the report is of its last day and does not warn of their age.
    let date = analysis.histories.iter().map(|history| history.as_of).max().unwrap_or_default();
    publish(&context.lake()?, &analysis, Edition::Excerpt, (None, date), |news| {
        let mut report = compose(context, &analysis, &Selection::up_to(Some(date)), date, news)?;
        let listing = report.listing.clone();
        report.listing.warnings.push("This history is synthetic: every run, change and link in it is made up.".into());
        write(&report)?;
        Ok(listing)
    })
}

/// The report of an analysis, with nothing refused.
fn compose(context: &Context, analysis: &Analysis, selection: &Selection, date: Time, news: News) -> Result<Report> {
    let listing = Listing::new(analysis, selection, false);
    let (overview, job_health) = rayon::join(
        || Overview::new(analysis, (&listing, selection), context, date),
        || JobDigest::new(context, analysis, selection),
    );
    Ok(Report { date, refused: vec![], news, listing, overview: overview?, job_health: job_health? })
}
