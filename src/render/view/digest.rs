//! The digest: one short message for a Slack-compatible incoming webhook.

use serde_json::{Value, json};

use super::bisect;
use super::news::{event, tally};
use super::overview::gap;
use super::phrases::{change, improvement, owners, whereabouts};
use crate::analysis::report::{Event, Item, News, Report};
use crate::model::{State, words};
use crate::render::format::slack::{escape, link, literal};

/// How many incidents are shown for each kind of event. Slack folds a long message.
const SHOWN: usize = 5;

/// The digest for an `owner` counts only their incidents.
pub fn digest(news: &News, report: &Report, owner: Option<&str>, report_url: Option<&str>) -> Value {
    let own = report.listing.incidents.iter().filter(|it| owner.is_none_or(|owner| it.is_owned_by(owner)));
    let open = words::count(own.filter(|it| it.state == State::Open).count(), "open incident");
    let title =
        format!("onset{}, {}", owner.map(|it| format!(" for {}", literal(it))).unwrap_or_default(), report.date.date());
    let mut lines = vec![match news.since {
        Some(_) => format!("*{title}: {}* ({open} in all)", tally(news)),
        None => format!("*{title}: first digest, {open}*"),
    }];
    lines.extend(gap(report));
    for group in news.items.chunk_by(|a, b| a.event == b.event) {
        lines.extend(group.iter().take(SHOWN).map(line));
        if group.len() > SHOWN {
            lines.push(format!("… and {} more {}", group.len() - SHOWN, event(group[0].event)));
        }
    }
    lines.extend(news.improvements.iter().take(SHOWN).map(|it| format!("• *improved*: {}", literal(&improvement(it)))));
    lines.extend(link("Full report", report_url));
    json!({ "text": lines.join("\n"), "unfurl_links": false })
}

fn line(Item { event: what, id, incident }: &Item) -> String {
    let others = incident.tests.iter().skip(1).filter(|test| !test.step).count();
    let others = if others > 0 { format!(" and {}", words::count(others, "more test")) } else { String::new() };
    let (test, place) = (literal(incident.lead_id()), literal(&whereabouts(incident)));
    let mut line = format!("• *{id} {}*: {test}{others} in {place}", event(*what));
    if *what == Event::Withdrawn {
        return line + ", since later runs explained it away";
    }
    if *what != Event::Recovered {
        line.extend(
            incident.tests.first().map(|test| format!(", {} {}", incident.kind_in_words(), escape(&change(test)))),
        );
        line.extend(incident.began().map(|onset| format!(", from about {} UTC", onset.estimate)));
    }
    match incident.recovery {
        Some(recovery) => line += &format!(", until about {} UTC", recovery.estimate),
        None => {
            let example = incident.examples.last().and_then(|run| link("a run", run.url.as_deref()));
            line.extend(example.map(|example| format!(" ({example})")));
            line.extend(incident.outside_the_code.iter().map(|why| format!("\n    {}", literal(why))));
            line.extend(owners(&incident.owners).map(|names| format!("\n    Ask {}", literal(&names))));
            if let Some(first) = incident.suspects.first().map(|suspect| &suspect.change) {
                let label = link(&first.label(), first.url.as_deref()).unwrap_or_else(|| literal(&first.label()));
                let all = words::count(incident.suspects.len(), "suspect");
                line += &format!("\n    First of {all}: {label} {}", literal(&first.title));
            }
            line.extend(bisect::advice(incident).iter().map(|(key, text)| format!("\n    {key}: {}", literal(text))));
        }
    }
    line
}
