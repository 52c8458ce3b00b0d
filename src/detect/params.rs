//! Every threshold of the detector, stage by stage, with its unit and its origin. The rules that it shares with other
//! commands are in `facts`.
//!
//! - *Fitted*: chosen by its results on the data that is named. `docs/accuracy.md` describes that data.
//! - *Derived*: it follows from a formula or from another value.
//! - *Judged*: chosen by judgement, and no fit to data is recorded.
//!
//! Log odds are natural logarithms: 2.3 is 10 to 1, and 4.6 is 100 to 1. A *day* is [`super::index::Index::day`],
//! which is shorter in a young history.

/// The look-up tables, and the prior on scopes.
pub mod index {
    /// A history shorter than this has its priors on time scaled as if it were this long. Days of 24 hours; judged.
    pub const FULL_HISTORY_DAYS: f64 = 30.0;
    /// The prior that a regression affects all jobs, one variant value, two values, or one job. Probabilities; judged.
    pub const SCOPE_SHARES: [f64; 4] = [0.2, 0.35, 0.25, 0.2];
    /// The dimensions along which products tend to break. Judged.
    pub const MAIN_DIMENSIONS: [&str; 5] = ["platform", "network", "upgrade", "arch", "os"];
    /// How much likelier a scope is for each of the main dimensions in it. Ratio; judged.
    pub const MAIN_DIMENSION_WEIGHT: f64 = 4.0;
    /// The screen skips a variant value that more than this share of the jobs have. Share; judged.
    pub const BROAD_VALUE: f64 = 0.75;
}

/// The model of hits and misses.
pub mod math {
    /// The severities that are summed over, all equally likely. Probabilities; judged.
    pub const SEVERITIES: [f64; 8] = [0.07, 0.13, 0.22, 0.35, 0.55, 0.75, 0.92, 0.99];
    /// The usual rates of one job that are summed over. Probabilities; judged.
    pub const RATES: [f64; 17] =
        [0.00003, 0.0002, 0.001, 0.003, 0.008, 0.02, 0.045, 0.09, 0.16, 0.26, 0.4, 0.55, 0.7, 0.83, 0.93, 0.98, 0.999];
    /// A test's possible usual rates across all jobs, each with the share of tests that have it. Probabilities; judged.
    pub const LEVELS: [(f64, f64); 9] = [
        (0.00005, 0.35),
        (0.0004, 0.22),
        (0.002, 0.16),
        (0.008, 0.11),
        (0.03, 0.07),
        (0.1, 0.04),
        (0.3, 0.02),
        (0.65, 0.015),
        (0.97, 0.015),
    ];
    /// The standard deviation of most jobs' rates around their test's level. Logits; judged.
    pub const RATE_DEVIATION: f64 = 1.3;
    /// The share of jobs whose rate ignores the level is this plus the square root of the level. Share; judged.
    pub const LEAST_TAIL_SHARE: f64 = 0.03;
    /// That share is never more than this. Share; judged.
    pub const MOST_TAIL_SHARE: f64 = 0.3;
    /// Among those jobs, a rate `p` has the weight `p` to the minus this power. Exponent; judged.
    pub const TAIL_SLOPE: f64 = 0.4;
    /// Rates below this all have the same weight among those jobs. Probability; judged.
    pub const TAIL_FLAT_BELOW: f64 = 0.01;
    /// By how much a regression may multiply the odds of a hit, all equally likely. Ratios; judged.
    pub const ODDS_RATIOS: [f64; 6] = [3.0, 8.0, 25.0, 100.0, 1e3, 1e5];
    /// The chance that an onset or a recovery lies within its interval. Probability; the usual convention.
    pub const INTERVAL_COVERAGE: f64 = 0.95;
}

/// The quick pass that proposes a window.
pub mod screen {
    /// The severities that it tries. Probabilities; judged.
    pub const SCREEN_SEVERITIES: [f64; 3] = [0.15, 0.5, 0.95];
    /// How many of a job's own runs the test's overall rate is worth. Runs; judged.
    pub const SCREEN_BORROWED_RUNS: f64 = 20.0;
    /// A job's usual hits are at most twice those in the first half of its runs, plus this. Hits; judged.
    pub const SPARE_HITS: u32 = 2;
    /// What a window pays for having ended, which is one more change to explain. Log odds; judged.
    pub const END_COST: f64 = 2.5;
    /// No window is proposed below this. Log odds; judged.
    pub const WORTH_FITTING: f64 = 1.0;
}

