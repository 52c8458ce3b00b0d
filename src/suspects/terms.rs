//! Cuts names, titles and messages into terms that can be compared.

use std::collections::BTreeMap;

use once_cell::sync::Lazy;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;

/// Words that are common in English, commit titles or test reports, and so say nothing about the subject.
const STOP_WORDS: &str = "a about after all also an and any are as at be been before but by can could do does for from has \
    have if in into is it its may more must no not of on once only or out over should so than that the their then there \
    this to too up was we were when which while will with without would \
    add added adds allow change changes chore feat fix fixed fixes make merge new remove set support update updated \
    updates use using error errors expected fail failed failure failures pass passed run running test tests src";

/// Maps each term to its spelling in the text. A term is the stem of one word, or the stems of two adjacent words.
pub type Terms = BTreeMap<String, String>;

pub fn terms(text: &str) -> Terms {
    static STOP_SET: Lazy<FxHashSet<&str>> = Lazy::new(|| STOP_WORDS.split(' ').collect());
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Terms::new();
    let mut previous: Option<(String, String)> = None;
    for word in words(text) {
        if STOP_SET.contains(&*word) || is_id_like(&word) {
            previous = None;
            continue;
        }
        let stem = stemmer.stem(&word).into_owned();
        if let Some((first_stem, first)) = previous {
            terms.entry(format!("{first_stem} {stem}")).or_insert_with(|| format!("{first} {word}"));
        }
        if word.chars().count() > 1 {
            terms.entry(stem.clone()).or_insert_with(|| word.clone());
        }
        previous = Some((stem, word));
    }
    terms
}

/// Whether the word is a number, a hash or a generated name. `ipv6` and `k8s` are not.
fn is_id_like(word: &str) -> bool {
    let digits = word.chars().filter(char::is_ascii_digit).count();
    digits > 3 || digits + 1 >= word.len() && digits > 0
}

/// Splits a text into lower-case words, at punctuation and at the case changes in `camelCase` and `HTTPServer`.
fn words(text: &str) -> Vec<String> {
    let mut words = vec![];
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let letters: Vec<char> = run.chars().collect();
        let lower = |place: usize| letters.get(place).is_some_and(|c| c.is_lowercase());
        let mut word = String::new();
        for (place, letter) in letters.iter().enumerate() {
            if place > 0 && letter.is_uppercase() && (lower(place - 1) || lower(place + 1) && lower(place + 2)) {
                words.push(std::mem::take(&mut word));
            }
            word.extend(letter.to_lowercase());
        }
        words.push(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_stemmed() {
        assert_eq!(words("HTTPServer/podIPs_IPv6"), ["http", "server", "pod", "ips", "ipv6"]);
        assert!(terms("Add NetworkPolicies").keys().eq(terms("the network-policy 4711").keys()));
        assert_eq!(Vec::from_iter(terms("cri-o").into_values()), ["cri", "cri o"]);
    }
}
