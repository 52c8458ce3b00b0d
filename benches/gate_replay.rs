//! Replays the gate over the demo: each payload as of the end of its own runs.
//!
//! `cargo bench --bench gate_replay -- [SEEDS [STRIDE]]` judges every `STRIDE`th payload of seeds 1 to `SEEDS`, and
//! always the first bad one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use onset::analysis::{Question, analyse_for_gate};
use onset::config::{Config, Source};
use onset::gate::Decision;
use onset::lake::Lake;
use onset::{demo, ingest};
use rayon::prelude::*;

fn main() -> Result<()> {
    let (flags, numbers): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // Only `cargo bench` passes this flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    let number = |place: usize, default| numbers.get(place).map_or(Ok(default), |text| text.parse::<usize>());
    let (seeds, stride) = (number(0, 20).context("SEEDS")?, number(1, 1).context("STRIDE")?);
    ensure!(stride > 0, "STRIDE must be at least 1");
    let mut tally = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for seed in 1..=seeds {
        for (class, decision) in replay(seed as u64, stride)? {
            *tally.entry(class).or_default().entry(decision.name()).or_default() += 1;
        }
        println!("seeds 1 to {seed}: {tally:?}");
    }
    Ok(())
}

/// What each payload really is, and its verdict. Prints those that are not as they should be.
fn replay(seed: u64, stride: usize) -> Result<Vec<(&'static str, Decision)>> {
    let folder = tempfile::tempdir()?;
    let files = demo::write(&folder.path().join("input"), seed)?;
    let files: Vec<_> = files.into_iter().map(|path| Source::Files { path }).collect();
    let lake = Lake::open(&folder.path().join("lake"))?;
    ingest::ingest(&lake, &files, &ingest::Options::default())?;
    let (snapshot, config, truth) = (lake.snapshot()?, Config::default(), demo::truth());
    let runs = snapshot.runs()?;
    let class = |payload: &String| match [&truth.sandbox, &truth.disruption]
        .map(|it| it.payloads.iter().position(|bad| bad == payload))
    {
        [Some(0), _] => "first bad",
        [None, None] => "good",
        _ => "later bad",
    };
    let chosen =
        truth.payloads.iter().enumerate().filter(|(place, it)| place % stride == 0 || class(it) == "first bad");
    let judge = |payload: &String| {
        let own = runs.iter().filter(|stored| stored.run.payload.as_ref() == Some(payload));
        let as_of = own.map(|stored| stored.run.started_at).max();
        let analysis = analyse_for_gate(&lake, &snapshot, &config, &Question { as_of, ..Question::default() })?;
        let verdict = analysis.gate(&snapshot, &config, as_of)?.judge(payload)?;
        let class = class(payload);
        if verdict.verdict != if class == "good" { Decision::Ship } else { Decision::Block } {
            let why = verdict.reasons.first().map_or("", |reason| &reason.text);
            println!("  seed {seed}, {class} {payload}: {}. {why}", verdict.verdict.name());
        }
        Ok((class, verdict.verdict))
    };
    chosen.map(|(_, payload)| payload).collect::<Vec<_>>().into_par_iter().map(judge).collect()
}