/// Fitting a window's scope, start and end.
pub mod fit {
    /// The most times that the end, the scope and the start are improved in turn. Count; judged.
    pub const FIT_ROUNDS: usize = 3;
    /// How many scopes get a search for their own onset. Count; judged.
    pub const SCOPES_SEARCHED: usize = 8;
    /// The prior rate at which regressions end. Per day; judged.
    pub const END_RATE: f64 = 0.1;
    /// A regression has recovered when "it ended" reaches this. Log odds; judged, as 100 to 1.
    pub const RECOVERED_ODDS: f64 = 4.6;
    /// It reopens only when "it ended" falls to this, so that its state does not flap. Log odds; judged, as 1 to 10.
    pub const REOPENED_ODDS: f64 = -2.3;
}

/// Cutting one series into episodes.
pub mod episode {
    /// A test with fewer hits is not searched. Hits; derived: one hit shows no change.
    pub const FEWEST_SEARCHED_HITS: usize = 2;
    /// The most windows that are fitted to one series. Count; judged.
    pub const MOST_EPISODES: usize = 24;
    /// Episodes with more evidence than this are kept, since several may add up to an incident. Log odds; judged.
    pub const WEAK_EVIDENCE: f64 = -5.0;
    /// A change up to this severity is part of the usual noise, unless it is an incident. Probability; judged.
    pub const MILD_SEVERITY: f64 = 0.1;
    /// The extra evidence for an episode that holds most of its scope's runs to count as unusual. With less, the few
    /// other runs are taken to have been lucky. Log odds; judged.
    pub const MOST_RUNS_MARGIN: f64 = 5.0;
    /// What a clean stretch needs, beyond the cost of searching for it, to cut an episode in two. Log odds; judged.
    pub const SPLIT_ODDS: f64 = 5.0;
    /// It must also last longer than this. Days; judged.
    pub const SPLIT_DAYS: f64 = 0.25;
    /// An episode with less than this share of its hits inside another is a separate one. Share; judged.
    pub const SEPARATE_BELOW: f64 = 0.3;
}

/// How much evidence makes an incident.
pub mod evidence {
    /// The base of the threshold. Log odds; fitted on OpenShift 4.5, 4.8 and 4.9, with seeds 1 to 3 and 21 to 23.
    pub const BASE_THRESHOLD: f64 = 0.5;
    /// The threshold rises by this times the log of the number of tests searched. Ratio; judged.
    pub const PER_LOG_TESTS: f64 = 0.5;
    /// Added to the number of failing tests, so that a small project gets fewer false alarms. Tests; judged.
    pub const ADDED_FAILING_TESTS: usize = 200;
    /// What one step of `sensitivity` adds or takes away. Log odds; judged, as 10 to 1.
    pub const SENSITIVITY_STEP: f64 = std::f64::consts::LN_10;
    /// The extra that set-up and flake incidents need. Log odds; judged.
    pub const LESS_URGENT_KIND: f64 = 3.0;
    /// A retry costs less than a failure, so a rise in retries needs this many times `min_drop`. Ratio; judged.
    pub const FLAKE_DROP_FACTOR: f64 = 2.0;
    /// The fewest hits that make an incident. Hits; judged.
    pub const FEWEST_HITS: u32 = 3;
    /// The same among presubmits, where each pull request counts once. Pull requests; judged.
    pub const FEWEST_PULL_REQUESTS: u32 = 5;
    /// The most evidence that fewer hits can have: enough to watch, too little for an incident. Log odds; judged.
    pub const TOO_FEW_HITS: f64 = -1.0;
    /// Searching lowers the evidence at least this far, even where many scopes and times fit alike. Log odds; judged.
    pub const LEAST_SEARCH_COST: f64 = -2.0;
    /// The prior on rates may add this much in full to the evidence of the contrast within jobs. Log odds; judged.
    pub const PRIOR_ALLOWANCE: f64 = 1.5;
    /// This share counts of what it adds beyond that. Share; judged.
    pub const PRIOR_SHARE: f64 = 0.3;
    /// The rate of a test that often fails drifts, so it needs this times its usual rate on top. Log odds; judged.
    pub const PER_USUAL_RATE: f64 = 5.0;
    /// This many hits within [`BURST_LENGTH`] on one payload are a burst, and count once. Hits; judged.
    pub const BURST_HITS: usize = 3;
    /// Milliseconds; judged.
    pub const BURST_LENGTH: i64 = crate::model::HOUR;
}

