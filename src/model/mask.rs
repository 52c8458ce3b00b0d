//! Hides what looks like a credential in text that is about to be stored or shown.
//! `data/credentials.toml` says what they look like.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use once_cell::sync::{Lazy, OnceCell};
use regex::bytes::{Regex, RegexSet};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

/// Stands in place of a credential.
pub const MARK: &str = "[masked]";

static RULES: Lazy<Rules> =
    Lazy::new(|| toml::from_str(include_str!("../../data/credentials.toml")).expect("valid rules"));
static CLUE: Lazy<Regex> = Lazy::new(|| Regex::new(&format!("(?i-u){}", RULES.clue)).expect("a valid pattern"));
/// Picks the shapes to try. The usual exception hides nothing and is slow to compile, so it is left out.
static SHAPES: Lazy<RegexSet> = Lazy::new(|| {
    let patterns = RULES.shape.iter().map(|shape| expanded(shape.pattern.trim_start_matches("{no_key}|")));
    RegexSet::new(patterns).expect("valid patterns")
});

#[derive(Deserialize)]
struct Rules {
    clue: String,
    parts: BTreeMap<String, String>,
    shape: Vec<Shape>,
}

#[derive(Deserialize)]
struct Shape {
    pattern: String,
    text: Look,
    #[serde(default)]
    name: Look,
    #[serde(skip)]
    regex: OnceCell<Regex>,
}

/// What a match must look like to be a secret and not prose.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Look {
    Any,
    Stated,
    Random,
    #[default]
    Generated,
    Login,
}

/// A message, link or title with `[masked]` for each token, password and key. Most text costs a single pass.
pub fn credentials(text: &str) -> Cow<'_, str> {
    masked(text, |shape| shape.text)
}

/// A test's name, masked only where it holds what looks like a real secret: `login[password=wrong]` stays.
pub fn name(name: &str) -> Cow<'_, str> {
    masked(name, |shape| shape.name)
}

/// Applies [`credentials`] to a text where it is.
pub fn in_place(text: &mut String) {
    if let Cow::Owned(masked) = credentials(text) {
        *text = masked;
    }
}

/// Keeps apart the tests of one run whose names masking made equal: the later ones get ` (2)`, ` (3)` and so on.
#[derive(Default)]
pub struct Numbering {
    taken: FxHashSet<String>,
    copies: FxHashMap<String, u32>,
}

