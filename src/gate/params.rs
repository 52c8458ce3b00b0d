//! Every threshold of the gate, with its unit and its origin. The rules that it shares with other commands are in
//! `facts`.
//!
//! *Judged* means that the value was chosen by judgement, and no fit to data is recorded. *Derived* means that it
//! follows from other values. `cargo bench --bench gate_replay` shows what a change does.

/// Whether a payload carries an incident.
pub mod carry {
    /// A payload blocks from this chance of having an incident's cause. Probability; judged.
    pub const LIKELY: f64 = 0.9;
    /// Below this chance it is taken not to have the cause. Probability; judged.
    pub const UNLIKELY: f64 = 0.1;
    /// How strongly runs must favour a fix before it is believed. Odds; judged.
    pub const FIXED_ODDS: f64 = 20.0;
    /// The chance that a stream never gets a cause that another stream has. Probability; judged.
    pub const STREAM_SPARED: f64 = 0.01;
    /// An incident is mild if it shows in less than this share of the runs that have its cause. Share; judged.
    pub const MILD_SEVERITY: f64 = 0.25;
    /// A mild incident with less evidence than this only warns. Log odds; judged.
    pub const THIN_EVIDENCE: f64 = 5.0;
}

/// Whether a payload's own runs show a new break.
pub mod own {
    /// That a payload brings a new break, before its runs are seen. Odds; judged.
    pub const PRIOR_ODDS: f64 = 0.1;
    /// The share of runs in which a break shows, highest first, each with its chance. Share and probability; judged.
    pub const SEVERITIES: [(f64, f64); 3] = [(0.98, 0.5), (0.7, 0.3), (0.35, 0.2)];
    /// A payload is blocked from these odds of a new break, which is 91%. Odds; judged.
    pub const BLOCK_ODDS: f64 = 10.0;
    /// It is undecided from these, which is 33%. Odds; judged.
    pub const DOUBT_ODDS: f64 = 0.5;
    /// The fewest steady tests that make a burst when they fail in one run. Tests; derived: one is a single failure.
    pub const SMALLEST_BURST: usize = 2;
    /// Another run repeats a burst if it fails one in this many of the burst's tests. Count; judged.
    pub const BURST_REPEAT_ONE_IN: usize = 4;
    /// The least chance that a run fails most of its tests by accident. One such run alone then leaves its payload
    /// undecided, and a second blocks it. Probability; judged.
    pub const ACCIDENT_RATE: f64 = 0.01;
    /// No estimate of the runs still needed goes beyond this. Runs; judged.
    pub const MOST_RUNS_NEEDED: usize = 99;
}

/// What is usual for a job.
pub mod baseline {
    /// The most earlier runs of one job that count. Runs; judged.
    pub const MOST_RUNS: usize = 100;
    /// Fewer runs than this say nothing about a test. Runs; judged.
    pub const FEWEST_RUNS: u32 = 5;
    /// A job's newest payloads are left out, since they may have a break that is no incident yet. Payloads; judged.
    pub const RECENT_PAYLOADS: usize = 3;
    /// A steady test has failed at most once, or in at most this share of its job's runs. Share; judged.
    pub const STEADY_RATE: f64 = 0.05;
    /// How many of a job's own runs the rate of all jobs is worth. Runs; judged.
    pub const BORROWED_RUNS: f64 = 10.0;
    /// A job's rate is at least this share of the rate of all jobs, so that a lucky streak does not make a common
    /// failure look rare. Share; judged.
    pub const LEAST_OF_POOLED: f64 = 0.5;
    /// The failures that are assumed before any is seen. Failures; judged, as in Jeffreys' prior.
    pub const ASSUMED_FAILURES: f64 = 0.5;
    /// The outages that are assumed before any is seen. Runs; judged.
    pub const ASSUMED_OUTAGES: f64 = 1.0;
    /// A larger burst is assumed to be rarer only up to this size, since tests that fail together seldom fail
    /// independently. Tests; judged.
    pub const INDEPENDENT_TESTS: usize = 3;
    /// An earlier burst is comparable if it is at most this many times smaller. Ratio; judged.
    pub const COMPARABLE_BURST: usize = 2;
}

/// Which runs and tests a payload must have.
pub mod required {
    /// How many earlier payloads show which jobs a stream usually runs. Payloads; judged.
    pub const USUAL_PAYLOADS: usize = 12;
    /// A job is usual if it ran on over this share of them. Fraction; judged.
    pub const USUAL_SHARE: (usize, usize) = (2, 3);
    /// A job that ran on each of this many newest payloads is usual too. Payloads; judged.
    pub const USUAL_STREAK: usize = 3;
    /// A test is expected in a run if this many of the job's runs just before it all had the test. Runs; judged.
    pub const EXPECTED_AFTER: usize = 3;
    /// A report may be lost if one in this many of the expected tests is absent. Count; judged.
    pub const LOST_ONE_IN: usize = 10;
}
