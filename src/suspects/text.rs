//! How much a change's words have in common with an incident's.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::revert::without_labels;
use super::terms::{Terms, terms};
use crate::model::words::list;
use crate::model::{Change, ChangeKind, Finding, Message};

/// In a text with more terms than this, each term gets a lower weight.
const SHORT_TEXT: f64 = 60.0;
/// How many shared terms a reason names.
const NAMED: usize = 3;

/// How many of a set of texts have each term.
#[derive(Default)]
struct Frequencies {
    texts: usize,
    having: FxHashMap<String, usize>,
}

impl Frequencies {
    fn add(&mut self, terms: Terms) {
        self.texts += 1;
        terms.into_keys().for_each(|term| *self.having.entry(term).or_default() += 1);
    }

    /// Near 0 for a term that every text has, and 1 for a term that only one text has.
    fn rarity(&self, term: &str) -> f64 {
        let all = self.texts as f64 + 1.0;
        (all / self.having.get(term).map_or(1.0, |&having| having as f64)).ln() / all.ln()
    }
}

/// How common each term is among all changes. A repository's name counts once, however many changes it has.
#[derive(Default)]
pub struct Vocabulary {
    names: Frequencies,
    contents: Frequencies,
}

impl Vocabulary {
    pub fn new<'a>(changes: impl Iterator<Item = &'a Change>) -> Vocabulary {
        let mut vocabulary = Vocabulary::default();
        let mut seen = BTreeSet::new();
        for change in changes {
            if seen.insert(change.repo.as_ref().or(change.component.as_ref())) {
                vocabulary.names.add(names(change).into_iter().flatten().collect());
            }
            if matches!(change.kind, ChangeKind::Pr | ChangeKind::Commit) {
                vocabulary.contents.add(contents(change).into_iter().flatten().collect());
            }
        }
        vocabulary
    }
}

/// The terms of the repository's name (without its owner) and of each component.
fn names(change: &Change) -> Vec<Terms> {
    let repo = change.repo.iter().filter_map(|repo| repo.rsplit('/').next());
    repo.chain(change.component.iter().flat_map(|all| all.split(','))).map(terms).collect()
}

/// The terms of the title and of the paths. A package or image has none, since its title only repeats its name.
fn contents(change: &Change) -> Vec<Terms> {
    match change.kind {
        ChangeKind::Package | ChangeKind::Image => vec![],
        ChangeKind::Pr | ChangeKind::Commit => {
            let without_ending = |path: &String| terms(path.rsplit_once('.').map_or(path, |(start, _)| start));
            vec![terms(&without_labels(&change.title)), change.paths.iter().flat_map(without_ending).collect()]
        }
    }
}

/// An incident's terms. Each has a weight from 0 to 1, and the part of the incident where it was first found, such as
/// "the tests".
#[derive(Default)]
pub struct IncidentTerms(BTreeMap<String, (f64, &'static str)>);

impl IncidentTerms {
    pub fn of(finding: &Finding, messages: &[Message]) -> IncidentTerms {
        let mut found = IncidentTerms::default();
        for value in finding.scope.0.values().flatten() {
            found.add(value, 0.9, "the scope");
        }
        for (place, test) in finding.tests.iter().enumerate() {
            let weight = match place {
                0 => 0.7,
                _ if test.step => 0.2,
                _ => 0.4,
            };
            let name = if test.step { without_step_suite(&test.name) } else { &test.name };
            found.add(name, weight, "the tests");
        }
        for message in messages {
            let text = if message.text.is_empty() { &message.signature } else { &message.text };
            found.add(text, if message.new { 0.5 } else { 0.2 }, "the messages");
        }
        for job in &finding.jobs {
            found.add(job, 0.5 / finding.jobs.len() as f64, "the jobs");
        }
        found
    }

    fn add(&mut self, text: &str, weight: f64, place: &'static str) {
        let terms = terms(text);
        let weight = weight * (SHORT_TEXT / terms.len() as f64).sqrt().min(1.0);
        for term in terms.into_keys() {
            let (so_far, _) = self.0.entry(term).or_insert((0.0, place));
            *so_far += (1.0 - *so_far) * weight;
        }
    }

    /// How similar the change's words are to the incident's (0 or more), and a reason that names the shared words.
    pub fn similarity(&self, change: &Change, vocabulary: &Vocabulary) -> (f64, Option<String>) {
        let names = names(change).into_iter().map(|name| self.shared(name, &vocabulary.names));
        let name = names.max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default();
        let contents = contents(change).into_iter().flat_map(|text| self.shared(text, &vocabulary.contents));
        let mut shared: Vec<SharedTerm> = name.into_iter().chain(contents).collect();
        shared.sort_by(|a, b| b.score.total_cmp(&a.score));
        (total(&shared), reason(&shared))
    }

    fn shared(&self, text: Terms, frequencies: &Frequencies) -> Vec<SharedTerm> {
        let length = (text.len() as f64 + 2.0).sqrt();
        let share = |(term, spelling): (String, String)| {
            let &(weight, place) = self.0.get(&term)?;
            Some(SharedTerm { spelling, place, score: weight * frequencies.rarity(&term) / length })
        };
        text.into_iter().filter_map(share).collect()
    }
}

/// Removes the suite from a step's name. The suite only names the program that ran the step.
fn without_step_suite(name: &str) -> &str {
    ["operator.", "job.", "step graph."].into_iter().find_map(|suite| name.strip_prefix(suite)).unwrap_or(name)
}

struct SharedTerm {
    spelling: String,
    place: &'static str,
    score: f64,
}

fn total(shared: &[SharedTerm]) -> f64 {
    shared.iter().map(|term| term.score).sum()
}

/// A reason that names the highest-scoring terms. It leaves out a word that is part of a pair that it names.
fn reason(shared: &[SharedTerm]) -> Option<String> {
    let within = |part: &SharedTerm, whole: &SharedTerm| {
        part.spelling == whole.spelling || whole.spelling.split(' ').any(|word| word == part.spelling)
    };
    let mut named: Vec<&SharedTerm> = vec![];
    for term in shared {
        if !named.iter().any(|whole| within(term, whole)) {
            named.retain(|part| !within(part, term));
            named.push(term);
        }
    }
    named.truncate(NAMED);
    let places: BTreeSet<&str> = named.iter().map(|term| term.place).collect();
    let words = list(named.iter().map(|term| format!("\"{}\"", term.spelling)), "and");
    (!named.is_empty()).then(|| format!("shares {words} with {}", list(places, "and")))
}
