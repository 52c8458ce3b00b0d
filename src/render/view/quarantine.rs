//! Quarantined tests in words.

use super::phrases::owners;
use crate::analysis::quarantine::{SetAside, Watched};
use crate::model::{Condition, Quarantine, Quarantined, words};
use crate::render::{Column, Document, Render, Table, Text};

impl Render for SetAside {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.bullets(self.tests.iter().map(|it| format!("{}, until {} UTC: {}", it.test, it.expires, it.reason)));
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new(["test", "reason", "expires"].map(Column::fixed));
        self.tests.iter().for_each(|it| table.row([&it.test, &it.reason, &it.expires.rfc3339()]));
        Some(table)
    }
}

pub(super) fn list(all: &[Watched], document: &mut Document) {
    if !all.is_empty() {
        let line = |each: &Watched| Text::strong(&each.standing.quarantine.test) + ": " + details(each);
        document.subheading("Quarantined").bullets(all.iter().map(line));
    }
}

pub(super) fn details(watched: &Watched) -> Text {
    let Quarantined { quarantine, condition, streak, runs_needed, ways, other_failures } = &watched.standing;
    let Quarantine { test, reason, expires, in_force, .. } = quarantine;
    let state = match condition {
        Condition::HardFailure => {
            Text::bad("a hard failure now") + format!(", with {} in a row.", words::count(*streak, "failure"))
        }
        Condition::Healthy if !in_force => Text::good("healthy") + ".",
        Condition::Healthy => {
            let command = format!("onset triage --test {} --unquarantine", words::for_shell(test));
            Text::good("healthy") + format!(" for {} in a row. To release it: {command}", words::count(*streak, "run"))
        }
        Condition::NotRunning => Text::warning("not running") + ", so nothing can show that it is mended.",
        Condition::StillFlaky => {
            let needed = words::count(runs_needed.unwrap_or_default(), "more passing run");
            format!("still flaky; {needed} in a row would show it healthy.").into()
        }
    };
    let term = match in_force {
        true => Text::dim(format!("until {expires} UTC ({reason}); ")),
        false => Text::warning("expired") + Text::dim(format!(" {expires} UTC ({reason}); ")),
    };
    let others = (*other_failures > 0).then(|| {
        Text::warning(format!("{} in a way that this does not cover; ", words::count(*other_failures, "failure")))
    });
    let ask = owners(&watched.owners).map(|names| format!("ask {names}; ")).unwrap_or_default();
    term + Text::dim(covered(ways)) + ask + others.unwrap_or_default() + state
}

fn covered(ways: &[String]) -> String {
    const NAMED: usize = 3;
    let name = |way: &String| match way.is_empty() {
        true => "a failure with no message".into(),
        false => format!("\"{}\"", words::excerpt(way, 60)),
    };
    let more = (ways.len() > NAMED).then(|| words::count(ways.len() - NAMED, "other way"));
    let names = Vec::from_iter(ways.iter().take(NAMED).map(name).chain(more));
    format!("covers {}; ", if names.is_empty() { "no failure".into() } else { names.join(", ") })
}
