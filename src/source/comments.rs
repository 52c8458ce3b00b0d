//! Keeps one comment on a pull request up to date, on GitHub or on GitLab.

use std::env;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::http::{Client, Method, Request, Token};

/// GitHub refuses a comment of more than 65,536 characters.
pub const MOST_BYTES: usize = 60_000;

pub struct Comments {
    /// Lists the comments, and takes a new one.
    all: Request,
    /// With a comment's id after it, changes that comment.
    each: Request,
    change: Method,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
}

impl Comments {
    /// The comments of the pull request with this number, in the project that the CI system's environment names. `None` if
    /// that has no token.
    pub fn of(number: u64) -> Result<Option<Comments>> {
        let (variable, number) = (|name| env::var(name).ok().filter(|it| !it.is_empty()), &*number.to_string());
        let open = |api: &str, token| anyhow::Ok(Token::from_env(token, api)?.zip(Some(Request::new(api)?)));
        if let Some((api, project)) = variable("CI_API_V4_URL").zip(variable("CI_MERGE_REQUEST_PROJECT_ID")) {
            return Ok(open(&api, "ONSET_GITLAB_TOKEN")?.map(|(token, api)| {
                let all = api.token(Some(&token)).path(&["projects", &project, "merge_requests", number, "notes"]);
                Comments { each: all.clone(), all, change: Method::PUT }
            }));
        }
        let Some((api, repository)) = variable("GITHUB_API_URL").zip(variable("GITHUB_REPOSITORY")) else {
            return Ok(None);
        };
        Ok(open(&api, "GITHUB_TOKEN")?.map(|(token, api)| {
            let issues =
                api.token(Some(&token)).path(&["repos"]).path(&Vec::from_iter(repository.split('/'))).path(&["issues"]);
            Comments {
                all: issues.clone().path(&[number, "comments"]),
                each: issues.path(&["comments"]),
                change: Method::PATCH,
            }
        }))
    }

    /// Makes `text` the comment that is known by `key`. If there is none yet, it is made only if it is `worth_a_comment`.
    pub fn put(&self, http: &Client, key: u64, text: &str, worth_a_comment: bool) -> Result<()> {
        let mark = format!("<!-- onset {key:016x} -->");
        let body = json!({ "body": format!("{mark}\n{text}") });
        let put = || {
            for page in http.pages::<Vec<Comment>>(&self.all.clone().query("per_page", "100")) {
                if let Some(own) = page?.iter().find(|it| it.body.as_ref().is_some_and(|body| body.starts_with(&mark)))
                {
                    return http.send_json(self.change.clone(), &self.each.clone().path(&[&own.id.to_string()]), &body);
                }
            }
            if worth_a_comment { http.send_json(Method::POST, &self.all, &body) } else { Ok(()) }
        };
        put().with_context(|| format!("cannot comment at {}", self.all))
    }
}
