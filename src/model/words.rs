//! How numbers and lists are worded for people, so that every command says them alike.

use super::{Counts, DAY, HOUR};

/// A share from 0 to 1 as `85%`. Only none is `0%` and only all is `100%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        value if value > 0.0 && value < 0.1 => "<0.1%".into(),
        value if value > 99.9 && value < 100.0 => ">99.9%".into(),
        value if (value > 0.0 && value < 0.95) || (value > 99.05 && value < 100.0) => format!("{value:.1}%"),
        value => format!("{value:.0}%"),
    }
}

/// A pass rate as `85%`, or `-` when nothing ran.
pub fn rate(counts: Counts) -> String {
    counts.rate().map_or_else(|| "-".into(), percent)
}

/// A pass rate with its counts, as `85% (357/420)`.
pub fn rate_of(counts: Counts) -> String {
    if counts.runs == 0 { "no runs".into() } else { format!("{} ({}/{})", rate(counts), counts.passes, counts.runs) }
}

/// The rest of a text that begins with a terminal's colour code.
pub fn after_colour_code(text: &str) -> Option<&str> {
    text.strip_prefix("\x1b[")?.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')
}

/// A whole number as `5,957,002`.
pub fn thousands(number: impl TryInto<u64>) -> String {
    let mut digits = number.try_into().unwrap_or_default().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A number and a noun with a regular plural, as `1 run`, `1,200 runs` or `2 retries`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or_default();
    let noun = match noun.strip_suffix('y') {
        _ if number == 1 => noun.to_owned(),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| noun.ends_with(end)) => format!("{noun}es"),
        _ => format!("{noun}s"),
    };
    format!("{} {noun}", thousands(number))
}

/// How long something took, as `0.35 s`, `5.2 s`, `2 min 5 s` or `1 h 30 min`.
pub fn seconds(seconds: f64) -> String {
    let pair = |sixtieths: u64, large: &str, small: &str| match sixtieths % 60 {
        0 => format!("{} {large}", sixtieths / 60),
        rest => format!("{} {large} {rest} {small}", sixtieths / 60),
    };
    match seconds {
        ..0.995 => format!("{seconds:.2} s"),
        ..9.95 => format!("{seconds:.1} s"),
        ..59.5 => format!("{seconds:.0} s"),
        ..3599.5 => pair(seconds.round() as u64, "min", "s"),
        _ => pair((seconds / 60.0).round() as u64, "h", "min"),
    }
}

/// A stretch of time in milliseconds, rounded, as `40 minutes`, `14 hours` or `7 days`.
pub fn span(millis: i64) -> String {
    let (unit, noun) = match millis {
        _ if millis >= 3 * DAY || (millis > 0 && millis % DAY == 0) => (DAY, "day"),
        _ if millis >= 2 * HOUR || millis == HOUR => (HOUR, "hour"),
        _ => (HOUR / 60, "minute"),
    };
    count(millis.saturating_add(unit / 2) / unit, noun)
}

/// A p-value as `0.04`, `0.003` or `3e-126`.
pub fn p_value(p: f64) -> String {
    match p {
        ..1e-300 => "<1e-300".into(),
        ..0.001 => format!("{p:.0e}"),
        ..0.01 => format!("{p:.3}"),
        _ => format!("{p:.2}"),
    }
}

/// A size as `512 B`, `1.5 kB` or `12.0 MB`.
pub fn bytes(size: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let unit = units.into_iter().find(|&(scale, _)| size as f64 >= scale);
    unit.map_or_else(|| format!("{size} B"), |(scale, name)| format!("{:.1} {name}", size as f64 / scale))
}

/// A long text on one line and cut to about `limit` characters, keeping both ends.
pub fn excerpt(text: &str, limit: usize) -> String {
    let line: Vec<char> = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    if line.len() <= limit {
        return line.into_iter().collect();
    }
    line[..limit * 2 / 3].iter().chain(&[' ', '…', ' ']).chain(&line[line.len() - limit / 3..]).collect()
}

/// The lines of a text with their indentation. Of more than `limit`, the middle ones are left out, as is the middle of a
/// very long line.
pub fn lines(text: &str, limit: usize) -> Vec<String> {
    const LINE_CHARS: usize = 300;
    let line = |line: &str| {
        let line = line.trim_end().replace('\t', "    ");
        if line.chars().count() > LINE_CHARS { excerpt(&line, LINE_CHARS) } else { line }
    };
    let mut lines = Vec::from_iter(text.trim_end().lines().skip_while(|line| line.trim().is_empty()).map(line));
    if lines.len() > limit {
        let left_out = limit / 2..lines.len() - limit / 2;
        lines.splice(left_out.clone(), [format!("… {} …", count(left_out.len(), "more line"))]);
    }
    lines
}

/// Items as `a, b and c`, where `joint` is `and` or `or`.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>, joint: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {joint} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The first `most` of the names as a [`list`] with `and`, which ends with how many more there are.
pub fn list_first(names: &[String], most: usize) -> String {
    let more = (names.len() > most).then(|| format!("{} more", names.len() - most));
    list(names.iter().take(most).cloned().chain(more), "and")
}

/// A path, and what is left of it after each `/`.
pub fn path_ends(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |rest| Some(rest.split_once('/')?.1))
}

/// A word of a shell command, quoted if it needs to be.
pub fn for_shell(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).map(String::from).unwrap_or_default()
}

/// Up to three of `known` that `typed` may have meant, the likeliest first.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::normalized_damerau_levenshtein(&typed, &name) + f64::from(name.contains(&typed))
    };
    let mut scored: Vec<_> =
        known.into_iter().map(|name| (likeness(name), name)).filter(|&(score, _)| score >= 0.6).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// `; did you mean a or b?` to end an error with, or nothing when none of `known` is close.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let close = closest(typed, known);
    if close.is_empty() { String::new() } else { format!("; did you mean {}?", list(close, "or")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_hides_a_failure_or_a_pass() {
        let shares = [0.0, 0.0001, 0.004, 0.029, 0.85, 0.996, 0.9999, 1.0];
        assert_eq!(shares.map(percent), ["0%", "<0.1%", "0.4%", "3%", "85%", "99.6%", ">99.9%", "100%"]);
    }

    #[test]
    fn counts_have_separators_and_plurals() {
        assert_eq!([0, 999, 1000, 123_456, 5_957_002].map(thousands), ["0", "999", "1,000", "123,456", "5,957,002"]);
        assert_eq!(count(1, "run"), "1 run");
        assert_eq!(["day", "retry", "pass"].map(|noun| count(2, noun)), ["2 days", "2 retries", "2 passes"]);
    }

    #[test]
    fn times_take_the_unit_that_suits_them() {
        let took = [0.35, 5.2, 59.7, 125.0, 5400.0];
        assert_eq!(took.map(seconds), ["0.35 s", "5.2 s", "1 min", "2 min 5 s", "1 h 30 min"]);
        assert_eq!([HOUR / 2, 36 * HOUR, DAY, 7 * DAY + 5].map(span), ["30 minutes", "36 hours", "1 day", "7 days"]);
    }

    #[test]
    fn small_p_values_keep_their_size() {
        assert_eq!([1.0, 0.041, 0.0032, 3.1e-126, 0.0].map(p_value), ["1.00", "0.04", "0.003", "3e-126", "<1e-300"]);
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(did_you_mean("platfrom", ["arch", "platform"]), "; did you mean platform?");
        assert_eq!(did_you_mean("zone", ["arch", "platform"]), "");
        assert_eq!(list(["a", "b", "c"], "and"), "a, b and c");
    }
}
