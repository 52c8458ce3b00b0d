//! The result of `onset search`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::analysis::search::{Hit, Place, Scanned, Search, Share};
use crate::model::words::{self, count, thousands};
use crate::model::{Payload, Time};
use crate::render::{Column, Document, Render, Table, Text};

impl Render for Search {
    fn document(&self) -> Document {
        let (mut document, found) = (Document::default(), &self.found);
        let times = if self.min_count > 1 {
            format!(" at least {} times{}", self.min_count, if self.per_file { " in one place" } else { "" })
        } else {
            String::new()
        };
        let verb = if found.total.matching_runs == 1 { "has" } else { "have" };
        let (matching, runs) = (thousands(found.total.matching_runs), count(found.total.runs, "run"));
        let share = words::percent(found.total.fraction());
        document.paragraph(Text::strong(format!("{matching} of {runs} ({share}) {verb} \"{}\"{times}.", self.text)));
        document.fields(self.facts());
        if !found.matches.is_empty() {
            self.variants(&mut document);
            self.jobs(&mut document);
            self.tests_and_files(&mut document);
            document.heading("Newest runs").bullets(found.matches.iter().take(self.limit).map(example));
            self.more(&mut document, found.matches.len(), "run");
        }
        if let Some(Scanned { unread, .. }) = found.artifacts.as_ref().filter(|scanned| !scanned.unread.is_empty()) {
            document.heading("Could not be read").bullets(unread.iter().take(self.limit).map(ToString::to_string));
            self.more(&mut document, unread.len(), "error");
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let titles = "job,run_id,started_at,release,payload,pr,url,count,test,file,line,text";
        let mut table = Table::new(titles.split(',').map(Column::fixed));
        for hit in &self.found.matches {
            let Some(place) = hit.places.first() else { continue };
            let cell = |value: &Option<String>| value.clone().unwrap_or_default();
            let run = [hit.job.clone(), hit.run_id.clone(), hit.started_at.rfc3339()];
            let details = [&hit.release, &hit.payload, &hit.pr, &hit.url].map(cell);
            let line = cell(&place.line.map(|line| line.to_string()));
            let first = [hit.count.to_string(), cell(&place.test), cell(&place.file), line, place.text.clone()];
            table.row(run.into_iter().chain(details).chain(first));
        }
        Some(table)
    }
}

impl Search {
    fn facts(&self) -> Vec<(&'static str, Text)> {
        let found = &self.found;
        let seen = |hit: &Hit| {
            let payload = hit
                .payload
                .as_ref()
                .map(|payload| format!(", on {} {payload}", Payload::noun(payload)))
                .unwrap_or_default();
            Text::link(format!("{} UTC{payload}", hit.started_at), hit.url.as_deref())
        };
        let mut facts = Vec::new();
        facts.extend(found.matches.last().map(|hit| ("First seen", seen(hit))));
        facts.extend(found.matches.first().map(|hit| ("Last seen", seen(hit))));
        facts.push(("Searched", format!("runs from {} to {} UTC", self.from, self.to).into()));
        if found.runs_below_min_count > 0 {
            facts.push(("Fewer times", count(found.runs_below_min_count, "run").into()));
        }
        let blank = Text::from(format!("{} had no text to search", count(found.runs_without_text, "run")));
        let failed = match found.failed_runs_without_text {
            0 if found.runs_without_text == 0 => Text::default(),
            0 => "; no test failed in them".into(),
            failed => Text::warning(format!("; {} of them failed without a message", thousands(failed))),
        };
        facts.push(("No text", blank + failed));
        facts.extend(found.artifacts.as_ref().map(|scanned| ("Artifacts", artifacts(scanned))));
        facts
    }

    fn variants(&self, document: &mut Document) {
        let mut table = Table::new([Column::fixed("Variant"), Column::prose("Seen in"), Column::prose("Not seen in")]);
        for (dimension, values) in self.found.variants.iter().filter(|(_, values)| values.len() > 1) {
            let seen: Vec<_> = ranked(values).iter().map(|(value, share)| format!("{value} {}", rate(share))).collect();
            let unseen = values.iter().filter(|(_, share)| share.matching_runs == 0);
            let unseen: Vec<_> =
                unseen.map(|(value, share)| format!("{value} (0/{})", thousands(share.runs))).collect();
            table.row([dimension.clone(), seen.join(", "), unseen.join(", ")]);
        }
        document.table(table);
    }