/// Growing a group from one test.
pub mod grow {
    /// The most times that new members are looked for. Count; judged.
    pub const GROW_ROUNDS: usize = 5;
    /// At most this many groups are grown from episodes that begin in one run. More would only find the same tests, at a
    /// cost that grows with the square of their number. Count; judged.
    pub const GROWN_FROM_ONE_RUN: usize = 3;
    /// A test whose own episode has this much evidence joins no group that began at another time. Log odds; judged.
    pub const SPOKEN_FOR: f64 = 3.0;
    /// Members are picked for failing in the same runs, which inflates their joint evidence by this. Log odds; judged.
    pub const SELECTION_BIAS: f64 = 1.0;
    /// A test whose rough odds of joining are below this is not weighed in full. Log odds; judged.
    pub const HOPELESS_ODDS: f64 = -3.0;
    /// The members' joint episode replaces the first test's only if it keeps this share of its evidence. Share; judged.
    pub const KEPT_EVIDENCE: f64 = 0.5;
    /// It must also hold more than this share of that episode's hits. Share; judged.
    pub const KEPT_HITS: f64 = 0.7;
    /// Unrelated failures are usual up to the number in this part of a group's runs, from the fewest. One in; judged.
    pub const USUAL_UNRELATED_PART: usize = 3;
    /// The highest chance that a test fails in a run for unrelated reasons. Probability; judged.
    pub const MOST_UNRELATED_CHANCE: f64 = 0.9;
    /// How many of a job's own runs the test's overall rate is worth. Runs; judged.
    pub const GROUP_BORROWED_RUNS: f64 = 30.0;
    /// The hits that are assumed before any is seen. Hits; judged.
    pub const ASSUMED_HITS: f64 = 0.3;
    /// How many of a member's struck runs the mean of all members is worth. Runs; judged.
    pub const MEMBER_BORROWED_RUNS: f64 = 2.0;
    /// The lowest chance that a struck run is a hit for a member. Probability; judged.
    pub const LEAST_MEMBER_SHARE: f64 = 0.01;
    /// The highest such chance for one member of several. Probability; judged.
    pub const MOST_MEMBER_SHARE: f64 = 0.95;
    /// The highest such chance for the only member. Probability; judged.
    pub const MOST_SOLE_SHARE: f64 = 0.999;
}

/// Whether one more test belongs to a group.
pub mod membership {
    /// The chances that a struck run is a hit for a member, lowest first, each with its prior. Probabilities; judged.
    pub const SHARES: [(f64, f64); 5] = [(0.1, 0.1), (0.3, 0.2), (0.6, 0.25), (0.9, 0.2), (0.99, 0.25)];
    /// The chances that a run was struck although the members so far passed, each with its prior. At 1 the tests fail
    /// independently, which is rare for one cause. Probabilities; judged.
    pub const LEAKS: [(f64, f64); 5] = [(0.0, 0.6), (0.1, 0.25), (0.3, 0.12), (0.6, 0.028), (1.0, 0.002)];
    /// Runs that are no likelier than this to have the cause are ignored. Probability; judged.
    pub const LEAST_EXPOSURE: f64 = 0.005;
    /// Above this chance of having the cause, a run counts as reached by it. Probability; judged.
    pub const REACHED_CHANCE: f64 = 0.3;
    /// Above this chance, a run counts as struck. Probability; derived: more likely than not.
    pub const STRUCK_CHANCE: f64 = 0.5;
    /// The bias to a test's own cause, since mixing two regressions is worse than listing one twice. Log odds; judged.
    pub const OWN_CAUSE_BIAS: f64 = 1.0;
    /// How many more members to expect for each that a group has. Tests; judged.
    pub const EXPECTED_JOINERS: f64 = 0.5;
    /// The most that a shared message adds in favour of one cause. Log odds; judged.
    pub const MOST_FROM_MESSAGE: f64 = 6.0;
    /// The chance that two tests with one cause have different messages. Probability; judged.
    pub const MESSAGES_DIFFER: f64 = 0.3;
    /// Added to the number of tests with messages, so that a message can be rare in a small project. Tests; judged.
    pub const ADDED_MESSAGE_TESTS: f64 = 20.0;
}

