//! The `[variants]` table: the user's rules, laid over the built-in ones.

#[cfg(test)]
mod job_names;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use once_cell::sync::Lazy;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Config;
use super::file::{Mistake, nearest};
use super::name::{Version, Words};
use super::rule::{Facts, Rule};
use crate::model::{Scope, UNKNOWN, Variants};

pub(super) const BUILT_IN: &str = include_str!("../../../data/variants.toml");

/// Parsed on first use, so a command that classifies no job pays nothing.
static BUILT_IN_RULES: Lazy<VariantRules> =
    Lazy::new(|| toml::from_str::<Config>(BUILT_IN).expect("the built-in rules are valid").variants);

/// The release has rules like any dimension. But it splits runs into histories, and is not a variant within one.
const RELEASE: &str = "release";

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct VariantRules {
    /// Leave out everything that is built in.
    replace: bool,
    /// The words that mark the jobs for rules with `product = true`.
    product: Vec<Words>,
    dimensions: BTreeMap<String, Dimension>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with a dimension's `rules`")]
struct Dimension {
    /// Leave out this dimension's built-in rules.
    replace: bool,
    /// Phrases that its rules do not see.
    ignore: Vec<Words>,
    rules: Vec<Rule>,
    default: Option<String>,
}

impl VariantRules {
    pub(super) fn classify(&self, job: &str, release: Option<&str>, stated: &Variants) -> (Option<String>, Variants) {
        let layers: Vec<_> = std::iter::once(self).chain((!self.replace).then(|| &*BUILT_IN_RULES)).collect();
        let mut variants = stated.clone();
        variants.retain(|_, value| !value.is_empty());
        let release = release.filter(|release| !release.is_empty()).map(str::to_owned).or(variants.remove(RELEASE));

        let words = Words::of_name(job);
        let product = layers.iter().any(|layer| words.has_any(&layer.product));
        let mut versions = Version::all_in(job);
        if versions.is_empty() {
            versions = Version::all_in(release.as_deref().unwrap_or_default());
        }
        let names: BTreeSet<_> = layers.iter().flat_map(|layer| layer.dimensions.keys()).collect();
        for name in names {
            let mut tables: Vec<_> = layers.iter().filter_map(|layer| layer.dimensions.get(name)).collect();
            if tables[0].replace {
                tables.truncate(1);
            }
            let words = words.without(tables.iter().flat_map(|table| &table.ignore));
            let facts = Facts { name: job, words, versions: &versions, product };
            variants.entry(name.clone()).or_insert_with(|| {
                let ruled = tables.iter().flat_map(|table| &table.rules).find_map(|rule| rule.apply(&facts));
                ruled.or_else(|| tables[0].default.clone()).unwrap_or_else(|| UNKNOWN.to_owned())
            });
        }
        let named = variants.remove(RELEASE).filter(|release| release != UNKNOWN);
        (release.or(named), variants)
    }

    pub(super) fn check(&self) -> Result<(), Mistake> {
        for (name, dimension) in &self.dimensions {
            let mistake = |cause: String| Err(Mistake::at(&["variants", name], cause));
            if !(self.replace || dimension.replace || BUILT_IN_RULES.dimensions.contains_key(name))
                && let Some(meant) = nearest(name, BUILT_IN_RULES.dimensions.keys().map(String::as_str))
            {
                return mistake(format!(
                    "unknown dimension {name:?}; did you mean `{meant}`? If it is a new one, add `replace = true` to it"
                ));
            }
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
            if name.is_empty() || name == Scope::JOB || !name.chars().all(plain) {
                return mistake(format!("{name:?} cannot name a dimension: use a-z, 0-9 and `_`, and not `job`"));
            }
            if dimension.default.as_ref().is_some_and(|value| value.trim().is_empty()) {
                return Err(Mistake::at(&["variants", name, "default"], "`default` is empty"));
            }
            for (index, rule) in dimension.rules.iter().enumerate() {
                rule.check().map_err(|cause| Mistake::at(&["variants", name, "rules", &index.to_string()], cause))?;
            }
        }
        Ok(())
    }
}

/// Written out because `#[serde(flatten)]` would lose the line of an error inside a dimension.
impl<'de> Deserialize<'de> for VariantRules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<VariantRules, D::Error> {
        deserializer.deserialize_map(VariantRules::default())
    }
}

