//! Splits a name into the parts that may change by themselves, and the skeleton around them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// Stands in a name for a part that changes.
pub const ANY: &str = "*";
/// A plain number up to this many digits often tells tests apart. Judged.
const SMALL_NUMBER: usize = 3;

static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\*",
        // The folders of an absolute path.
        r"(?:\b[A-Za-z]:|\B)(?:[/\\][\w.@~+-]+)+[/\\]",
        // A UUID, an address, a hash, a temporary name, and an id of mixed letters and digits.
        r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
        r"(?:@|0x)[[:xdigit:]]{5,}\b",
        r"(?:\b|_)[[:xdigit:]]{7,}(?:\b|_)",
        r"\btmp[a-z0-9_]{6,8}\b",
        r"\b[A-Za-z]*\d+[A-Za-z]+\d[A-Za-z0-9]*\b",
        // A date with any time, a time or a version, and then any number.
        r"\d{4}-\d\d-\d\d(?:[T_ ]\d\d[:-]?\d\d(?:[:-]?\d\d(?:[.,]\d{3,9})?)?(?:Z|[+-]\d\d:\d\d)?)?",
        r"\d+(?:[:.]\d+)+",
        r"\d+",
    ];
    Regex::new(&format!("(?-u){}", forms.join("|"))).expect("a valid pattern")
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parts {
    /// The name without its parts. So `worker` and `worker2` have the same one.
    pub skeleton: String,
    /// Each part's text, by the position in the skeleton at which it stood.
    pub texts: BTreeMap<usize, String>,
}

impl Parts {
    pub fn of(name: &str) -> Parts {
        let (mut parts, mut end) = (Parts::default(), 0);
        for found in CHANGING.find_iter(name) {
            parts.skeleton += &name[end..found.start()];
            *parts.texts.entry(parts.skeleton.len()).or_default() += found.as_str();
            end = found.end();
        }
        parts.skeleton += &name[end..];
        parts
    }

    /// The part at `position`, or the empty text.
    pub fn at(&self, position: usize) -> &str {
        self.texts.get(&position).map_or("", String::as_str)
    }

    pub fn is_small_number_at(&self, position: usize) -> bool {
        let text = self.at(position);
        text.len() <= SMALL_NUMBER && text.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// Whether `other`, which has the same skeleton, differs only where this has [`ANY`].
    pub fn accepts(&self, other: &Parts) -> bool {
        let mut positions = self.texts.keys().chain(other.texts.keys());
        positions.all(|&position| [ANY, other.at(position)].contains(&self.at(position)))
    }

    pub fn name(&self) -> String {
        let mut name = self.skeleton.clone();
        self.texts.iter().rev().for_each(|(&position, text)| name.insert_str(position, text));
        name
    }
}
