//! The scenario's patterns for names and messages.

use fastrand::Rng;

/// Every text that a pattern such as `a {b|c}` stands for.
pub(super) fn expand(pattern: &str) -> Vec<String> {
    let parts = pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    let Some((start, (choices, rest))) = parts else { return vec![pattern.to_owned()] };
    let ends = expand(rest);
    choices.split('|').flat_map(|choice| ends.iter().map(move |end| format!("{start}{choice}{end}"))).collect()
}

/// Picks one of a pattern's texts, and replaces each `#` with a random digit and each `%` with a random character of a
/// pod name.
pub(super) fn message(pattern: &str, rng: &mut Rng) -> String {
    const POD_NAME: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let text = pick(&expand(pattern), rng).clone();
    text.chars()
        .map(|c| match c {
            '#' => rng.digit(10),
            '%' => char::from(*pick(POD_NAME, rng)),
            c => c,
        })
        .collect()
}

pub(super) fn pick<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pattern_stands_for_every_combination() {
        assert_eq!(super::expand("{a|b} to {c|d}!"), ["a to c!", "a to d!", "b to c!", "b to d!"]);
    }
}
