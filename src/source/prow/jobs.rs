//! Jobs chosen by glob patterns.

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

pub struct Jobs {
    patterns: GlobSet,
    prefixes: Vec<String>,
}

impl Jobs {
    /// With no patterns, every job is chosen.
    pub fn new(patterns: &[String]) -> Result<Jobs> {
        let patterns: Vec<&str> =
            if patterns.is_empty() { vec!["*"] } else { patterns.iter().map(|it| it.trim()).collect() };
        let glob = |pattern: &&str| Glob::new(pattern).with_context(|| format!("{pattern:?} is no pattern for jobs"));
        let globs = patterns.iter().map(glob).collect::<Result<Vec<_>>>()?;
        let literal = |pattern: &&str| pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default().to_owned();
        let mut prefixes: Vec<String> = patterns.iter().map(literal).collect();
        prefixes.sort();
        prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter.as_str()));
        Ok(Jobs { patterns: GlobSet::new(globs)?, prefixes })
    }

    pub fn includes(&self, job: &str) -> bool {
        self.patterns.is_match(job)
    }

    /// Each chosen job's name starts with exactly one of these.
    pub(super) fn prefixes(&self) -> &[String] {
        &self.prefixes
    }
}

#[cfg(test)]
mod tests {
    use super::Jobs;

    #[test]
    fn prefixes_cover_every_pattern_once() {
        let jobs = Jobs::new(&["e2e-aws-*", "unit", "e2e-{aws,gcp}"].map(String::from)).unwrap();
        assert_eq!(jobs.prefixes(), ["e2e-", "unit"]);
        assert!(jobs.includes("e2e-gcp") && !jobs.includes("unit-arm"));
        assert_eq!(Jobs::new(&[]).unwrap().prefixes(), [""]);
    }
}
