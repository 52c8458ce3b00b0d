//! The report's page: verdicts and incidents first, then jobs, readiness, flakes and what the data covers.

mod directory;
mod grid;
mod incident;
mod listed;

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::{Value, context};

use self::listed::{Listed, STANDINGS};
use super::incidents::ORDER;
use super::{news, overview};
use crate::analysis::report::{Event, Report, Standing};
use crate::gate::{Effect, Reason};
use crate::model::{Incident, Payload, State, words};
use crate::render::format::html;
use crate::render::{Block, Document, Render, Text, harmless};

/// How many of a verdict's most serious reasons show before it is unfolded, and how much of each.
const REASONS: usize = 3;
const REASON_CHARS: usize = 110;
/// The most incidents that get a card, and the most bytes of the page without its tests. Fewer get one if they are large.
const MOST_CARDS: usize = 150;
const CELLS_FOR_A_CARD: usize = 30;
const MOST_BYTES: usize = 1_400_000;
/// The most rows of a verdict's lists.
const ROWS: usize = 60;

pub fn page(report: &Report) -> Result<String> {
    let (listed, mut most_cards) = (listed::all(report), MOST_CARDS);
    let (tests, more_tests) = directory::pack(&report.overview, &listed)?;
    let all_tests = words::count(report.overview.directory.tests.len(), "test");
    let more_tests = (more_tests > 0).then(|| format!("{} of {all_tests}", words::thousands(more_tests)));
    loop {
        // Base64 has no markup.
        let packed = context! { tests => Value::from_safe_string(tests.clone()), more_tests => more_tests.as_deref() };
        let page = html::render("report.html", context! { ..packed, ..values(report, &listed, most_cards)? })?;
        if page.len() - tests.len() <= MOST_BYTES || most_cards == 1 {
            return Ok(page);
        }
        most_cards = most_cards * 2 / 3;
    }
}

/// All but the tests. The grids shrink with the number of cards.
fn values(report: &Report, listed: &[Listed], most_cards: usize) -> Result<Value> {
    let (listing, overview) = (&report.listing, &report.overview);
    let card = |Listed { incident, story, event, blocks, facets }: &Listed| {
        let news = event.and_then(|event| match (event, incident.state) {
            (Event::Opened, State::Open) => None,
            (Event::Reopened, _) => Some("reopened"),
            _ => Some("since last report"),
        });
        let release = Some(&*facets.release).filter(|_| overview.grids.len() > 1);
        let (variants, components) = (&*facets.variants, &*facets.components);
        let facets = context! { variants => variants, components => components, release => &*facets.release, state => facets.state };
        Ok(
            context! { facets => facets, release => release, event => news, blocks => *blocks, ..incident::card(incident, story)? },
        )
    };
    let cards = listed.iter().take(most_cards).map(card).collect::<Result<Vec<_>>>()?;
    let count = |name: &str| listed.iter().filter(|it| it.facets.state == name).count();
    let states = STANDINGS.into_iter().filter(|&name| name != "withdrawn" || count(name) > 0);
    let states = states.map(|name| context! { name => name, count => count(name) });
    let columns: usize = overview.grids.iter().map(|grid| grid.columns.len() + 1).sum();
    let rows = (most_cards * CELLS_FOR_A_CARD / columns.max(1)).min(most_cards);
    let mut freshness = Document::default();
    overview::basis(overview, &mut freshness);
    Ok(context! {
        title => format!("CI report of {}", report.date.date()),
        freshness => &freshness,
        gap => overview::gap(report),
        streams => Value::from_iter(overview.streams.iter().map(|it| stream(it, &listing.incidents))),
        news => headline(report),
        states => Value::from_iter(states),
        variants => Value::from_iter(BTreeSet::from_iter(listed.iter().flat_map(|it| it.facets.variants.lines()))),
        cards => Value::from_iter(cards.iter().cloned()),
        more_cards => (cards.len() < listing.incidents.len()).then(|| words::thousands(listing.incidents.len() - cards.len())),
        order => ORDER,
        improved => section(&listing.improved()),
        watching => section(&listing.weak_signs()),
        jobs => section(&report.job_health.section()),
        grids => Value::from_iter(overview.grids.iter().map(|it| grid::grid(it, &listing.incidents, overview.grids.len() > 1, rows))),
        flakes => section(&overview::flakes(overview)),
        data => &data(report),
        warnings => section(&listing.cautions()),
    })
}

fn stream(Standing { newest, last_fit_to_ship, .. }: &Standing, incidents: &[Incident]) -> Value {
    let gravest = newest.reasons.chunk_by(|a, b| a.effect == b.effect).next().unwrap_or_default();
    let brief = |reason: &Reason| {
        let incident = incidents.iter().find(|incident| reason.incident.as_ref() == Some(&incident.id));
        let text = incident.map_or(&*reason.text, |incident| incident.lead());
        context! { incident => incident.map(|it| &*it.id), text => harmless(&words::excerpt(text, REASON_CHARS)) }
    };
    let decisive = gravest.iter().filter(|reason| reason.effect <= Effect::Holds);
    let mut reasons = newest.document().cut(ROWS, "`onset gate`");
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
    document.cut(ROWS, "report.json")
}