/// Joining two groups.
pub mod merge {
    /// Two groups become one above this. Log odds; judged.
    pub const ONE_CAUSE_ODDS: f64 = 2.0;
    /// Onsets within this distance show how often things break by coincidence. Days; judged.
    pub const NEARBY_DAYS: f64 = 3.0;
    /// The nearby onsets that are assumed before any is seen. Count; judged, as in Jeffreys' prior.
    pub const ASSUMED_ONSETS: f64 = 0.5;
    /// One cause can reach two scopes this far apart. Days; judged.
    pub const ONSET_SLACK_DAYS: f64 = 1.0 / 12.0;
    /// The least and the most that failing in the same runs can add. Log odds; judged.
    pub const SAME_RUNS_ODDS: (f64, f64) = (-4.0, 6.0);
    /// The chance that two groups with one cause lie in unrelated jobs. Probability; judged.
    pub const UNRELATED_JOBS: f64 = 0.2;
    /// The chance that a given one of the two lies within the other's jobs. Probability; derived: half of the rest.
    pub const NESTED_JOBS: f64 = 0.4;
    /// The most that lying within a narrow group's jobs can count for. Odds; judged.
    pub const MOST_FROM_NESTING: f64 = 10.0;
    /// A scope holds a group if it has this share of the group's hits. Share; judged.
    pub const HELD_SHARE: f64 = 0.8;
    /// A scope for two groups has at most this many times as many runs of their tests as their own scopes. Ratio; judged.
    pub const MOST_DILUTION: f64 = 3.0;
    /// A scope for two groups is less likely by its number of jobs to this power. Exponent; judged.
    pub const WIDTH_PENALTY: f64 = 3.0;
}

/// Groups that no run tells apart.
pub mod twins {
    /// They have this many hits in common. Hits; derived: one run in common is often just a bad run.
    pub const FEWEST_SHARED: usize = 2;
    /// The one with fewer hits has this share of them in common. Share; judged.
    pub const WITHIN_THE_OTHER: f64 = 0.5;
    /// While both last, they have this share in common of the hits of either. Share; judged.
    pub const SAME_RUNS: f64 = 0.8;
}

/// Runs that fail a batch of healthy tests, each of them seldom.
pub mod batch {
    /// How many healthy tests a run must fail to be a hit. Each size is searched, since a noisy job needs the larger.
    /// Tests; judged.
    pub const BATCH_SIZES: [usize; 2] = [3, 8];
    /// A healthy test fails in at most one in this many runs, outside its incidents. One in; judged.
    pub const HEALTHY_ONE_IN: usize = 10;
    /// A test with at most this many such failures is healthy too. Hits; judged.
    pub const HEALTHY_HITS: usize = 3;
    /// The extra evidence that a batch needs, since it says less about its cause than a test does. Log odds; judged.
    pub const BATCH_MARGIN: f64 = 2.0;
    /// A member fails in the struck runs over this many times as often as in others. Ratio; judged.
    pub const MEMBER_RATIO: f64 = 5.0;
    /// A group with less evidence than this may be only a fragment of a batch. Log odds; judged.
    pub const STRONG_EVIDENCE: f64 = 6.0;
    /// A fragment has at least this share of its hits within the batch. Share; judged.
    pub const FRAGMENT_SHARE: f64 = 0.5;
}

/// Streaks of failures in one job.
pub mod streak {
    /// A streak comes after this many passes in a row. Runs; judged.
    pub const PASSES_BEFORE: usize = 8;
    /// What it needs beyond twice the threshold, which pays in full for the number of tests searched. Log odds; judged.
    pub const STREAK_MARGIN: f64 = 4.0;
    /// What one needs beyond the threshold if it goes on, and began on code that had passed. Log odds; judged.
    pub const BY_CLOCK_MARGIN: f64 = 1.0;
}

/// Comparing with a base release.
pub mod base_release {
    /// The pause between the base's runs and the release's own. It makes a new release a likelier moment for a change
    /// than any one day. Milliseconds; judged.
    pub const PAUSE: i64 = 10 * crate::model::DAY;
}