impl Numbering {
    /// `unchanged` are the run's names that stay as they are.
    pub fn beside<'a>(unchanged: impl Iterator<Item = &'a str>) -> Numbering {
        let taken = unchanged.filter(|name| name.contains(MARK)).map(String::from).collect();
        Numbering { taken, ..Numbering::default() }
    }

    pub fn next_name(&mut self, masked: &str) -> String {
        let copy = self.copies.entry(masked.to_owned()).or_default();
        loop {
            *copy += 1;
            let name = if *copy == 1 { masked.to_owned() } else { format!("{masked} ({copy})") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// Borrows the text if nothing in it changes.
fn masked(text: &str, look: fn(&Shape) -> Look) -> Cow<'_, str> {
    let mut bytes = Cow::Borrowed(text.as_bytes());
    if CLUE.is_match(&bytes) && SHAPES.is_match(&bytes) {
        for shape in SHAPES.matches(&bytes).iter().map(|index| &RULES.shape[index]) {
            if let Some(hidden) = shape.hide(&bytes, look(shape)) {
                bytes = Cow::Owned(hidden);
            }
        }
    }
    match bytes {
        Cow::Borrowed(_) => Cow::Borrowed(text),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// The pattern with its parts filled in, and theirs.
fn expanded(pattern: &str) -> String {
    let mut pattern = format!("(?-u){pattern}");
    let parts = Vec::from_iter(RULES.parts.iter().map(|(name, part)| (format!("{{{name}}}"), part)));
    while let Some((name, part)) = parts.iter().find(|(name, _)| pattern.contains(name)) {
        pattern = pattern.replace(name, part);
    }
    pattern
}

impl Shape {
    /// `None` if the text has no secret of this shape.
    fn hide(&self, text: &[u8], look: Look) -> Option<Vec<u8>> {
        let regex = self.regex.get_or_init(|| Regex::new(&expanded(&self.pattern)).expect("a valid pattern"));
        let (mut hidden, mut copied, mut from) = (Vec::new(), 0, 0);
        while let Some(found) = regex.captures_at(text, from) {
            let secret = found.iter().skip(1).flatten().next();
            // What a pattern matches after its secret may be the start of the next one.
            from = secret.unwrap_or(found.get_match()).end();
            if let Some(secret) =
                secret.filter(|it| !text[it.start()..].starts_with(MARK.as_bytes()) && look.fits(it.as_bytes()))
            {
                hidden.extend_from_slice(&text[copied..secret.start()]);
                hidden.extend_from_slice(MARK.as_bytes());
                copied = secret.end();
            }
        }
        (copied > 0).then(|| [&hidden[..], &text[copied..]].concat())
    }
}

impl Look {
    fn fits(self, secret: &[u8]) -> bool {
        match self {
            Look::Any => true,
            Look::Stated => !is_switch_or_count(secret),
            Look::Random => is_random(secret),
            Look::Generated => secret.split(|byte| b"_-./:=, \n".contains(byte)).any(is_generated),
            Look::Login => is_login(secret),
        }
    }
}

fn count(text: &[u8], is: fn(&u8) -> bool) -> usize {
    text.iter().filter(|byte| is(byte)).count()
}

fn is_switch_or_count(text: &[u8]) -> bool {
    const SWITCHES: [&str; 10] = ["ok", "true", "false", "yes", "no", "on", "off", "none", "null", "nil"];
    SWITCHES.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
        || (text.len() <= 5 && text.iter().all(|byte| byte.is_ascii_digit() || b"#./%".contains(byte)))
}

/// It has more capitals than a word or a name in camel case does.
fn has_many_capitals(text: &[u8]) -> bool {
    text.len() >= 12 && count(text, u8::is_ascii_uppercase) * 4 > text.len()
}

/// A `#` counts as a digit, because it stands for digits in a signature.
fn is_random(text: &[u8]) -> bool {
    let is_url = text.windows(3).any(|part| part == b"://");
    let has_digit = text.iter().any(|&byte| byte.is_ascii_digit() || byte == b'#');
    text.len() >= 5 && !is_url && (has_digit || has_many_capitals(text))
}

/// The longer a word is, the less it has to mix digits and capitals with its letters.
fn is_generated(word: &[u8]) -> bool {
    let switches = word.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    match word.len() {
        ..8 => false,
        8..12 => switches >= 2,
        12..20 => switches >= 1 || (has_many_capitals(word) && count(word, u8::is_ascii_lowercase) > 0),
        _ => true,
    }
}

/// It is `user:password` in Base64.
fn is_login(text: &[u8]) -> bool {
    // A log may have cut the text anywhere, so padding is dropped, and so is a last digit that holds no whole byte.
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let digits = text.iter().take_while(|&&byte| byte != b'=').count();
    let Ok(decoded) = LENIENT.decode(&text[..digits - usize::from(digits % 4 == 1)]) else { return false };
    decoded.contains(&b':') && decoded.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Examples {
        masked: Vec<(String, String)>,
        kept: Vec<String>,
    }

    fn check(kind: &str, mask: fn(&str) -> Cow<str>) {
        let all: BTreeMap<String, Examples> =
            toml::from_str(include_str!("../../data/credential_examples.toml")).unwrap();
        for (template, secret) in &all[kind].masked {
            let raw = template.replace("{}", &secret.replace("LONG", &"Ab3".repeat(14)));
            let expected = template.replace("{}", "[masked]");
            assert_eq!(mask(&raw), expected);
            assert!(matches!(mask(&expected), Cow::Borrowed(_)), "{expected}");
        }
        for text in &all[kind].kept {
            assert_eq!(mask(text), *text);
        }
    }

    #[test]
    fn each_shape_is_masked_once_and_prose_stays() {
        check("text", credentials);
    }

    #[test]
    fn a_name_loses_only_what_looks_like_a_real_secret() {
        check("name", name);
    }
}
