//! Merged PRs from GitHub's search.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::http::{Client, Request, Token};
use crate::model::{Change, Time};

/// How many results one search can give.
const CAP: usize = 1000;
/// How many times in a row an incomplete search is retried, each time over half the range.
const NARROWINGS: usize = 4;
/// The search's unit of time.
const SECOND: i64 = 1000;

#[derive(Deserialize)]
struct Page {
    total_count: usize,
    incomplete_results: bool,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    number: u64,
    title: String,
    html_url: Option<String>,
    user: Option<User>,
    closed_at: Option<Time>,
    pull_request: Merge,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Merge {
    merged_at: Option<Time>,
}

#[derive(Deserialize)]
struct About {
    full_name: String,
    default_branch: String,
}

enum Answer {
    Whole,
    OverCap,
    Incomplete,
}

/// The search for what merged into one branch.
pub struct Search<'a> {
    client: &'a Client,
    api: Request,
    pub repo: String,
    pub branch: String,
    /// Every PR seen so far, by number.
    pub found: BTreeMap<u64, Change>,
}

pub fn api(url: &str, token: Option<&Token>) -> Result<Request> {
    let request = Request::new(url)?.token(token);
    Ok(request.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28"))
}

impl<'a> Search<'a> {
    /// Without a branch, it asks for the default one, and for the name that the repository has today.
    pub fn new(client: &'a Client, api: &Request, repo: &str, branch: Option<&str>) -> Result<Search<'a>> {
        let About { full_name, default_branch } = match branch {
            Some(branch) => About { full_name: repo.into(), default_branch: branch.into() },
            None => client.json(&api.clone().path(&["repos"]).path(&Vec::from_iter(repo.split('/'))))?,
        };
        Ok(Search { client, api: api.clone(), repo: full_name, branch: default_branch, found: BTreeMap::new() })
    }

    /// Finds what merged from `reached` to `to`, oldest first, and moves `reached` forward. Even after an error,
    /// everything before `reached` has been found.
    pub fn advance(&mut self, reached: &mut Time, to: Time) -> Result<()> {
        let mut ranges = vec![(reached.0.div_euclid(SECOND), to.0.div_euclid(SECOND))];
        let mut narrowings = 0;
        while let Some((first, last)) = ranges.pop() {
            let (from, to) = (Time(first * SECOND), Time(last * SECOND));
            match self.ask(from, to)? {
                Answer::Whole => {
                    (*reached, narrowings) = (to, 0);
                    continue;
                }
                Answer::OverCap => ensure!(first < last, "more than {CAP} PRs merged at {}", from.rfc3339()),
                Answer::Incomplete => {
                    narrowings += 1;
                    let may_narrow = narrowings <= NARROWINGS && first < last;
                    ensure!(may_narrow, "GitHub's search keeps giving incomplete results from {from} UTC on");
                }
            }
            let middle = first + (last - first) / 2;
            ranges.extend([(middle + 1, last), (first, middle)]);
        }
        Ok(())
    }

    /// Searches for the PRs that merged from `from` to `to`, both included.
    fn ask(&mut self, from: Time, to: Time) -> Result<Answer> {
        let (repo, branch) = (&self.repo, &self.branch);
        let query = format!("repo:{repo} is:pr is:merged base:{branch} merged:{}..{}", from.rfc3339(), to.rfc3339());
        let request = self.api.clone().path(&["search", "issues"]).query("q", &query);
        let request = request.query("sort", "created").query("order", "asc").query("per_page", "100");
        let (mut numbers, mut total) = (Vec::new(), 0);
        for page in self.client.pages::<Page>(&request) {
            let page = page?;
            for Item { number, title, html_url: url, user, closed_at, pull_request } in page.items {
                numbers.push(number);
                // A PR that is still open has neither time.
                let Some(time) = pull_request.merged_at.or(closed_at) else { continue };
                let (repo, author) = (Some(repo.clone()), user.map(|user| user.login));
                let pr = Change {
                    repo,
                    number: Some(number),
                    title,
                    url,
                    author,
                    merged_at: Some(time),
                    ..Change::default()
                };
                self.found.insert(number, pr);
            }
            total = page.total_count;
            if total > CAP {
                return Ok(Answer::OverCap);
            } else if page.incomplete_results {
                return Ok(Answer::Incomplete);
            }
        }
        // Pages shift when the index grows while they are read.
        numbers.sort_unstable();
        numbers.dedup();
        Ok(if numbers.len() < total { Answer::Incomplete } else { Answer::Whole })
    }
}
