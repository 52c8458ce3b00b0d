//! Makes plain text fit a number of terminal columns.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The byte ranges of the lines that `text` wraps to. A word wider than a line is split only if `split_words`.
pub(super) fn wrap(text: &str, width: usize, split_words: bool) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = 0;
    while text[start..].width() > width {
        let rest = &text[start..];
        let fits = head(rest, width).len().max(rest.ceil_char_boundary(1));
        let space = if rest[fits..].starts_with(' ') { Some(fits) } else { rest[..fits].rfind(' ') };
        let end = match space.filter(|&at| at > 0) {
            Some(at) => at,
            None if split_words => rest[..fits].rfind(['-', '/', '_', ',']).map_or(fits, |at| at + 1),
            None => rest[fits..].find(' ').map_or(rest.len(), |at| fits + at),
        };
        lines.push(start..start + end);
        start = text.len() - rest[end..].trim_start_matches(' ').len();
    }
    if start < text.len() || lines.is_empty() {
        lines.push(start..text.len());
    }
    lines
}

/// A short form for each name that is wider than `width`, unless it would read the same as another name's.
pub(super) fn shorten<'a>(names: impl IntoIterator<Item = &'a str>, width: usize) -> BTreeMap<&'a str, String> {
    let names: Vec<&str> = names.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    let mut owners: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (index, &name) in names.iter().enumerate().filter(|(_, name)| name.width() > width) {
        // In sorted order, the name that starts most like this one is next to it.
        let neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| names.get(index));
        let shared = neighbours.map(|other| shared_start(name, other)).max().unwrap_or(0);
        owners.entry(around(name, shared, width)).or_default().push(name);
    }
    owners.into_iter().filter(|(_, names)| names.len() == 1).map(|(short, names)| (names[0], short)).collect()
}

fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// `name` cut to `width` so that its start and the word at byte `telling` stay.
fn around(name: &str, telling: usize, width: usize) -> String {
    let room = width.saturating_sub(1);
    let start = head(name, room * 2 / 3);
    if telling + room / 6 < start.len() {
        return format!("{start}…{}", tail(name, room - start.width()));
    }
    let start = head(name, room / 4);
    let room = room - start.width();
    let lead = tail(&name[..telling], room / 3);
    let word = telling - lead.len() + lead.rfind([' ', '-', '/', '.', '_', ':']).map_or(0, |at| at + 1);
    if name[word..].width() <= room {
        format!("{start}…{}", tail(name, room))
    } else {
        format!("{start}…{}…", head(&name[word.max(start.len())..], room.saturating_sub(1)))
    }
}

fn head(text: &str, width: usize) -> &str {
    &text[..bytes_within(text.chars(), width)]
}

fn tail(text: &str, width: usize) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), width)..]
}

fn bytes_within(chars: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = chars.take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str, width: usize, split_words: bool) -> Vec<&str> {
        wrap(text, width, split_words).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_counts_wide_characters() {
        assert_eq!(lines("one two three", 7, true), ["one two", "three"]);
        assert_eq!(lines("日本語の試験", 5, true), ["日本", "語の", "試験"]);
        assert_eq!(lines("see https://example.com/x now", 8, false), ["see", "https://example.com/x", "now"]);
        assert_eq!(lines("", 8, true), [""]);
    }

    #[test]
    fn short_names_keep_the_word_that_differs() {
        let name = |word| format!("[sig-storage] In-tree volumes [Driver: {word}] should store data [Suite:parallel]");
        let (nfs, iscsi) = (name("nfs"), name("iscsi"));
        let short = shorten([nfs.as_str(), &iscsi, "fits"], 30);
        assert!(short[nfs.as_str()].contains("nfs") && short[iscsi.as_str()].contains("iscsi"), "{short:?}");
        assert!(short.values().all(|name| name.width() <= 30));
        assert_eq!(short.len(), 2);
    }

    #[test]
    fn names_that_would_read_alike_stay_whole() {
        let name = |a, b| format!("{0} {a} {0} {b}", "word ".repeat(10));
        let names = [name("a", "x"), name("a", "y"), name("b", "x"), name("b", "y")];
        assert!(shorten(names.iter().map(String::as_str), 20).is_empty());
    }
}
