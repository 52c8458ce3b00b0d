//! What the sources on the web share, and a single file by URL.

use anyhow::{Error, Result, anyhow};
use rustc_hash::FxHashSet;

use super::files;
use super::work::Work;
use crate::config::{Source, shown_url};
use crate::lake::Snapshot;
use crate::source::http::{self, Request, Token};
use crate::source::{self, Dashboard, Stream};

/// How many requests in a row may fail before the rest of a source is given up.
const MAX_FAILURES: usize = 3;

/// The source that an HTTP URL stands for.
pub fn source_of(url: &str) -> Option<Source> {
    let scheme = url.split_once("://")?.0.to_lowercase();
    let (url, token_env) = (url.to_owned(), None);
    matches!(scheme.as_str(), "http" | "https").then(|| match &url {
        link if Stream::is_link(link) => Source::ReleaseController { url, token_env },
        link if Dashboard::is_link(link) => Source::Testgrid { url, jobs: Vec::new(), token_env },
        _ => Source::Url { url, token_env },
    })
}

pub fn token(variable: Option<&str>, url: &str) -> Result<Option<Token>> {
    variable.map(|variable| Token::required(variable, url)).transpose()
}

/// Downloads a file or an archive, and reads it as if it were on disk.
pub fn ingest(work: &mut Work, url: &str, token_env: Option<&str>) -> Result<()> {
    let name = shown_url(url);
    let download = || work.http.download(&Request::new(url)?.token(token(token_env, url)?.as_ref()));
    let before = work.judged();
    work.reports.enter(&name);
    match download() {
        Ok(entry) => source::walk_entry(&entry, &mut |found| files::take(work, found))?,
        Err(cause) => work.refuse(&name, cause),
    }
    if work.judged() == before {
        work.refuse(&name, anyhow!("nothing in it is a result or a changelog"));
    }
    Ok(())
}

/// The job and id of every run in the lake.
pub fn stored_runs(snapshot: &Snapshot) -> Result<FxHashSet<(String, String)>> {
    Ok(snapshot.runs()?.into_iter().map(|stored| (stored.run.job, stored.run.id)).collect())
}

/// Counts failures in a row, so that a server that has gone down is not waited for again with every request.
#[derive(Default)]
pub struct Outage(usize);

impl Outage {
    pub fn answered(&mut self) {
        self.0 = 0;
    }

    /// Records a failed request. After too many in a row, it also refuses the `left` remaining requests of `source` and
    /// returns true.
    pub fn failed(&mut self, work: &mut Work, request: &Request, cause: Error, source: &str, left: usize) -> bool {
        self.0 = if http::status(&cause) == Some(404) { 0 } else { self.0 + 1 };
        work.refuse(&request.to_string(), cause);
        let give_up = self.0 >= MAX_FAILURES && left > 0;
        if give_up {
            work.refuse(source, anyhow!("{MAX_FAILURES} requests in a row failed, so {left} more were not made"));
        }
        give_up
    }
}