/// New tests that mostly fail.
pub mod new_test {
    /// The fewest failures that make an incident. Hits; judged.
    pub const FEWEST_FAILURES: usize = 4;
    /// A test that fails less often than this over all of its runs is not looked at. One in; judged.
    pub const FAILS_ONE_IN: usize = 20;
    /// A test is new if one of its jobs had this many full runs without it. Runs; judged.
    pub const RUNS_WITHOUT: usize = 5;
    /// It must fail in most of this many first runs. Runs; judged.
    pub const FIRST_RUNS: usize = 10;
    /// A test that never passed must be in this share of its jobs' runs. Percent; judged.
    pub const PRESENT_PERCENT: usize = 80;
    /// How often a healthy test fails. Probability; judged.
    pub const HEALTHY_RATE: f64 = 0.03;
    /// What a scope narrower than all jobs needs against "healthy", after its prior. Log odds; judged.
    pub const NARROW_SCOPE_ODDS: f64 = 20.0;
    /// After a recovery, the test fails in less than this share of its runs. Share; judged.
    pub const RECOVERED_RATE: f64 = 0.25;
    /// What a recovery needs against one rate throughout. Log odds; judged.
    pub const RECOVERY_ODDS: f64 = 6.0;
    /// New tests that first ran less than this far apart may be one incident. Days; judged.
    pub const SAME_ARRIVAL_DAYS: f64 = 2.0;
    /// The highest severity that is reported. Probability; judged.
    pub const MOST_SEVERITY: f64 = 0.99;
}

/// Tests that have failed since their first run in a job, while they pass in others.
pub mod new_job {
    /// The test passes in this share of its runs in other jobs, and fails in this share in the new one. Share; judged.
    pub const NEARLY_ALL: f64 = 0.9;
    /// A job is new if the history was older at its first run than this many of its gaps between runs. Ratio; judged.
    pub const GAPS_BEFORE: i64 = 5;
}

/// Changes in durations and other metrics.
pub mod measures {
    /// The threshold, before the log of the number of measures is added. Log odds; fitted on shuffled durations of LAMMPS and Zephyr.
    pub const BASE_ODDS: f64 = 1.0;
    /// How much more a duration needs. Every test has one, whether or not anybody watches it. Log odds; judged.
    pub const DURATION_ODDS: f64 = 2.5;
    /// A job needs this many values before a moment to say anything about it. Runs; judged.
    pub const FEWEST_BEFORE: usize = 3;
    /// Added to the number of measures, so that a small project gets fewer false alarms. Measures; judged.
    pub const ADDED_MEASURES: usize = 400;
    /// What makes a step in one job's values. Log odds; fitted on labelled network latencies.
    pub const STEP_ODDS: f64 = 8.0;
    /// The same for a step within the last [`NEWEST_RUNS`], where there are fewer places to choose from. Log odds; judged.
    pub const NEWEST_STEP_ODDS: f64 = 6.5;
    /// Runs; judged.
    pub const NEWEST_RUNS: usize = 20;
    /// A split is weighed if its squared standard errors reach this many times those odds. Ratio; judged.
    pub const GUESS_MARGIN: f64 = 1.4;
    /// Fewer runs than this are a change only if each is clearly beyond the 95th percentile before. Runs; judged.
    pub const FEW_RUNS: usize = 5;
    /// How much more a change in the tail alone needs. Log odds; judged.
    pub const TAIL_ODDS: f64 = 2.0;
    /// It is tried before a shift only if this share of its odds is more. Share; judged.
    pub const TAIL_RANK: f64 = 0.7;
    /// Distances in a tail are in quartile ranges, or in this part of the whole tail if that is more. Share; judged.
    pub const LEAST_SPREAD: f64 = 0.02;
    /// A change in a number gathers evidence more slowly than failures do, so it is young for more. Runs; judged.
    pub const YOUNG_READINGS: usize = 20;
    /// A change that ended within this many runs is more often the machines' doing. Runs; judged.
    pub const BRIEF_RUNS: u32 = 10;
    /// The same for a change in the tail, which only some runs show. Runs; judged.
    pub const BRIEF_TAIL_RUNS: u32 = 60;
    /// Either needs this much more. Log odds; fitted on labelled network latencies.
    pub const BRIEF_ODDS: f64 = 12.0;
    /// The end of a dip that was shorter than this is no regression. Runs; judged.
    pub const BRIEF_DIP: usize = 18;
    /// The lengths of the stretches that are compared, before a step and after it. Runs; judged.
    pub const LOOKS_BACK: [usize; 4] = [8, 18, 50, 150];
    pub const LOOKS_AHEAD: [usize; 10] = [3, 5, 8, 12, 18, 27, 40, 60, 120, 400];
    /// When jobs are searched together, those grow with the number of jobs, up to this. Jobs; judged.
    pub const MOST_POOLED: usize = 4;
    /// How many of a job's runs give a level's median. Runs; judged.
    pub const RUNS_OF_A_LEVEL: usize = 50;
    /// A value is clear of a level's noise at this many times the distance from its median to its 95th percentile, if it has
    /// [`RUNS_OF_NOISE`] values. Fitted on labelled network latencies.
    pub const CLEAR_OF_NOISE: f64 = 4.0;
    /// Fewer values than this tell neither a level's noise nor its tail. Runs; judged.
    pub const RUNS_OF_NOISE: usize = 10;
    /// Steps that are this close in one job are at one moment. Runs; judged.
    pub const NEAR_RUNS: usize = 2;
    /// A measure is listed beside another from this part of its smallest change. Share; judged.
    pub const MINOR_PART: f64 = 1.0 / 3.0;
    /// It joins another if this share of its first hits is in that one's scope. Share; judged.
    pub const SHARED_HITS: f64 = 0.5;
    /// A phase explains a total if its growth, over the total's, is in this range. Ratio; judged.
    pub const PHASE_GROWTH: std::ops::Range<f64> = 0.6..1.6;
    /// Its growth in percent must also be over this many times the total's. Ratio; judged.
    pub const PHASE_RELATIVE_GROWTH: f64 = 1.1;
    /// An improvement is news for this long. Milliseconds; judged.
    pub const NEWS_FOR: i64 = 14 * crate::model::DAY;
}

