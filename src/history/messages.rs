//! Fetches the whole text of chosen failures, which histories leave out.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::config::Config;
use crate::lake::{Lookup, Names, Snapshot};
use crate::model::Example;

/// The message of each example, in their order; empty where there is none.
pub fn messages(snapshot: &Snapshot, config: &Config, examples: &[Example]) -> Result<Vec<String>> {
    let (mut tests, mut runs) = (Names::default(), FxHashMap::default());
    let mut keys = Vec::new();
    for (number, example) in (0..).zip(examples) {
        let (run, _) = *runs.entry((&*example.job, &*example.run_id)).or_insert((number, example.started_at));
        keys.push((run, tests.intern(&example.test)));
    }
    let test_of = |name: &str| tests.find(config.test_identity(name));
    let lookup = Lookup::new(runs.into_iter().map(|((job, id), (run, start))| (run, job, id, start)), &test_of);
    let found: FxHashMap<_, _> =
        snapshot.messages(&lookup)?.into_iter().map(|(run, test, text)| ((run, test), text)).collect();
    Ok(keys.iter().map(|key| found.get(key).cloned().unwrap_or_default()).collect())
}
