//! The result of `onset detect`: a table of the incidents, then the first few in words.

use super::change::exact;
use super::incident::describe;
use super::phrases::{change, cost, improvement, kind, state};
use super::triage;
use crate::analysis::report::Story;
use crate::analysis::{Listing, place};
use crate::model::{Incident, Interval, State, Time, words};
use crate::render::{Block, Column, Document, Render, Table, Text};

/// How many incidents are described in full below the table, and how many weak signs are shown.
const DESCRIBED: usize = 5;
const WATCHED: usize = 10;

impl Listing {
    /// Given a report's `stories`, this describes every incident below its summary. Given none, only the first few.
    pub(super) fn told_with(&self, stories: &[Story]) -> Document {
        let mut document = self.coverage();
        if !self.incidents.is_empty() {
            let counts = State::ALL.into_iter().filter(|&state| state != State::Withdrawn || self.count(state) > 0);
            let counts = Vec::from_iter(counts.map(|state| format!("{} {}", self.count(state), state.name())));
            document
                .heading(format!("Incidents: {}", counts.join(", ")))
                .table(overview(&self.incidents, self.releases.len() > 1));
            if self.incidents.len() > 1 {
                let days = words::count(self.incidents[0].cost.days, "day");
                let order = format!("Ranked by the runs lost in the last {days}, blocking jobs first.");
                document.paragraph(Text::dim(order));
            }
        } else if !self.watching.is_empty() {
            let signs = words::count(self.watching.len(), "weak sign");
            document.paragraph(Text::warning(format!("No incidents yet, but {signs} to watch.")));
        } else if self.releases.iter().any(|release| !release.too_little_history) {
            let young = self.releases.iter().any(|release| release.too_little_history);
            document.paragraph(Text::good(if young {
                "No incidents where there is enough history."
            } else {
                "No incidents."
            }));
        }
        let described = self.incidents.len().min(DESCRIBED.max(stories.len()));
        for (place, incident) in self.incidents[..described].iter().enumerate() {
            let below_heading = document.blocks.len() + 1;
            describe(incident, &mut document);
            if let Some(story) = stories.get(place) {
                document.blocks.insert(below_heading, Block::Paragraph(Text::strong(&story.summary)));
            }
        }
        if described < self.incidents.len() {
            document.paragraph(Text::dim("`onset detect ID` describes any incident in full."));
        }
        document
            .blocks
            .extend([self.improved(), self.weak_signs(), self.cautions()].into_iter().flat_map(|part| part.blocks));
        document
    }

    /// What each release was judged on.
    pub(super) fn coverage(&self) -> Document {
        let mut document = Document::default();
        for release in &self.releases {
            let name = match (&release.release, release.presubmits) {
                (Some(name), false) => format!("Release {name}"),
                (Some(name), true) => format!("PRs of {name}"),
                (None, false) => "Runs with no release".into(),
                (None, true) => "PRs".into(),
            };
            let name = if self.releases.len() == 1 && release.release.is_none() && !release.presubmits {
                "All runs".into()
            } else {
                name
            };
            let held = [(release.runs, "run"), (release.jobs, "job"), (release.tests, "test")]
                .map(|(n, noun)| words::count(n, noun));
            let young = if release.too_little_history { " There is too little history to judge it." } else { "" };
            let line = format!(" as of {} UTC: {}.", release.as_of, held.join(", "));
            document.paragraph(Text::strong(name) + line + Text::warning(young));
        }
        document
    }

    /// The improvements under a heading. Empty if there are none.
    pub(super) fn improved(&self) -> Document {
        let (mut document, hidden) = (Document::default(), self.improvements.len().saturating_sub(DESCRIBED));
        let more = (hidden > 0).then(|| format!("and {hidden} more, which --format json lists"));
        if !self.improvements.is_empty() {
            document.heading("Improved").bullets(self.improvements.iter().take(DESCRIBED).map(improvement).chain(more));
        }
        document
    }

    /// The weak signs under a heading. Empty if there are none.
    pub(super) fn weak_signs(&self) -> Document {
        let mut document = Document::default();
        if !self.watching.is_empty() {
            let shown = self.watching.len().min(WATCHED);
            let part = if shown < self.watching.len() {
                format!(" (the strongest {shown} of {})", self.watching.len())
            } else {
                String::new()
            };
            document.heading(format!("Watching: too weak to be incidents yet{part}"));
            document.table(overview(&self.watching[..shown], self.releases.len() > 1));
        }
        document
    }

