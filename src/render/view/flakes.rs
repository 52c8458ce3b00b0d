//! The result of `onset flakes`, and the report's list of flaky tests.

use std::collections::BTreeSet;

use super::phrases::owners;
use crate::analysis::flakes::{Flake, Flakes};
use crate::facts::flake_cost::Trend;
use crate::facts::flaky::WINDOW_DAYS;
use crate::model::{Time, words};
use crate::render::{Column, Document, Render, Table, Text};

const MESSAGE_CHARS: usize = 80;

impl Render for Flakes {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.flakes.is_empty() {
            document.paragraph(format!(
                "No flaky test has failed a run in the last {WINDOW_DAYS} days, apart from the incidents of `onset detect`."
            ));
        }
        let releases = BTreeSet::from_iter(self.flakes.iter().map(|flake| &flake.release));
        list(&self.flakes, self.omitted, releases.len() > 1, &mut document);
        only_retried(self.only_retried, &mut document);
        super::quarantine::list(&self.quarantined, &mut document);
        document.bullets(self.notes.iter().map(Text::warning));
        document
    }

    fn records(&self) -> Option<Table> {
        let titles = "test,release,runs,failures,retries,rate,days,proofs,since,trend,failed_runs,pull_requests,reruns,\
                      rerun_minutes,owners,quarantined,message,url";
        let mut table = Table::new(titles.split(',').map(Column::fixed));
        for flake in &self.flakes {
            let counts = [flake.runs, flake.failures, flake.retries].map(|count| count.to_string());
            let rest = [
                flake.rate.to_string(),
                flake.days.to_string(),
                flake.proofs.to_string(),
                flake.since.map(Time::rfc3339).unwrap_or_default(),
                trend(flake.trend).plain(),
                flake.cost.failed_runs.to_string(),
                flake.cost.pull_requests.map(|count| count.to_string()).unwrap_or_default(),
                flake.cost.reruns.to_string(),
                flake.cost.rerun_minutes.map(|minutes| minutes.to_string()).unwrap_or_default(),
                flake.owners.join(" "),
                flake.quarantined.to_string(),
                flake.message.clone().unwrap_or_default(),
                flake.url.clone().unwrap_or_default(),
            ];
            table.row(
                [flake.test.clone(), flake.release.clone().unwrap_or_default()].into_iter().chain(counts).chain(rest),
            );
        }
        Some(table)
    }
}

pub(super) fn list(flakes: &[Flake], omitted: usize, with_release: bool, document: &mut Document) {
    if flakes.is_empty() {
        return;
    }
    let counts = ["Failed runs", "PRs held", "Rerun", "Rate"].map(Column::number);
    let mut table =
        Table::new(counts.into_iter().chain(["Trend", "Since"].map(Column::fixed)).chain([Column::caption("Test")]));
    for flake in flakes {
        let (cost, unknown) = (&flake.cost, || Text::dim("-"));
        let release = flake.release.as_ref().filter(|_| with_release).map(|it| format!("{it}: ")).unwrap_or_default();
        let mark = if flake.quarantined { Text::strong("[quarantined] ") } else { Text::default() };
        table.row([
            words::thousands(cost.failed_runs).into(),
            cost.pull_requests.map_or_else(unknown, |count| words::thousands(count).into()),
            cost.rerun_minutes
                .map_or(words::count(cost.reruns, "run"), |it| format!("{} min", words::thousands(it.ceil() as u64)))
                .into(),
            words::percent(flake.rate).into(),
            trend(flake.trend),
            flake.since.map_or_else(unknown, |since| since.date().into()),
            mark + release + &*flake.test + Text::dim(evidence(flake)),
        ]);
    }
    document
        .paragraph(format!("The costliest of the last {WINDOW_DAYS} days, apart from incidents and outages."))
        .table(table);
    if omitted > 0 {
        document.paragraph(Text::dim(format!("… and {} more: onset flakes --limit 0", words::thousands(omitted))));
    }
}

fn evidence(flake: &Flake) -> String {
    let retries = if flake.retries > 0 { format!(" and retried {}", flake.retries) } else { String::new() };
    let runs = format!("failed {}{retries} of {} on main", flake.failures, words::count(flake.runs, "run"));
    let proofs =
        (flake.proofs > 0).then(|| format!("both failed and passed on {}", words::count(flake.proofs, "commit")));
    let message = flake.message.as_ref().map(|message| words::excerpt(message, MESSAGE_CHARS));
    let ask = owners(&flake.owners).map(|names| format!("ask {names}"));
    [ask, Some(runs), proofs, message].into_iter().flatten().fold(String::new(), |all, part| all + " · " + &part)
}

pub(super) fn only_retried(tests: usize, document: &mut Document) {
    if tests > 0 {
        let count = words::count(tests, "flaky test");
        document.paragraph(Text::dim(format!("Left out: {count} that always passed on a retry.")));
    }
}

fn trend(trend: Trend) -> Text {
    match trend {
        Trend::Rising => Text::bad("rising"),
        Trend::Falling => Text::good("falling"),
        Trend::Steady => "steady".into(),
    }
}
