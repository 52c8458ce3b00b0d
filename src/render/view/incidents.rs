//! The result of `onset detect`: a table of the incidents, then the first few in words.

use super::change::exact;
use super::incident::describe;
use super::phrases::{change, cost, improvement, owners, state};
use super::triage;
use crate::analysis::report::Story;
use crate::analysis::{Listing, place};
use crate::model::{Incident, Interval, State, Time, words};
use crate::render::{Block, Column, Document, Render, Table, Text};

/// How many incidents are described in full below the table, and how many weak signs are shown.
const DESCRIBED: usize = 5;
const WATCHED: usize = 10;
/// How many a report describes.
const REPORTED: usize = 25;
/// A first screen describes up to the first number of incidents. Of more, it lists the second number and describes none.
const FIRST_SCREEN: [usize; 2] = [3, 5];
const NAME_CHARS: usize = 100;
pub(super) const ORDER: &str = "Failures in jobs that can block come first, then other failures, then retries and slowdowns, \
                                each by the runs lost of late.";

impl Listing {
    /// What to do today, the worst incidents, and how to see the rest.
    pub fn first_screen(&self) -> Document {
        if self.incidents.len() <= FIRST_SCREEN[0] {
            return self.document();
        }
        let (mut document, shown) =
            (self.summary(self.brief_coverage()), &self.incidents[..self.incidents.len().min(FIRST_SCREEN[1])]);
        document
            .table(overview(shown, self.releases.len() > 1, NAME_CHARS))
            .bullets(self.warnings.iter().take(FIRST_SCREEN[0]).map(Text::warning));
        let rest = [
            (self.incidents.len() - shown.len(), "more incident"),
            (self.watching.len(), "weak sign"),
            (self.improvements.len(), "improvement"),
            (self.silent_jobs.len(), "silent job"),
            (self.warnings.len().saturating_sub(FIRST_SCREEN[0]), "more warning"),
        ];
        let rest = rest.into_iter().filter(|it| it.0 > 0).map(|(count, noun)| words::count(count, noun));
        let rest = words::list(rest.chain(["the details".into()]), "and");
        document.paragraph(Text::dim(format!("`onset detect --full` adds {rest}.")));
        document
    }

    fn brief_coverage(&self) -> Document {
        let Some(as_of) = self.as_of.filter(|_| self.releases.len() > 2) else { return self.coverage() };
        let (mut document, runs) = (Document::default(), self.releases.iter().map(|it| it.runs).sum::<usize>());
        let releases = self.releases.chunk_by(|a, b| a.release == b.release).count();
        document.paragraph(format!(
            "{} as of {as_of} UTC: {}.",
            words::count(releases, "release"),
            words::count(runs, "run")
        ));
        document
    }

    /// Adds how many incidents there are, and where to start. There must be some.
    fn summary(&self, mut document: Document) -> Document {
        let counts = State::ALL.into_iter().filter(|&state| state != State::Withdrawn || self.count(state) > 0);
        let counts = Vec::from_iter(counts.map(|state| format!("{} {}", self.count(state), state.name())));
        document.heading(format!("Incidents: {}", counts.join(", "))).paragraph(Text::strong("Today: ") + self.today());
        document
    }

    fn today(&self) -> String {
        let open = || self.incidents.iter().filter(|it| it.state == State::Open);
        let Some(first) = open().find(|it| it.triage.is_none()) else {
            return if open().next().is_some() { "every open incident has been triaged." } else { "nothing is open." }
                .into();
        };
        let cost = (first.cost.lost > 0)
            .then(|| format!(", with {} in {}", cost(first), words::count(first.cost.days, "day")));
        let ask = owners(&first.owners).map(|names| format!("Ask {names}. ")).unwrap_or_default();
        let id = &first.id;
        let next = match first.bisect.as_ref().filter(|it| it.culprit.is_none() && first.outside_the_code.is_none()) {
            Some(_) => format!("`onset detect {id}` describes it, and `onset bisect {id}` finds its cause."),
            None => format!("`onset detect {id}` describes it, and `onset triage {id} --bug URL` marks it as taken."),
        };
        format!("start with {id}{}. {ask}{next}", cost.unwrap_or_default())
    }

    /// Given a report's `stories`, this describes more incidents, each below its summary.
    pub(super) fn told_with(&self, stories: &[Story]) -> Document {
        let mut document = self.coverage();
        if !self.incidents.is_empty() {
            document = self.summary(document);
            document.table(overview(&self.incidents, self.releases.len() > 1, usize::MAX));
            if self.incidents.len() > 1 {
                document.paragraph(Text::dim(ORDER));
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
        let described = self.incidents.len().min(stories.len().clamp(DESCRIBED, REPORTED));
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
            document.table(overview(&self.watching[..shown], self.releases.len() > 1, usize::MAX));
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
fn overview(incidents: &[Incident], with_release: bool, name_chars: usize) -> Table {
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
            incident.kind_in_words().into(),
            incident.tests.first().map(change).unwrap_or_default().into(),
            incident.began().map_or(Text::dim("-"), |onset| onset.estimate.date().into()),
            (release.unwrap_or_default() + if incident.presubmits { "PRs, " } else { "" } + &place(incident)).into(),
            outside.unwrap_or_default()
                + triage.unwrap_or_default()
                + start(incident.lead_id(), name_chars)
                + others.unwrap_or_default()
                + lost.unwrap_or_default(),
        ];
        table.row(cells.into_iter().skip(skipped));
    }
    table
}

/// The first `most` characters, which tell more of a long name than its last do.
fn start(name: &str, most: usize) -> String {
    name.char_indices().nth(most).map_or(name.into(), |(end, _)| format!("{}…", &name[..end]))
}
