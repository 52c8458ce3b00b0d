//! Fetches the whole text of chosen failures, which histories leave out.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::config::Config;
use crate::lake::{Lookup, Names, Snapshot, StoredRun};
use crate::model::{Example, OWN_VERDICT};

/// The message of each example, in their order; empty where there is none.
pub fn messages(snapshot: &Snapshot, config: &Config, examples: &[Example]) -> Result<Vec<String>> {
    let (mut tests, mut numbers) = (Names::default(), FxHashMap::default());
    let mut keys = Vec::new();
    for (number, example) in (0..).zip(examples) {
        let (run, _) = *numbers.entry((&*example.job, &*example.run_id)).or_insert((number, example.started_at));
        keys.push((run, tests.intern(&example.test)));
    }
    let naming = super::naming(snapshot, config)?;
    let test_of = |name: &str| tests.find(&naming.present(name));
    let lookup = Lookup::new(numbers.iter().map(|(&(job, id), &(run, start))| (run, job, id, start)), &test_of);
    let mut found: FxHashMap<_, _> =
        snapshot.messages(&lookup)?.into_iter().map(|(run, test, text)| ((run, test), text)).collect();
    if keys.iter().any(|key| Some(key.1) == tests.find(OWN_VERDICT) && !found.contains_key(key)) {
        for stored @ StoredRun { run, .. } in &snapshot.runs()? {
            let key = numbers.get(&(&*run.job, &*run.id)).map(|it| it.0).zip(tests.find(OWN_VERDICT));
            found.extend(key.zip(stored.own_failure()));
        }
    }
    Ok(keys.iter().map(|key| found.get(key).cloned().unwrap_or_default()).collect())
}
