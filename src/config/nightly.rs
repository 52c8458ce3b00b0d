//! The tables for reports, digests and retention.

use std::path::PathBuf;

use serde::Deserialize;

use super::file::Mistake;

/// Fewer days than this leave too little to compare with.
const FEWEST_DAYS: u32 = 7;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportSettings {
    pub dir: Option<PathBuf>,
    /// Where people can read the reports, for the digest to link to.
    pub url: Option<String>,
    /// The address that opens a new issue, with `{title}` and `{body}` where those go.
    pub issue_url: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// The environment variable that must hold the webhook's address.
    pub webhook_env: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    pub days: Option<u32>,
}

pub(super) fn check(config: &super::Config) -> Result<(), Mistake> {
    if config.report.dir.as_ref().is_some_and(|dir| dir.as_os_str().is_empty()) {
        return Err(Mistake::at(&["report", "dir"], "`dir` is empty: name a folder, or leave it out"));
    }
    let web = |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if config.report.url.as_deref().is_some_and(|url| !web(url)) {
        return Err(Mistake::at(&["report", "url"], "`url` must start with https:// or http://"));
    }
    if config.report.issue_url.as_deref().is_some_and(|url| !web(url) || !url.contains("{title}")) {
        let cause = "`issue_url` must start with https:// or http://, and have {title} and, if you like, {body}";
        return Err(Mistake::at(&["report", "issue_url"], cause));
    }
    check_webhook(config.notify.webhook_env.as_deref())
        .map_err(|cause| Mistake::at(&["notify", "webhook_env"], cause))?;
    if config.retention.days.is_some_and(|days| days < FEWEST_DAYS) {
        let cause = format!("`days` must be at least {FEWEST_DAYS}; leave it out to keep everything");
        return Err(Mistake::at(&["retention", "days"], cause));
    }
    Ok(())
}

pub(super) fn check_webhook(variable: Option<&str>) -> Result<(), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let cause = "`webhook_env` takes the name of an environment variable; the address is a secret and goes in that";
    if variable.is_none_or(is_name) { Ok(()) } else { Err(cause) }
}
