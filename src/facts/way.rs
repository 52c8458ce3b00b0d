//! Whether a test fails in the way that it failed before.
//!
//! A way is the signature of a failure's message. A signature holds only the start of a long message, which may be a log
//! that every failure of the test shares. So the way of such a message also has its lines, each masked as a signature is.
//! A signature also hides numbers, so a way has those that tell causes apart, such as a status code.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};

/// Two signatures are near if each has this share of its words in the other, and they begin with the same word. Judged.
const NEAR: f64 = 0.6;
/// A way that is near this many known ones belongs with them, since they show that a part of the message varies. Judged.
const FEWEST_NEAR: usize = 2;
/// No more known ways than this are compared word by word. Judged.
const MOST_COMPARED: usize = 50;
/// A number tells causes apart if it had one value in this many failures, and in half of them or more. Judged.
pub const FEWEST_WITH_NUMBER: usize = 3;
/// Begins a way's line that holds a number. No signature has it.
const NUMBER: char = '\t';

/// A number of a message: how many words come before it, and its digits.
pub type Number = (usize, String);

pub fn new<'a>(signature: &str, lines: &BTreeSet<String>, numbers: impl Iterator<Item = &'a Number>) -> String {
    let lines = lines.iter().filter(|line| !line.is_empty()).cloned();
    let numbers = numbers.map(|(place, value)| format!("{NUMBER}{place} {value}"));
    lines.chain(numbers).fold(signature.to_owned(), |way, line| way + "\n" + &line)
}

/// The places of the numbers that seldom change, among the failures that one test has had with one signature.
pub fn telling_places(failures: &[&[Number]]) -> BTreeSet<usize> {
    let mut counts = BTreeMap::<&Number, usize>::new();
    failures.iter().copied().flatten().for_each(|number| *counts.entry(number).or_default() += 1);
    let enough = FEWEST_WITH_NUMBER.max(failures.len().div_ceil(2));
    counts.into_iter().filter(|it| it.1 >= enough).map(|(number, _)| number.0).collect()
}

/// Whether two ways have one signature, and different numbers in one place.
pub fn differ_in_a_number(a: &str, b: &str) -> bool {
    signature(a) == signature(b) && differences(a, b).next().is_some()
}

fn numbers(way: &str) -> impl Iterator<Item = (&str, &str)> {
    way.split('\n').filter_map(|line| line.strip_prefix(NUMBER)?.split_once(' '))
}

/// The places in which two ways have different numbers.
fn differences<'a>(a: &'a str, b: &str) -> impl Iterator<Item = &'a str> {
    numbers(a).filter(move |a| numbers(b).any(|b| a.0 == b.0 && a.1 != b.1)).map(|it| it.0)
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
    let mut same = Vec::from_iter(with_start.copied().filter(|other| signature(other) == own).take(MOST_COMPARED));
    // Another number is another cause, unless the known ones show that it varies.
    let values = BTreeSet::from_iter(same.iter().flat_map(|other| numbers(other)));
    let varies = |place| values.iter().filter(|value| value.0 == place).count() > FEWEST_NEAR;
    same.retain(|other| differences(way, other).all(varies));
    let lines_of = |way| BTreeSet::from_iter(str::split(way, '\n').skip(1).filter(|line| !line.starts_with(NUMBER)));
    let (lines, others) = (lines_of(way), Vec::from_iter(same.iter().map(|other| lines_of(other))));
    // A line that has taken the place of another is another cause. Where the known ones differ so among themselves, only
    // the lines that they share count.
    let shared = others.iter().cloned().reduce(|all, other| &all & &other).unwrap_or_default();
    if others.len() <= FEWEST_NEAR || !shared.is_subset(&lines) {
        same.retain(|other| lines.is_subset(&lines_of(other)) || lines_of(other).is_subset(&lines));
    }
    let others = known.iter().copied().filter(|other| signature(other) != own).take(MOST_COMPARED);
    let near = Vec::from_iter(others.filter(|other| is_near(own, signature(other))));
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
    fn a_number_tells_if_it_seldom_changes() {
        let failure = |status: u32, took: u32| [(1, status.to_string()), (3, took.to_string())];
        let all = [failure(503, 31), failure(503, 12), failure(503, 40), failure(404, 31)];
        let places =
            |count: usize| Vec::from_iter(telling_places(&Vec::from_iter(all[..count].iter().map(|it| &it[..]))));
        assert_eq!([2, 3, 4].map(places), [vec![], vec![1], vec![1]]);

        let way = |numbers: &[Number]| new("got # after # ms", &BTreeSet::new(), numbers.iter());
        let known = way(&all[0][..1]);
        let ways = [way(&all[1]), way(&all[3]), way(&[])];
        assert_eq!(ways.map(|way| is_known(&way, &BTreeSet::from([&*known]))), [true, false, true]);
        let varied = [500, 502, 503].map(|status| way(&failure(status, 0)[..1]));
        assert!(is_known(&way(&all[3]), &varied.iter().map(String::as_str).collect()));
    }

    #[test]
    fn failures_without_messages_match_any_way_and_no_failures_match_none() {
        assert!(is_known("data corrupted", &BTreeSet::from([""])) && !is_known("", &BTreeSet::new()));
    }
}