    /// The warnings and silent jobs under a heading. Empty if there are none.
    pub(super) fn cautions(&self) -> Document {
        let mut document = Document::default();
        if !self.warnings.is_empty() || !self.silent_jobs.is_empty() {
            let silent = self
                .silent_jobs
                .iter()
                .map(|job| format!("{} has stopped reporting; it last ran {} UTC.", job.job, job.last_run));
            let hidden = self.silent_jobs.len().saturating_sub(WATCHED);
            let more = (hidden > 0)
                .then(|| format!("So have {}; --format json lists them.", words::count(hidden, "more job")));
            let all = self.warnings.iter().cloned().chain(silent.take(WATCHED)).chain(more);
            document.heading("Warnings").bullets(all.map(Text::warning));
        }
        document
    }
}

impl Render for Listing {
    fn document(&self) -> Document {
        self.told_with(&[])
    }

    fn records(&self) -> Option<Table> {
        let titles = "id,state,kind,release,scope,onset_earliest,onset_estimate,onset_latest,recovered,test,tests,\
                      before_runs,before_passes,after_runs,after_passes,p_value,excess_failed_runs,jobs,payloads,triage,\
                      recent_runs,recent_runs_lost,owners,metric,before_value,after_value";
        let mut table = Table::new(titles.split(',').map(Column::fixed));
        for incident in &self.incidents {
            let onset = |edge: fn(Interval) -> Time| incident.began().map(edge).map(Time::rfc3339).unwrap_or_default();
            let lead = incident.tests.first().cloned().unwrap_or_default();
            let level = lead.level();
            let words = [
                incident.id.clone(),
                incident.state.name().into(),
                incident.kind.name().into(),
                incident.release.clone().unwrap_or_default(),
                incident.scope.to_string(),
                onset(|onset| onset.earliest),
                onset(|onset| onset.estimate),
                onset(|onset| onset.latest),
                incident.recovery.map(|recovery| recovery.estimate.rfc3339()).unwrap_or_default(),
                lead.name,
            ];
            let counts =
                [incident.tests.len() as u32, lead.before.runs, lead.before.passes, lead.after.runs, lead.after.passes];
            let payloads: Vec<&str> = incident.payloads.iter().map(|payload| &*payload.name).collect();
            let rest = [
                format!("{:e}", lead.p_value),
                incident.excess_failed_runs.to_string(),
                incident.jobs.join(" "),
                payloads.join(" "),
                triage::label(incident),
                incident.cost.runs.to_string(),
                incident.cost.lost.to_string(),
                incident.owners.join(" "),
                level.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
                exact(level.as_ref().map(|it| it.before)),
                exact(level.as_ref().map(|it| it.after)),
            ];
            table.row(words.into_iter().chain(counts.map(|count| count.to_string())).chain(rest));
        }
        Some(table)
    }
}

/// A row for each incident. Weak signs have neither id nor state.
fn overview(incidents: &[Incident], with_release: bool) -> Table {
    let skipped = if incidents.iter().all(|incident| incident.id.is_empty()) { 2 } else { 0 };
    let columns = ["Id", "State", "Kind", "Change", "Since"].map(Column::fixed).into_iter();
    let mut table = Table::new(columns.chain([Column::prose("Where"), Column::caption("Test")]).skip(skipped));
    for incident in incidents {
        let release = incident.release.as_ref().filter(|_| with_release).map(|release| format!("{release}: "));
        let others = incident.tests.iter().skip(1).filter(|test| !test.step || incident.setup).count();
        let others = (others > 0).then(|| Text::dim(format!(" (and {} more)", words::thousands(others))));
        let lost = (incident.cost.lost > 0).then(|| Text::dim(format!(" · {}", cost(incident))));
        let triage = incident.triage.as_ref().map(|_| Text::strong(format!("[{}] ", triage::label(incident))));
        let outside = incident.outside_the_code.as_ref().map(|_| Text::warning("[outside the code] "));
        let cells: [Text; 7] = [
            incident.id.as_str().into(),
            state(incident.state),
            kind(incident).into(),
            incident.tests.first().map(change).unwrap_or_default().into(),
            incident.began().map_or(Text::dim("-"), |onset| onset.estimate.date().into()),
            (release.unwrap_or_default() + &place(incident)).into(),
            outside.unwrap_or_default()
                + triage.unwrap_or_default()
                + incident.lead_id()
                + others.unwrap_or_default()
                + lost.unwrap_or_default(),
        ];
        table.row(cells.into_iter().skip(skipped));
    }
    table
}