impl<'de> Visitor<'de> for VariantRules {
    type Value = VariantRules;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of dimensions")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<VariantRules, A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            match key.as_str() {
                "replace" => self.replace = map.next_value()?,
                "product" => self.product = map.next_value()?,
                _ => drop(self.dimensions.insert(key, map.next_value()?)),
            }
        }
        Ok(self)
    }
}

/// A key of `[variants]`. One that looks like a misspelling of `replace` or `product` is refused.
struct Key(String);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        const SETTINGS: &[&str] = &["replace", "product"];
        let key = String::deserialize(deserializer)?;
        if SETTINGS.iter().any(|setting| strsim::damerau_levenshtein(&key, setting) == 1) {
            return Err(D::Error::unknown_field(&key, SETTINGS));
        }
        Ok(Key(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The release and every known variant, on one line.
    fn describe(config: &str, job: &str) -> String {
        let config = Config::parse("onset.toml".as_ref(), config.as_bytes()).unwrap();
        let (release, variants) = config.classify(job, None, &Variants::new());
        let known = variants.iter().filter(|(_, value)| *value != UNKNOWN).map(|(key, value)| format!("{key}={value}"));
        release.into_iter().chain(known).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_built_in_rules_pass_the_checks_on_a_users() {
        BUILT_IN_RULES.check().unwrap();
    }

    #[test]
    fn an_openshift_name_sets_every_dimension() {
        assert_eq!(
            describe("", "periodic-ci-openshift-release-ci-4.10-upgrade-from-stable-4.9-e2e-gcp-rt-serial-upgrade"),
            "4.10 arch=amd64 featureset=default fips=no from_release=4.9 installer=ipi network=sdn owner=eng \
             platform=gcp realtime=yes stack=ipv4 suite=serial topology=ha upgrade=minor"
        );
    }

    #[test]
    fn only_whole_words_count() {
        let found = describe("", "openshift-4.14-rtsp-armory-awsome-multi-nic-upgraded");
        assert!(!found.contains("platform"), "{found}");
        assert!(["realtime=no", "arch=amd64", "upgrade=none"].iter().all(|part| found.contains(part)), "{found}");
    }

    #[test]
    fn other_projects_get_no_defaults_and_no_release() {
        assert_eq!(describe("", "test-python-3.11"), "");
        assert_eq!(describe("", "multi-agent-rt"), "");
        assert_eq!(describe("", "Build (AWS, x86_64, go1.22)"), "arch=amd64 platform=aws");
    }

    #[test]
    fn what_the_input_states_wins() {
        let stated = [("platform", "mars"), ("gpu", "yes"), ("network", "")].map(|(k, v)| (k.to_owned(), v.to_owned()));
        let (release, variants) = Config::default().classify("ocp-4.14-aws-sdn", Some("next"), &stated.into());
        assert_eq!(release.as_deref(), Some("next"));
        assert_eq!(["platform", "gpu", "network"].map(|key| variants[key].as_str()), ["mars", "yes", "sdn"]);
    }

    #[test]
    fn a_user_extends_replaces_and_adds() {
        let own = "[variants.platform]\nrules = [{ value = 'lab', words = ['rack'] }]\n";
        assert_eq!(describe(own, "aws-rack"), "platform=lab");
        assert_eq!(describe(own, "aws-arm64"), "arch=arm64 platform=aws");
        assert_eq!(describe(&format!("{own}replace = true"), "aws-arm64"), "arch=arm64");
        assert_eq!(describe(&format!("[variants]\nreplace = true\n{own}"), "ocp-4.14-aws-rack"), "platform=lab");
        let added = r"
            variants.release.rules = [{ value = 'v$1', regex = '^shop-(\d+)' }]
            variants.python = { rules = [{ value = '$1', regex = 'python-([\d.]+)' }], default = 'none' }";
        assert_eq!(describe(added, "shop-7-python-3.11"), "v7 python=3.11");
        assert_eq!(describe(added, "lint"), "python=none");
    }
}