/// Which measures of a large suite are searched.
pub mod shortlist {
    /// This many of the likeliest measures are always searched. Measures; judged.
    pub const ALWAYS_MEASURES: usize = 64;
    /// So are further ones, until they have this many readings between them. Readings; judged.
    pub const ALWAYS_READINGS: usize = 1_000_000;
    /// So is any measure whose worst runs cluster in time this clearly. Log odds; judged.
    pub const CLUSTERED_ODDS: f64 = 16.0;
    /// So is any measure whose worst runs fall this clearly in the window of a likelier one. Log odds; judged.
    pub const FOLLOWS_ODDS: f64 = 7.0;
    /// How many windows of likelier measures are tried for that. Count; judged.
    pub const FOLLOWED_WINDOWS: usize = 256;
    /// Here, this part of a job's runs counts as the worst. One in; judged.
    pub const SLOWEST_ONE_IN: usize = 20;
    /// In a job with few runs it is this part instead, up to [`SLOWEST_OF_FEW`] passes. One in; judged.
    pub const SLOWEST_OF_FEW_ONE_IN: usize = 4;
    /// Runs; judged.
    pub const SLOWEST_OF_FEW: usize = 8;
}

/// Turning a group into a finding.
pub mod describe {
    use crate::model::{DAY, HOUR};

    /// The most messages that a finding lists. Count; judged.
    pub const MOST_MESSAGES: usize = 5;
    /// The most example runs that it lists. Count; judged.
    pub const MOST_EXAMPLES: usize = 5;
    /// How far before the onset its trace begins. Milliseconds; judged.
    pub const TRACE_LEAD_IN: i64 = 14 * DAY;

    /// A test's rate before the onset is taken over this stretch, and over at least this many runs of each job. Runs;
    /// judged.
    pub const FEWEST_RUNS_BEFORE: usize = 30;
    /// A smaller fall in a rate does not show in whole percents, and is no headline. Share; derived.
    pub const VISIBLE_DROP: f64 = 0.01;

    /// An incident has ended in one job if the passes since its last hit there have a p-value below this. Judged.
    pub const MENDED_IN_A_JOB: f64 = 1e-4;
    /// That job must have had this many hits. Count; judged.
    pub const FEWEST_MENDED_HITS: u32 = 3;

    /// A set-up failure is reported only if the step's failures of any kind rose with a p-value below this. Judged.
    pub const SETUP_P_VALUE: f64 = 0.01;
    /// A step is listed with an incident's tests only if its failures rose with a p-value below this. Judged.
    pub const STEP_P_VALUE: f64 = 0.05;
    /// It must also have failed in this many of the struck runs. Runs; judged.
    pub const STEP_FAILURES: usize = 2;
    /// It must also have failed in this share of the struck runs that have it. Percent; judged.
    pub const STEP_PERCENT: usize = 80;
    /// Failing tests hide a set-up failure if its step still fails in over this share of the runs. Percent; judged.
    pub const HIDDEN_PERCENT: u32 = 90;

