//! The report's page: verdicts and incidents first, then jobs, readiness, flakes and what the data covers.

mod grid;
mod incident;

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::{Value, context};

use super::{news, overview};
use crate::analysis::report::{Event, Report, Standing};
use crate::gate::{Effect, Reason};
use crate::model::{Incident, Payload, State, words};
use crate::render::format::html;
use crate::render::{Block, Document, Render, Text, harmless};

/// The groups that the page sorts incidents into, in order.
const STANDINGS: [&str; 5] = ["new", "continuing", "recovered", "stale", "withdrawn"];
/// How many of a verdict's most serious reasons show before it is unfolded, and how much of each.
const REASONS: usize = 3;
const REASON_CHARS: usize = 110;

pub fn page(report: &Report) -> Result<String> {
    let (listing, overview) = (&report.listing, &report.overview);
    let reasons = overview.streams.iter().flat_map(|stream| &stream.newest.reasons);
    let blocking: BTreeSet<_> = reasons.filter(|it| it.effect == Effect::Blocks).flat_map(|it| &it.incident).collect();
    let mut cards = vec![];
    for (incident, story) in listing.incidents.iter().zip(&overview.stories) {
        let event = report.news.items.iter().find(|item| item.id == incident.id).map(|item| item.event);
        let standing = match incident.state {
            State::Open => usize::from(event.is_none()),
            State::Recovered => 2,
            State::Stale => 3,
            State::Withdrawn => 4,
        };
        let news = event.and_then(|event| match (event, incident.state) {
            (Event::Opened, State::Open) => None,
            (Event::Reopened, _) => Some("reopened"),
            _ => Some("since last report"),
        });
        let blocks = blocking.contains(&incident.id);
        let card = incident::card(incident, story)?;
        let card = context! { standing => STANDINGS[standing], event => news, blocks => blocks, ..card };
        cards.push(((standing, !blocks), card));
    }
    cards.sort_by_key(|(order, _)| *order);
    let shown =
        STANDINGS.iter().enumerate().filter(|(_, name)| **name != "withdrawn" || listing.count(State::Withdrawn) > 0);
    let states = shown.map(|(standing, &name)| {
        context! { name => name, count => cards.iter().filter(|(order, _)| order.0 == standing).count() }
    });

    let mut freshness = Document::default();
    overview::freshness(&overview.freshness, &mut freshness);
    let values = context! {
        title => format!("CI report of {}", report.date.date()),
        freshness => &freshness,
        gap => overview::gap(report),
        streams => Value::from_iter(overview.streams.iter().map(|it| stream(it, &listing.incidents))),
        news => headline(report),
        states => Value::from_iter(states),
        variants => Value::from_iter(BTreeSet::from_iter(listing.incidents.iter().flat_map(incident::variants))),
        cards => Value::from_iter(cards.iter().map(|(_, card)| card.clone())),
        improved => section(&listing.improved()),
        watching => section(&listing.weak_signs()),
        jobs => section(&report.job_health.section()),
        grids => Value::from_iter(overview.grids.iter().map(|it| grid::grid(it, &listing.incidents))),
        flakes => section(&overview::flakes(overview)),
        data => &data(report),
        warnings => section(&listing.cautions()),
    };
    html::render("report.html", values)
}

fn stream(Standing { newest, last_fit_to_ship, .. }: &Standing, incidents: &[Incident]) -> Value {
    let gravest = newest.reasons.chunk_by(|a, b| a.effect == b.effect).next().unwrap_or_default();
    let brief = |reason: &Reason| {
        let incident = incidents.iter().find(|incident| reason.incident.as_ref() == Some(&incident.id));
        let text = incident.map_or(&*reason.text, |incident| incident.lead());
        context! { incident => incident.map(|it| &*it.id), text => harmless(&words::excerpt(text, REASON_CHARS)) }
    };
    let decisive = gravest.iter().filter(|reason| reason.effect <= Effect::Holds);
    let mut reasons = newest.document();
    reasons.blocks.retain(|block| !matches!(block, Block::Heading(_)));
    let count = |effects: &[Effect]| newest.reasons.iter().filter(|it| effects.contains(&it.effect)).count();
    let counts = [
        (count(&[Effect::Blocks]), "reason", " to block"),
        (count(&[Effect::Holds]), "open question", ""),
        (count(&[Effect::Warns]), "warning", ""),
        (count(&[Effect::Notes]), "note", ""),
    ];
    let counts = counts.iter().filter(|it| it.0 > 0).map(|&(count, noun, end)| words::count(count, noun) + end);
    let footer = match last_fit_to_ship {
        Some(name) if *name == newest.payload => format!("The newest {} is fit to ship.", Payload::noun(name)),
        Some(name) => format!("Last fit to ship: {}", Payload::short_name(name)),
        None => format!("No {} in view is fit to ship.", Payload::noun(&newest.payload)),
    };
    context! {
        payload => harmless(Payload::short_name(&newest.payload)),
        verdict => newest.verdict.name(),
        gravest => Value::from_iter(decisive.take(REASONS).map(brief)),
        count => words::list(counts, "and"),
        reasons => &reasons,
        footer => harmless(&footer),
    }
}

fn headline(Report { news, listing, .. }: &Report) -> Text {
    let none = match listing.releases.iter().filter(|release| release.too_little_history).count() {
        _ if !listing.incidents.is_empty() => Text::default(),
        young if young == listing.releases.len() => Text::warning("There is too little history to judge. "),
        0 => Text::good("No incidents. "),
        _ => Text::good("No incidents where there is enough history. "),
    };
    none + match news.since {
        None if listing.count(State::Open) == 0 => Text::dim("This is the first report."),
        None => Text::dim("This is the first report, so every open incident is new."),
        Some(since) if news.items.is_empty() => Text::dim(news::headline(news, since)),
        Some(since) => Text::strong(news::headline(news, since)),
    }
}

/// Splits a document into its opening heading and the rest. `None` if it does not open with a heading.
fn section(document: &Document) -> Option<Value> {
    let [Block::Heading(title), rest @ ..] = &document.blocks[..] else { return None };
    Some(context! { title => title.plain(), body => &Document { blocks: rest.to_vec() } })
}

/// What each release was judged on, and what could not be read.
fn data(report: &Report) -> Document {
    let mut document = report.listing.coverage();
    document.bullets(report.refused.iter().map(|it| Text::bad("Not read: ") + format!("{}: {}", it.source, it.cause)));
    document
}
