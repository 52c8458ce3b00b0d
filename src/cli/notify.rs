//! Sends the digests of `onset run`: the team's, and one to each owner who has a webhook.

use std::env;

use anyhow::{Context as _, Result};

use super::output;
use crate::analysis::report::{self, Report};
use crate::analysis::{Analysis, Context};
use crate::model::{Time, is_same_owner, words};
use crate::render::view::digest::digest;
use crate::source::http::Client;

/// The environment variable with the webhook's URL, unless the configuration names another.
const WEBHOOK_VARIABLE: &str = "ONSET_WEBHOOK_URL";

/// One webhook that fails does not keep the others from being told.
pub fn notify(context: &Context, analysis: &Analysis, report: &Report, as_of: Option<Time>) -> Result<()> {
    let config = &context.config;
    let webhook = |variable: &str| env::var(variable).ok().filter(|url| !url.trim().is_empty());
    let send = |owner: Option<&str>, variable: &str| {
        let webhook =
            webhook(variable).with_context(|| format!("{variable}, which `webhook_env` names, is not set"))?;
        let told = report::notify(&context.lake()?, analysis, owner, (as_of, report.date), |news| {
            let digest = digest(news, report, owner, config.report.url.as_deref());
            Client::new(&config.http).post_webhook(webhook.trim(), &digest)
        })?;
        let to = owner.map(|owner| format!(" to {owner}")).unwrap_or_default();
        output::note(match told {
            0 => format!("No digest{to}: nothing opened or recovered since the last one."),
            _ => format!("Sent a digest of {}{to}.", words::count(told, "incident")),
        });
        anyhow::Ok(())
    };
    let team = config.notify.webhook_env.as_deref().or(webhook(WEBHOOK_VARIABLE).map(|_| WEBHOOK_VARIABLE));
    let mut sent = Vec::from_iter(team.map(|variable| send(None, variable)));
    for (owner, variable) in config.owners.iter().filter_map(|rule| Some((&rule.name, rule.webhook_env.as_ref()?))) {
        let mut tests = analysis.histories.iter().flat_map(|history| &history.tests);
        if !tests.any(|test| analysis.owners.of_test(test).iter().any(|name| is_same_owner(name, owner))) {
            output::warn(format_args!("{owner} has a webhook, but owns no test; is the name as in CODEOWNERS?"));
        }
        sent.push(send(Some(owner), variable).with_context(|| format!("for {owner}")));
    }
    let mut faults = sent.into_iter().filter_map(Result::err);
    let first = faults.next();
    faults.for_each(|fault| output::error(&fault));
    first.map_or(Ok(()), Err)
}
