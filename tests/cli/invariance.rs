//! Row order, batch splits and thread count change nothing in what `onset detect` prints.

use fastrand::Rng;

use crate::support::{Outcome, Scratch};
use crate::synthetic::{Synthetic, chancy, job, noisy};

/// Six jobs that start at the same moments, with a shared break, a mended one, flakes, a slowdown and noise.
fn eventful(rng: &mut Rng) -> Synthetic {
    let mut all = Synthetic::default();
    for rest in ["aws-ovn", "aws-sdn", "gcp-ovn", "gcp-sdn", "gcp-ovn-upgrade", "azure-ovn"] {
        let job = &job("4.14", rest);
        let on = |word: &str| if rest.contains(word) { 0.8 } else { 0.02 };
        for test in ["connects", "resolves", "routes"] {
            all = all.series(job, test, 8, &chancy(rng, &[(35, 0.02), (15, on("gcp"))]));
        }
        all = all.series(job, "mounts", 8, &chancy(rng, &[(20, 0.02), (10, on("sdn")), (20, 0.02)]));
        all = all.series(job, "retries", 8, &chancy(rng, &[(30, 0.02), (20, on("aws"))]).replace('F', "~"));
        all = all.series(job, "chronic", 8, &chancy(rng, &[(50, 0.2)]));
        all = all.timed(job, "install", 8, &noisy(rng, 0.05, &[(30, 600.0), (20, 900.0)]));
    }
    all.edit(|row| {
        if row.outcome != '.' {
            row.message = format!("{} after {} tries", rng.choice(["timed out", "refused"]).unwrap(), rng.u8(..));
        }
    })
}

fn detected(scratch: &Scratch, threads: usize) -> String {
    let mut command = scratch.command(&["detect", "--all", "--format", "json"]);
    let outcome = Outcome::from(command.env("RAYON_NUM_THREADS", threads.to_string()).output().unwrap()).exits(0);
    assert!(outcome.json()["incidents"].as_array().unwrap().len() >= 3, "{}", outcome.stdout);
    outcome.stdout
}

/// For a few seeds, `rearranged` must give what the plain table gives on one thread.
fn check(rearranged: impl Fn(Synthetic, &mut Rng) -> String) {
    for seed in 0..2 {
        let rng = &mut Rng::with_seed(seed);
        let results = eventful(rng);
        assert_eq!(detected(&results.lake(), 1), rearranged(results, rng), "seed {seed}");
    }
}

#[test]
fn row_order_changes_nothing() {
    check(|mut results, rng| {
        rng.shuffle(&mut results.0);
        detected(&results.lake(), 1)
    });
}

#[test]
fn batches_that_split_runs_and_overlap_change_nothing() {
    check(|mut results, rng| {
        rng.shuffle(&mut results.0);
        let (scratch, rows) = (Scratch::new(), results.0.len());
        let (first, second) = (rng.usize(1..rows / 2), rng.usize(rows / 2..rows));
        for (number, part) in [second..rows, 0..first, first / 2..second].into_iter().enumerate() {
            scratch.ingest(&format!("{number}.csv"), Synthetic(results.0[part].to_vec()).csv());
        }
        detected(&scratch, 1)
    });
}

#[test]
fn thread_count_changes_nothing() {
    check(|results, rng| detected(&results.lake(), rng.usize(2..9)));
}
