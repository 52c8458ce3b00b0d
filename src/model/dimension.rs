//! Whether a variant dimension bears on an incident, and how that is worded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Counts, UNKNOWN, words};

/// The values that stand for the lack of a feature, and the one that stands for having it.
const WITHOUT: [&str; 2] = ["none", "no"];
const WITH: &str = "yes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relevance {
    Matters,
    /// The tests never ran with the other values, so those say nothing.
    OnlyRunsThere,
    DoesNotMatter,
    TooFewRuns,
}

/// The runs since the onset that have one value of a dimension and fit the rest of the scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueCounts {
    pub value: String,
    pub before: Counts,
    pub after: Counts,
    /// Null when there are too few runs to tell.
    pub affected: Option<bool>,
}

/// Whether one variant dimension has a bearing on an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DimensionFinding {
    pub dimension: String,
    pub relevance: Relevance,
    /// The finding in plain words.
    pub text: String,
    pub values: Vec<ValueCounts>,
}

impl DimensionFinding {
    /// The values that are affected, that are spared, or (`None`) that have too few runs to tell.
    pub fn those(&self, affected: Option<bool>) -> Vec<&str> {
        self.values.iter().filter(|value| value.affected == affected).map(|value| &*value.value).collect()
    }

    /// Those values in words, such as `on aws and gcp`, `without fips` or `with and without upgrade`. Affected values
    /// are joined by `and`, others by `or`.
    pub fn phrase(&self, affected: Option<bool>) -> String {
        let (dimension, joint) = (&self.dimension, if affected == Some(true) { "and" } else { "or" });
        let (without, mut named): (Vec<_>, Vec<_>) =
            self.those(affected).into_iter().partition(|value| WITHOUT.contains(value));
        if let Some(place) = named.iter().position(|&value| value == UNKNOWN) {
            named.remove(place);
            named.push("other jobs");
        }
        let on = format!("on {}", words::list(&named, joint));
        match (&named[..], without.is_empty()) {
            ([], _) => format!("without {dimension}"),
            ([WITH], true) => format!("with {dimension}"),
            (_, true) => on,
            (_, false) if named == [WITH] || (affected == Some(true) && self.those(Some(false)).is_empty()) => {
                format!("with {joint} without {dimension}")
            }
            (_, false) => format!("{on} {joint} without {dimension}"),
        }
    }

    /// The values with which the tests have run, as `with upgrade`, `without fips` or `on aws and gcp`.
    pub fn where_it_runs(&self) -> String {
        let mut ran = self.clone();
        ran.values.retain(|value| value.before.runs + value.after.runs > 0);
        ran.values.iter_mut().for_each(|value| value.affected = Some(true));
        let is_without = |value: &ValueCounts| WITHOUT.contains(&&*value.value);
        if self.values.iter().all(|value| is_without(value) == (value.before.runs + value.after.runs == 0)) {
            format!("with {}", self.dimension)
        } else {
            ran.phrase(Some(true))
        }
    }

    /// `seen on gcp, not on aws or azure`.
    pub fn contrast(&self) -> String {
        let spared = (!self.those(Some(false)).is_empty()).then(|| format!(", not {}", self.phrase(Some(false))));
        format!("seen {}{}", self.phrase(Some(true)), spared.unwrap_or_default())
    }
}