    /// A variant value counts as affected or as spared beyond this. Log odds; judged, as 20 to 1.
    pub const VARIANT_ODDS: f64 = 3.0;
    /// One in the scope is not spared, however mild its drop, if that is this clear. P-value; judged.
    pub const MILD_DROP_P_VALUE: f64 = 0.01;
    /// A value also counts as affected at this share of the incident's severity. Share; judged.
    pub const MILDER_SEVERITY: f64 = 0.5;
    /// "The test only runs there" is said if that leaves out this part of the jobs in scope. One in; judged.
    pub const LEFT_OUT_ONE_IN: usize = 4;

    /// A finding is young for this long. Milliseconds; judged.
    pub const YOUNG_FOR: i64 = 7 * DAY;
    /// It is young for this many runs if those take longer. Runs; judged.
    pub const YOUNG_RUNS: usize = 4;
    /// After that it needs this much more evidence for each factor of `e` in its age. Log odds; judged.
    pub const AGE_PENALTY: f64 = 4.0;
    /// It needs this much more if it is no longer open. Log odds; judged.
    pub const ENDED_PENALTY: f64 = 2.0;
    /// The two together are at most this. Log odds; judged.
    pub const MOST_PENALTY: f64 = 5.0;
    /// They are at most this for a break that is over and struck more of its runs than that. Log odds, and a probability;
    /// fitted on Zephyr's boards in 2021.
    pub const MOST_PENALTY_IF_HARD: f64 = 4.0;
    pub const HARD_SEVERITY: f64 = 0.8;

    /// No shorter gap between runs counts as a silence. Milliseconds; judged.
    pub const SHORTEST_SILENCE: i64 = 3 * DAY;
    /// A silence is also this many times longer than a long gap between recent runs. Ratio; judged.
    pub const SILENT_GAPS: i64 = 3;
    /// A long gap is the one at this percentile. Percent; judged.
    pub const LONG_GAP_PERCENTILE: usize = 90;
    /// How many of the newest runs count as recent. Runs; judged.
    pub const RECENT_RUNS: usize = 30;
    /// A job with fewer runs than this is never said to have stopped. Runs; judged.
    pub const FEWEST_REGULAR_RUNS: usize = 5;
    /// For how long a job that has stopped is reported. Milliseconds; judged.
    pub const SILENCE_REPORTED_FOR: i64 = 14 * DAY;
    /// A finding is also stale once its jobs have left out its tests this many times. Runs; judged.
    pub const MISSED_RUNS: f64 = 8.0;

    /// Runs are dated by their payloads, so one outside event can seem this far apart in two releases. Milliseconds;
    /// judged.
    pub const RELEASE_SLACK: i64 = 6 * HOUR;
    /// Onsets in two releases must agree as well as two random moments in a stretch this long. Milliseconds; judged.
    pub const CHANCE_STRETCH: i64 = 7 * DAY;
}

/// Keeping to what was announced.
pub mod follow {
    /// An announced incident stands while its runs favour a change. Its scope and start are given, so no search has to be
    /// paid for. Log odds; derived: more likely than not.
    pub const STANDS_ODDS: f64 = 0.0;
    /// A mild one also stands while it has this many more hits than expected. Standard errors; judged.
    pub const STANDS_ERRORS: f64 = 3.0;
    /// One whose tests have no past stands while they fail this often. Share; judged.
    pub const STANDS_RATE: f64 = 0.2;
    /// A recovery is announced only if at most this share of the incident's rise in hits is left. Share; judged.
    pub const LEFT_AT_RECOVERY: f64 = 0.4;
    /// It stands until more than this share is left, in the runs that it was announced on. Share; judged.
    pub const LEFT_AT_REOPENING: f64 = 0.8;
    /// An onset may move this far beyond its announced interval without further ado. Days; judged.
    pub const ONSET_DRIFT_DAYS: f64 = 1.0;
    /// It moves further only once the step at the announced onset has a p-value above this. Judged.
    pub const STEP_STANDS: f64 = 0.01;
    /// A slowdown keeps its onset once that is this old. Milliseconds; judged on Zephyr 2021.
    pub const SLOWDOWN_SETTLES: i64 = 14 * crate::model::DAY;
    /// A slowdown is no news if this share of its hits is as old as that. Share; judged on Zephyr 2021.
    pub const OLD_NEWS_SHARE: f64 = 0.75;
    /// It then has no more evidence than this. Log odds; derived: the last among the signs that are watched.
    pub const OLD_NEWS_EVIDENCE: f64 = -2.4;
    /// An incident that is over is no longer followed after this long. Milliseconds; derived: it is listed for 14 days.
    pub const FOLLOWED_FOR: i64 = 15 * crate::model::DAY;
}

