//! What the gate answers.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Payload, Time, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Ship,
    Block,
    /// There is too little data to say.
    Undecided,
}

impl Decision {
    pub fn name(self) -> &'static str {
        match self {
            Decision::Ship => "ship",
            Decision::Block => "block",
            Decision::Undecided => "undecided",
        }
    }
}

/// What a reason does to the verdict, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Blocks,
    /// The payload cannot ship until more is known.
    Holds,
    Warns,
    Notes,
}

/// What a reason is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Incident,
    WeakSign,
    OwnRuns,
    MissingRuns,
    UnreadableReport,
    UnknownPayload,
    /// A test failed on an ancestor, and has not passed since.
    NotShownFixed,
    /// The commit is no longer on its branch.
    Dropped,
    /// A quarantined test failed.
    Quarantine,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Reason {
    pub effect: Effect,
    pub cause: Cause,
    /// What was found, and then what would settle it.
    pub text: String,
    /// The first of those alone.
    #[serde(skip)]
    pub finding: String,
    pub incident: Option<String>,
    /// How many more passing runs would settle it.
    pub runs_needed: Option<usize>,
    /// The jobs of which each needs that many. Empty if any run of the tests in question will do.
    pub jobs: Vec<String>,
    /// A command that would settle it too.
    pub command: Option<String>,
    /// A run that shows it.
    pub url: Option<String>,
}

impl Reason {
    pub(super) fn new(effect: Effect, cause: Cause, text: String) -> Reason {
        Reason {
            effect,
            cause,
            text,
            finding: String::new(),
            incident: None,
            runs_needed: None,
            jobs: vec![],
            command: None,
            url: None,
        }
    }

    /// Says that `needed` more passing runs of each of the `jobs` would settle it.
    pub(super) fn settled_by(self, needed: usize, jobs: Vec<String>) -> Reason {
        Reason { runs_needed: Some(needed), jobs, ..self }
    }

    /// Adds the command by which a person accepts what `payload` lacks.
    pub(super) fn or_accept(self, payload: &str) -> Reason {
        let command = format!("onset triage --accept {}", words::for_shell(payload));
        Reason { command: Some(command), ..self }
    }

    /// Puts the advice into the text.
    fn advise(&mut self) {
        let of = match &self.jobs[..] {
            [] => String::new(),
            [job] => format!(" of {job}"),
            jobs => format!(" of each of {}", words::list(jobs, "and")),
        };
        let with = if self.command.is_some() { ", with what it lacks," } else { "" };
        let runs = self
            .runs_needed
            .map(|needed| format!(" {}{of}{with} would settle it.", words::count(needed, "more passing run")));
        let command = self.command.as_ref().map(|command| format!(" If that is gone on purpose: {command}"));
        self.finding.clone_from(&self.text);
        self.text.extend(runs.into_iter().chain(command));
    }

    /// The same as a warning, which needs no advice.
    pub(super) fn only_warns(self, why: &str) -> Reason {
        Reason { effect: Effect::Warns, text: format!("{} This only warns: {why}.", self.text), ..self }
    }
}

/// One job's runs on a payload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct JobRuns {
    pub job: String,
    pub blocking: bool,
    pub required: bool,
    pub passed: usize,
    pub failed: usize,
    pub pending: usize,
    /// Aborted, or ended before most of their tests.
    pub died: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Verdict {
    pub payload: String,
    pub verdict: Decision,
    /// The release controller's phase. It does not affect the verdict.
    pub phase: Option<String>,
    pub stream: String,
    pub release: Option<String>,
    /// Null for an unknown payload.
    pub created_at: Option<Time>,
    /// The gravest first.
    pub reasons: Vec<Reason>,
    /// The jobs that can block come first.
    pub jobs: Vec<JobRuns>,
}

impl Verdict {
    pub(super) fn new(payload: &Payload, mut reasons: Vec<Reason>, jobs: Vec<JobRuns>) -> Verdict {
        reasons.sort_by_key(|reason| reason.effect);
        reasons.iter_mut().for_each(Reason::advise);
        Verdict {
            payload: payload.name.clone(),
            verdict: match reasons.first().map(|reason| reason.effect) {
                Some(Effect::Blocks) => Decision::Block,
                Some(Effect::Holds) => Decision::Undecided,
                _ => Decision::Ship,
            },
            phase: payload.phase.clone(),
            stream: payload.stream.clone(),
            release: payload.release.clone(),
            created_at: Some(payload.created_at),
            reasons,
            jobs,
        }
    }

    pub(super) fn unknown(name: &str, hint: &str) -> Verdict {
        let noun = Payload::noun(name);
        let end = if hint.is_empty() {
            ". Name a commit by its hash. Ingest its runs first, with --payload if they do not name it."
        } else {
            hint
        };
        Verdict::not_judged(name, format!("No {noun} {name:?} is in view{end}"))
    }

    pub(super) fn of_trial(name: &str) -> Verdict {
        let why = "It is a trial build, since its stream has nothing but reverts. Land them, or if it is a real \
                   branch, ingest the payload that it began from.";
        Verdict::not_judged(name, why.into())
    }

    fn not_judged(name: &str, why: String) -> Verdict {
        let reason = Reason::new(Effect::Holds, Cause::UnknownPayload, why);
        let payload = Payload { name: name.into(), ..Payload::default() };
        Verdict { created_at: None, ..Verdict::new(&payload, vec![reason], vec![]) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Stream {
    /// Empty where payloads name none.
    pub stream: String,
    pub release: Option<String>,
    pub last_fit_to_ship: Option<String>,
    /// The newest first, or as many of them as were asked for. Never empty.
    pub payloads: Vec<Verdict>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Streams {
    pub streams: Vec<Stream>,
}
