//! The digest: one short message for a Slack-compatible incoming webhook.

use serde_json::{Value, json};

use super::news::{event, tally};
use super::overview::gap;
use super::phrases::{change, kind, whereabouts};
use super::{Text, harmless};
use crate::model::{State, words};
use crate::nightly::{Event, Item, News, Report};

/// How many incidents are shown for each kind of event, and how much of a name. Slack folds a long message.
const SHOWN: usize = 5;
const NAME_CHARS: usize = 150;

pub fn digest(news: &News, report: &Report, report_url: Option<&str>) -> Value {
    let open = words::count(report.listing.count(State::Open), "open incident");
    let mut lines = vec![match news.since {
        Some(_) => format!("*onset, {}: {}* ({open} in all)", report.date.date(), tally(news)),
        None => format!("*onset, {}: first digest, {open}*", report.date.date()),
    }];
    lines.extend(gap(report));
    for group in news.items.chunk_by(|a, b| a.event == b.event) {
        lines.extend(group.iter().take(SHOWN).map(line));
        if group.len() > SHOWN {
            lines.push(format!("… and {} more {}", group.len() - SHOWN, event(group[0].event)));
        }
    }
    lines.extend(link("Full report", report_url));
    json!({ "text": lines.join("\n"), "unfurl_links": false })
}

fn line(Item { event: what, id, incident }: &Item) -> String {
    let others = incident.tests.iter().skip(1).filter(|test| !test.step).count();
    let others = if others > 0 { format!(" and {}", words::count(others, "more test")) } else { String::new() };
    let (test, place) = (literal(incident.lead()), literal(&whereabouts(incident)));
    let mut line = format!("• *{id} {}*: {test}{others} in {place}", event(*what));
    if *what != Event::Recovered {
        line.extend(incident.tests.first().map(|test| format!(", {} {}", kind(incident), escape(&change(test)))));
        line.extend(incident.onset.map(|onset| format!(", from about {} UTC", onset.estimate)));
    }
    match incident.recovery {
        Some(recovery) => line += &format!(", until about {} UTC", recovery.estimate),
        None => {
            let example = incident.examples.last().and_then(|run| link("a run", run.url.as_deref()));
            line.extend(example.map(|example| format!(" ({example})")));
            if let Some(first) = incident.suspects.first().map(|suspect| &suspect.change) {
                let label = link(&first.label(), first.url.as_deref()).unwrap_or_else(|| literal(&first.label()));
                let all = words::count(incident.suspects.len(), "suspect");
                line += &format!("\n    First of {all}: {label} {}", literal(&first.title));
            }
        }
    }
    line
}

/// Slack has no escape for `*`, `_` or `~`, but leaves them alone in a code span.
fn literal(text: &str) -> String {
    let text = escape(&words::excerpt(text, NAME_CHARS)).replace('`', "'");
    if text.is_empty() { text } else { format!("`{text}`") }
}

fn link(label: &str, url: Option<&str>) -> Option<String> {
    let url = Text::link(label, url).0.pop()?.link?;
    Some(format!("<{}|{}>", entities(&url).replace('|', "%7C"), escape(&words::excerpt(label, NAME_CHARS))))
}

/// The word joiner is for the services that take a bare `@name` as a mention.
fn escape(text: &str) -> String {
    entities(&harmless(text)).replace('@', "@\u{2060}")
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(literal("<!channel> `*a*`\n& @all"), "`&lt;!channel&gt; '*a*' &amp; @\u{2060}all`");
        let linked = link("a>b", Some("https://example.com/?a|b&c"));
        assert_eq!(linked.as_deref(), Some("<https://example.com/?a%7Cb&amp;c|a&gt;b>"));
        assert_eq!(link("a", Some("!channel")), None);
    }
}