    fn jobs(&self, document: &mut Document) {
        let jobs = ranked(&self.found.jobs);
        let columns = [Column::number("Runs"), Column::fixed("First"), Column::fixed("Last"), Column::name("Job")];
        let mut table = Table::new(columns);
        for (job, share) in jobs.iter().take(self.limit) {
            let date = |time: Option<Time>| time.map(Time::date).unwrap_or_default();
            table.row([rate(share), date(share.first_seen), date(share.last_seen), job.to_string()]);
        }
        document.heading(format!("In {} of {}", jobs.len(), count(self.found.jobs.len(), "job"))).table(table);
        self.more(document, jobs.len(), "job");
    }

    fn tests_and_files(&self, document: &mut Document) {
        let mut runs = BTreeMap::<&str, usize>::new();
        for place in self.found.matches.iter().flat_map(|hit| &hit.places) {
            *runs.entry(name(place)).or_default() += 1;
        }
        let mut runs: Vec<_> = runs.into_iter().collect();
        runs.sort_by_key(|&(_, runs)| Reverse(runs));
        let (title, noun) = if self.found.artifacts.is_some() { ("Test or file", "place") } else { ("Test", "test") };
        let mut table = Table::new([Column::number("Runs"), Column::name(title)]);
        runs.iter().take(self.limit).for_each(|&(name, runs)| table.row([thousands(runs), name.into()]));
        document.heading(format!("In {}", count(runs.len(), noun))).table(table);
        self.more(document, runs.len(), noun);
    }

    fn more(&self, document: &mut Document, all: usize, noun: &str) {
        if all > self.limit {
            let more = count(all - self.limit, &format!("more {noun}"));
            document.paragraph(Text::dim(format!("… and {more}: --limit 0")));
        }
    }
}

/// The entries that have a match, the largest share first.
fn ranked(shares: &BTreeMap<String, Share>) -> Vec<(&String, &Share)> {
    let mut ranked: Vec<_> = shares.iter().filter(|(_, share)| share.matching_runs > 0).collect();
    ranked.sort_by(|(_, a), (_, b)| b.fraction().total_cmp(&a.fraction()));
    ranked
}

fn rate(share: &Share) -> String {
    format!("{} ({}/{})", words::percent(share.fraction()), thousands(share.matching_runs), thousands(share.runs))
}

fn name(place: &Place) -> &str {
    place.test.as_deref().or(place.file.as_deref()).unwrap_or_default()
}

fn run(hit: &Hit) -> Text {
    let pr = hit.pr.as_ref().map(|pr| format!(" (PR {pr})")).unwrap_or_default();
    Text::link(format!("{} {}{pr}", hit.job, hit.run_id), hit.url.as_deref())
}

fn example(hit: &Hit) -> Text {
    let first = hit.places.first().map(|place| match place.line {
        Some(line) => format!("{}:{line}: {}", name(place), place.text),
        None => place.text.clone(),
    });
    Text::from(format!("{} ({}×) {} ", hit.started_at, thousands(hit.count), first.unwrap_or_default()))
        + Text::dim("in ")
        + run(hit)
}

fn artifacts(scanned: &Scanned) -> Text {
    let mut text = Text::from(format!("read {} matching {}", count(scanned.files, "file"), scanned.glob));
    for (runs, what) in [(scanned.runs_without_files, "no such file"), (scanned.runs_not_in_prow, "no link to Prow")] {
        if runs > 0 {
            text = text + format!("; {} had {what}", count(runs, "run"));
        }
    }
    let files = scanned.unread.iter().filter(|unread| unread.file.is_some()).count();
    for (number, noun, verb) in [(files, "file", "read"), (scanned.unread.len() - files, "run", "listed")] {
        if number > 0 {
            text = text + Text::warning(format!("; {} could not be {verb}", count(number, noun)));
        }
    }
    text
}
