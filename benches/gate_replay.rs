//! Replays the gate over the demo: each payload as of the end of its own runs.
//!
//! `cargo bench --bench gate_replay -- [SEEDS [STRIDE]]` judges every `STRIDE`th payload of seeds 1 to `SEEDS`, and
//! always the first bad one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use onset::Lake;
use onset::internals::{demo_truth, stored_runs, write_demo};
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
    let mut tally = BTreeMap::<&str, BTreeMap<String, usize>>::new();
    for seed in 1..=seeds {
        for (class, decision) in replay(seed as u64, stride)? {
            *tally.entry(class).or_default().entry(decision).or_default() += 1;
        }
        println!("seeds 1 to {seed}: {tally:?}");
    }
    Ok(())
}

/// What each payload really is, and its verdict. Prints those that are not as they should be.
fn replay(seed: u64, stride: usize) -> Result<Vec<(&'static str, String)>> {
    let folder = tempfile::tempdir()?;
    let (input, lake) = (folder.path().join("input"), folder.path().join("lake"));
    let files = write_demo(&input, seed)?;
    Lake::open(&lake)?.ingest(files.iter().map(|file| file.to_string_lossy()))?;
    let (runs, truth) = (stored_runs(&lake)?, demo_truth());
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
        let as_of = own.map(|stored| stored.run.started_at).max().context("a payload has no runs")?;
        let verdict = Lake::open(&lake)?.as_of(&as_of.rfc3339())?.gate(payload)?;
        let (class, decision) = (class(payload), verdict["verdict"].as_str().context("there is no verdict")?);
        if decision != if class == "good" { "ship" } else { "block" } {
            let why = verdict["reasons"][0]["text"].as_str().unwrap_or_default();
            println!("  seed {seed}, {class} {payload}: {decision}. {why}");
        }
        Ok((class, decision.to_owned()))
    };
    chosen.map(|(_, payload)| payload).collect::<Vec<_>>().into_par_iter().map(judge).collect()
}