/// Findings that are a part of an incident.
pub mod part {
    /// A part has this share of its hits in the incident's runs. Share; judged.
    pub const WITHIN_THE_WHOLE: f64 = 0.5;
    /// A finding of one of the incident's tests needs this much evidence to be listed apart, and so does one that brings
    /// back a withdrawn incident. Log odds; judged.
    pub const APART_EVIDENCE: f64 = 6.0;
    /// A test of an announced incident that gets worse later than this after its onset may be news. Milliseconds; judged.
    pub const SPLIT_WITHIN: i64 = 7 * crate::model::DAY;
    /// A finding of other tests is a part if it fails in the runs that the incident struck this clearly. Log odds; judged.
    pub const TOGETHER_ODDS: f64 = 4.0;
    /// It must also have this share of its hits in them, since a few bad runs fail the tests of any two causes. Share;
    /// fitted on OpenShift 4.5, 4.8 and 4.9, with seeds 1 to 3 and 21 to 23.
    pub const TOGETHER_SHARE: f64 = 0.75;
    /// An incident that strikes more runs than this is bound to share them. Probability; judged.
    pub const MOST_TOGETHER_SEVERITY: f64 = 0.6;
    /// A finding is a part of a batch if the messages that came with that make up this share of its own. Share; judged.
    pub const NEW_MESSAGE_SHARE: f64 = 0.25;
    /// A batch has this many tests, since two single tests may share a plain message by chance. Tests; judged.
    pub const NEW_MESSAGE_TESTS: usize = 5;
    /// A message is new only if the history had gone this long without it. Milliseconds; judged.
    pub const UNSEEN_FOR: i64 = 5 * crate::model::DAY;
}

/// Limits of precision and of caches. They trade speed against rounding, and are not meant to change a finding.
pub mod numeric {
    /// Terms this far below the best are left out of a sum over scopes or times. Log units; judged.
    pub const NEGLIGIBLE: f64 = 18.0;
    /// The same for a sum over rates or severities. Log units; judged.
    pub const TOO_SMALL: f64 = 30.0;
    /// Gaps with less than this share of the chance are left out of a time distribution. Share; judged.
    pub const NEGLIGIBLE_GAP: f64 = 1e-7;
    /// Running products are recomputed from their logs this often, so that none overflows. Hits; derived: one hit
    /// multiplies a term by at most `1 / RATES[0]`, or `e^10.4`.
    pub const STRIDE: u32 = 16;
    /// A term this far below the top cannot catch up within a stride. Log units; derived: over `16 * 10.4`.
    pub const OUT_OF_REACH: f64 = 200.0;
    /// How far factors may outgrow their scale before it is raised. Log units; derived: an `f64` ends at `e^709`.
    pub const HEADROOM: f64 = 300.0;
    /// Likelihoods are cached below these numbers of hits and of misses. Counts; judged.
    pub const CACHED_COUNTS: (usize, usize) = (8, 1024);
    /// The runs of a test are cached only if it ran in this part of all runs, which bounds memory. One in; judged.
    pub const CACHED_ONE_IN: usize = 16;
    /// This many of a test's readings are hashed to find its copies. Count; judged.
    pub const HASHED_READINGS: usize = 64;
    /// The most rounds of a logistic regression, and the most that one moves a value's odds. Count, log odds; judged.
    pub const SLOPE_ROUNDS: usize = 15;
    pub const LONGEST_SLOPE_STEP: f64 = 5.0;
    /// It ends once a round adds less than this to the odds. Share; judged.
    pub const SETTLED_SHARE: f64 = 0.02;
    /// A sparse set keeps its empty words if more than this part of its words is in use. One in; judged.
    pub const DENSE_ONE_IN: usize = 3;
}
