//! Every threshold of bisecting, with its unit and origin.

/// A search ends when one answer has this chance. Probability; it is what users are promised.
pub const SURE: f64 = 0.95;
/// What the history leaves to the payloads before a line, and again to those after it. Probability; judged.
pub const LEFT_OUT: f64 = 0.001;
/// How many more payloads a line has at each end, to stand in for those that cannot be built. Judged.
pub const SPARE: usize = 8;
/// A payload counts as good if it has the cause with less than this chance, and as bad if it lacks it so. Judged.
pub const SETTLED: f64 = 0.01;

/// How a problem carries over from CI to a command on another machine: it strikes as often, never, or every commit for
/// a reason of that machine's own. Otherwise it strikes more or less often. Probabilities; judged, and checked
/// on the benchmark's synthetic breaks.
pub const AS_IN_CI: f64 = 0.84;
pub const NEVER: f64 = 0.06;
pub const EVERYWHERE: f64 = 0.03;
/// How often a test may fail on good code, each with how likely that is before its history is seen. Probabilities; judged.
pub const STRAYS: [(f64, f64); 6] =
    [(0.002, 0.6), (0.012, 0.27), (0.04, 0.08), (0.1, 0.03), (0.2, 0.013), (0.4, 0.007)];
/// The chance that its history says nothing of how often it does on another machine. Judged.
pub const OTHER_STRAYS: f64 = 0.1;
/// While no try has shown the problem, each after the first is of a commit that has the cause with this chance. A pass
/// then tells about the place too. Fitted on the benchmark's synthetic breaks.
pub const LIKELY_BAD: f64 = 0.65;
/// Of places that tell this share of what the best one does, the newest is tried, since it is the likeliest to build and
/// to have the test. Judged.
pub const AS_TELLING: f64 = 0.97;
/// The same for a value of good code that lies beyond the cut.
pub const NOISE: [(f64, f64); 4] = [(0.01, 0.5), (0.1, 0.3), (0.25, 0.15), (0.5, 0.05)];
/// A commit cannot be built with this chance, to the power of its distance from one that cannot. Judged.
pub const BROKEN_NEARBY: f64 = 0.7;

/// How often good and bad code are measured, at least and at most, to find the cut between them. Tries; judged.
pub const MEASURED: [usize; 2] = [4, 9];
/// The least difference between them, as a share of the good value. Judged.
pub const LEAST_DIFFERENCE: f64 = 0.02;

/// How many of a job's own runs the severity in all jobs is worth. Runs; judged.
pub const BORROWED_RUNS: f64 = 4.0;
/// Reverts are proposed once a payload has this chance. A plain break between two runs of neighbours gives 0.85. Judged.
pub const WORTH_REVERTING: f64 = 0.7;
