//! Whether a test fails in the way that it failed before.
//!
//! A way is the signature of a failure's message. A signature holds only the start of a long message, which may be a log
//! that every failure of the test shares. So the way of such a message also has its lines, each masked as a signature is.
//! A way also has the [numbers](super::numbers) that tell causes apart.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

/// Two signatures are near if each has this share of its words in the other, and they begin with the same word. Judged.
const NEAR: f64 = 0.6;
/// A way that is near this many known ones belongs with them, since they show that a part of the message varies. Judged.
const FEWEST_NEAR: usize = 2;
/// No more known ways than this are compared word by word. Judged.
const MOST_COMPARED: usize = 50;
/// Stands before a number's label and before its value. No signature has it.
const NUMBER: char = '\t';

pub fn new<'a>(
    signature: &str,
    lines: &BTreeSet<String>,
    numbers: impl Iterator<Item = (&'a String, &'a String)>,
) -> String {
    let lines = lines.iter().filter(|line| !line.is_empty()).cloned();
    let numbers = numbers.map(|(label, value)| format!("{NUMBER}{label}{NUMBER}{value}"));
    lines.chain(numbers).fold(signature.to_owned(), |way, line| way + "\n" + &line)
}

/// Whether two ways have different numbers under one label.
pub fn differ_in_a_number(a: &str, b: &str) -> bool {
    let numbers = |way| str::rsplit(way, '\n').map_while(|line| line.strip_prefix(NUMBER)?.split_once(NUMBER));
    numbers(a).any(|a| numbers(b).any(|b| a.0 == b.0 && a.1 != b.1))
}

pub fn signature(way: &str) -> &str {
    way.split_once('\n').map_or(way, |(signature, _)| signature)
}

/// Those of the `known` ways that a failure in this `way` repeats. If none of them has a message, they say nothing about
/// the way, and any failure repeats them.
pub fn alike<'a>(way: &str, known: &BTreeSet<&'a str>) -> Vec<&'a str> {
    if known.iter().all(|other| other.is_empty()) {
        return known.iter().copied().collect();
    }
    let own = signature(way);
    let with_start = known.range::<str, _>((Included(own), Unbounded)).take_while(|other| other.starts_with(own));
    let may_be_alike = |other: &&str| !differ_in_a_number(way, other);
    let same = with_start.copied().filter(|other| signature(other) == own).take(MOST_COMPARED);
    let mut same = Vec::from_iter(same.filter(may_be_alike));
    let lines_of = |way| BTreeSet::from_iter(str::split(way, '\n').skip(1).filter(|line| !line.starts_with(NUMBER)));
    let (lines, others) = (lines_of(way), Vec::from_iter(same.iter().map(|other| lines_of(other))));
    // A line that has taken the place of another is another cause. Where the known ones differ so among themselves, only
    // the lines that they share count.
    let shared = others.iter().cloned().reduce(|all, other| &all & &other).unwrap_or_default();
    if others.len() <= FEWEST_NEAR || !shared.is_subset(&lines) {
        same.retain(|other| lines.is_subset(&lines_of(other)) || lines_of(other).is_subset(&lines));
    }
    let others = known.iter().copied().filter(|other| signature(other) != own).take(MOST_COMPARED);
    let near = Vec::from_iter(others.filter(may_be_alike).filter(|other| is_near(own, signature(other))));
    if BTreeSet::from_iter(near.iter().map(|other| signature(other))).len() >= FEWEST_NEAR {
        same.extend(near);
    }
    same.extend(known.get(way).filter(|exact| !same.contains(exact)));
    same
}

/// Whether a failure in this `way` repeats any of the `known` ones.
pub fn is_known(way: &str, known: &BTreeSet<&str>) -> bool {
    known.contains(way) || !alike(way, known).is_empty()
}

/// Whether a try that was retried shows how a test fails in this `way`. Many tools keep no message of such a try, and then
/// it shows nothing about a failure that has one.
pub fn retry_shows(retry: &str, way: &str) -> bool {
    !retry.is_empty() || way.is_empty()
}

fn is_near(a: &str, b: &str) -> bool {
    if a.split(' ').next() != b.split(' ').next() {
        return false;
    }
    let [a, b] = [a, b].map(|text| BTreeSet::from_iter(text.split(' ')));
    a.intersection(&b).count() as f64 >= NEAR * a.len().max(b.len()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_is_known_if_it_was_seen_or_differs_only_where_the_known_ones_do() {
        let known = BTreeSet::from(["no answer from mail", "no answer from search", "KeyError: 'user'"]);
        let ways = ["KeyError: 'user'", "no answer from billing", "KeyError: 'price'", "data corrupted", ""];
        assert_eq!(ways.map(|way| is_known(way, &known)), [true, true, false, false, false]);
        assert!(!is_known("no answer from billing", &BTreeSet::from(["no answer from mail"])));
    }

    #[test]
    fn behind_one_signature_a_line_in_the_place_of_another_is_another_way() {
        let ways = ["log\ntimeout", "log\nnoise\ntimeout", "log\nwrong owner", "log"];
        assert_eq!(ways.map(|way| is_known(way, &BTreeSet::from(["log\ntimeout"]))), [true, true, false, true]);
        let noisy = BTreeSet::from(["log\na\ntimeout", "log\nb\ntimeout", "log\nc\ntimeout"]);
        assert_eq!(["log\nd\ntimeout", "log\nd\nwrong owner"].map(|way| is_known(way, &noisy)), [true, false]);
    }

    #[test]
    fn another_number_is_another_way_even_where_a_word_varies() {
        let way = |user: &str, status: Option<i64>| {
            new(
                &format!("login of {user} got #"),
                &BTreeSet::new(),
                [&"got".to_owned()].into_iter().zip(&status.map(|it| it.to_string())),
            )
        };
        let known = [way("ann", Some(503)), way("bob", Some(503))];
        let ways = [
            way("ann", Some(503)),
            way("eve", Some(503)),
            way("ann", None),
            way("ann", Some(404)),
            way("eve", Some(404)),
        ];
        let known = known.iter().map(String::as_str).collect();
        assert_eq!(ways.map(|way| is_known(&way, &known)), [true, true, true, false, false]);
    }

    #[test]
    fn failures_without_messages_match_any_way_and_no_failures_match_none() {
        assert!(is_known("data corrupted", &BTreeSet::from([""])) && !is_known("", &BTreeSet::new()));
    }
}
