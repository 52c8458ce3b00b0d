//! Gathers what the gate judges by.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Analysis;
use crate::config::Config;
use crate::gate::{Gate, Input, Unread};
use crate::lake::Snapshot;
use crate::model::{Job, Payload, Time};

impl Analysis {
    /// A gate for the payloads in view. `snapshot` and `as_of` must be those of the analysis.
    pub fn gate<'a>(&'a self, snapshot: &Snapshot, config: &'a Config, as_of: Option<Time>) -> Result<Gate<'a>> {
        let mut payloads: Vec<Payload> = snapshot.bare_payloads(None)?;
        let mut known: BTreeSet<String> = payloads.iter().map(|payload| payload.name.clone()).collect();
        let in_history = self.histories.iter().flat_map(|history| {
            history.runs.iter().filter(|run| run.payload.is_some()).map(|run| (&*history.job_of(run).name, &*run.id))
        });
        let in_history: BTreeSet<(&str, &str)> = in_history.collect();
        let in_view = |time: Time| as_of.is_none_or(|as_of| time <= as_of);
        let mut unread = vec![];
        for stored in snapshot.runs()? {
            let run = stored.run;
            let Some(name) = run.payload.as_ref().filter(|_| run.pr.is_none() && in_view(run.started_at)) else {
                continue;
            };
            let classify = || config.classify(&run.job, run.release.as_deref(), &run.variants);
            if known.insert(name.clone()) {
                payloads.push(Payload {
                    name: name.clone(),
                    stream: Payload::stream_in_tag(name).unwrap_or_default().into(),
                    release: classify().0,
                    created_at: Time::in_tag(name).unwrap_or(run.started_at),
                    ..Payload::default()
                });
            }
            if !in_history.contains(&(&*run.job, &*run.id)) {
                let job = Job { name: run.job.clone(), variants: classify().1 };
                unread.push(Unread { job, passed: stored.passes > 0, run });
            }
        }
        payloads.retain(|payload| in_view(payload.created_at));
        payloads.sort_by_key(|payload| payload.created_at);
        Gate::new(Input {
            payloads,
            histories: &self.histories,
            incidents: &self.incidents,
            watching: &self.watching,
            unread,
            settings: &config.gate,
            detect: &config.detect,
        })
    }
}
