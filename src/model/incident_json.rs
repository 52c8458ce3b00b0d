//! The public JSON of an incident. It is defined apart from [`Finding`](super::Finding), so that a change to the
//! detector's types cannot change it by accident.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use super::{
    Bisection, Cost, DimensionFinding, Example, Incident, Interval, Kind, Message, PayloadOdds, Scope, State, Suspect,
    TestChange, Time, Triage,
};

#[derive(Serialize, JsonSchema)]
struct IncidentJson<'a> {
    id: &'a str,
    /// The ids of incidents that turned out to be this one.
    aliases: &'a [String],
    /// The as-of time of the analysis that first reported it.
    first_seen: Option<Time>,
    state: State,
    kind: Kind,
    /// The name of its first test's metric, if its kind is `metric`.
    metric: Option<&'a str>,
    /// A step or install fails with no failing test under it.
    setup: bool,
    /// Most of a job's tests fail at once, in run after run.
    outage: bool,
    /// Seen across the runs of many different pull requests.
    presubmits: bool,
    release: Option<&'a str>,
    scope: &'a Scope,
    /// The jobs in scope that ran one of the tests after the onset.
    jobs: &'a [String],
    /// By the age of the code, or by the runs' starts if the same code passed and then failed. Null only for
    /// `below-baseline` and `new-test`.
    onset: Option<Interval>,
    recovery: Option<Interval>,
    /// The as-of time of the analysis that withdrew it.
    withdrawn_at: Option<Time>,
    /// The start of the newest run of its tests in scope.
    last_run: Time,
    /// By how much the log odds of a real change exceed what an incident needs.
    evidence: f64,
    /// How many more runs failed than usual.
    excess_failed_runs: f64,
    cost: Cost,
    /// Who owns its tests, the clearest test first. May be empty.
    owners: &'a [String],
    /// The clearest first, and rows for jobs and CI steps last.
    tests: &'a [TestChange],
    variants: &'a [DimensionFinding],
    /// The commonest first.
    messages: &'a [Message],
    /// The first and the newest runs that show it.
    examples: &'a [Example],
    /// The likeliest first.
    payloads: &'a [PayloadOdds],
    /// Every change in the onset window, most likely first.
    suspects: &'a [Suspect],
    /// Other releases in which the same test broke at the same moment, which points outside the payload.
    also_in: &'a [String],
    /// Code that had passed failed later, or other releases broke at the same moment. The first note says which.
    outside_the_code: bool,
    /// What `onset bisect` says. Null if the lake has no payloads to search, or if it is over and nobody has tried any.
    bisect: Option<&'a Bisection>,
    /// Whatever else a reader should know, a sentence each.
    notes: &'a [String],
    /// What people have recorded about it, if anything.
    triage: Option<&'a Triage>,
}

impl Serialize for Incident {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = IncidentJson {
            id: &self.id,
            aliases: &self.aliases,
            first_seen: self.first_seen,
            state: self.state,
            kind: self.kind,
            metric: self.tests.first().and_then(|lead| Some(&*lead.metric.as_ref()?.name)),
            setup: self.setup,
            outage: self.outage,
            presubmits: self.presubmits,
            release: self.release.as_deref(),
            scope: &self.scope,
            jobs: &self.jobs,
            onset: self.began(),
            recovery: self.recovery,
            withdrawn_at: self.withdrawn_at,
            last_run: self.last_run,
            evidence: self.evidence,
            excess_failed_runs: self.excess_failed_runs,
            cost: self.cost,
            owners: &self.owners,
            tests: &self.tests,
            variants: &self.variants,
            messages: &self.messages,
            examples: &self.examples,
            payloads: &self.payloads,
            suspects: &self.suspects,
            also_in: &self.also_in,
            outside_the_code: self.outside_the_code.is_some(),
            bisect: self.bisect.as_ref(),
            notes: &self.notes,
            triage: self.triage.as_ref(),
        };
        json.serialize(serializer)
    }
}

impl JsonSchema for Incident {
    fn schema_name() -> Cow<'static, str> {
        "Incident".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        IncidentJson::json_schema(generator)
    }
}
