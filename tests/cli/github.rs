//! Merged PRs from a synthetic GitHub on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use onset::internals::{HOUR, Time, parse_time};
use serde_json::{Value, json};

use crate::git::{changes, commit};
use crate::server::{Asked, Reply, Server};
use crate::support::{Outcome, QUICK, Scratch, assert_contains, hour, shared_data};

fn project(server: &Server, keys: &str) -> Scratch {
    let scratch = Scratch::new();
    let source = format!("[[sources]]\nkind = 'github'\napi = '{}/api/v3'\nsince = 2023-01-01\n{keys}", server.url);
    scratch.write("onset.toml", format!("{QUICK}{source}"));
    scratch
}

fn range(asked: &Asked) -> (Time, Time) {
    let query = asked.query("q").unwrap();
    let (from, to) = query.split_once(" merged:").unwrap().1.split_once("..").unwrap();
    (parse_time(from).unwrap(), parse_time(to).unwrap())
}

/// PR `n` merged in hour `n`.
fn hourly(count: usize) -> Vec<Time> {
    (0..count).map(|at| parse_time(&hour(at)).unwrap()).collect()
}

/// Answers as GitHub does. A PR's number is its place in `merges`.
fn github(asked: &Asked, merges: &[Time]) -> Reply {
    match asked.path() {
        "/api/v3/repos/example/app" => {
            return Reply::json(json!({"full_name": "Example/App", "default_branch": "dev"}));
        }
        "/api/v3/search/issues" => {}
        _ => return Reply::new(404, ""),
    }
    let ((from, to), page) = (range(asked), asked.query("page").map_or(1, |page| page.parse().unwrap()));
    if page > 10 {
        return Reply::new(422, "");
    }
    let item = |(number, time)| json!({"number": number, "title": "Change", "user": {"login": "author"}, "pull_request": {"merged_at": time}});
    let all: Vec<_> = merges.iter().enumerate().filter(|(_, time)| (from..=to).contains(time)).collect();
    let items: Vec<Value> = all.iter().copied().skip((page - 1) * 100).take(100).map(item).collect();
    let reply = Reply::json(json!({"total_count": all.len(), "incomplete_results": false, "items": items}));
    let next = format!("<{}&page={}>; rel=\"next\"", asked.target.split("&page=").next().unwrap(), page + 1);
    if page * 100 < all.len() { reply.header("Link", &next) } else { reply }
}

#[test]
fn every_pr_comes_despite_the_cap_and_a_rate_limit() {
    let merges = hourly(2300);
    let server = Server::start(move |asked| match (asked.query("page").as_deref(), asked.repeats) {
        (Some("3"), 0) => Reply::new(403, "").header("Retry-After", "0"),
        _ => github(asked, &merges),
    });
    let scratch = project(&server, "repos = ['example/app']\ntoken_env = 'TOKEN'");
    Outcome::from(scratch.command(&["pull"]).env("TOKEN", "s3cret").output().unwrap()).exits(0);
    assert_eq!(changes(&scratch).len(), 2300);
    assert!(server.asked().iter().all(|asked| asked.header("authorization") == Some("Bearer s3cret")));
    assert_contains(&server.asked()[1].query("q").unwrap(), "repo:Example/App is:pr is:merged base:dev ");
    let found = scratch.json(&["changes", "--from", &hour(50), "--to", &hour(52)]);
    assert_eq!(Vec::from_iter(found["changes"].as_array().unwrap().iter().map(|pr| &pr["number"])), [51, 52]);
    assert_eq!(found["notes"], json!([]));
    assert_contains(&scratch.ok(&["changes", "--from", "2022-01-01", "--to", &hour(1)]), "pulled only from 2023-01-01");
}

#[test]
fn a_second_pull_asks_for_what_is_new_and_what_the_index_had_missed() {
    let (late, indexed) = (Time::from(chrono::Utc::now()) - HOUR, Arc::new(AtomicBool::new(false)));
    let seen = indexed.clone();
    let server = Server::start(move |asked| {
        github(asked, &[hourly(3), Vec::from_iter(seen.load(Ordering::SeqCst).then_some(late))].concat())
    });
    let scratch = project(&server, "repos = ['example/app']");
    Outcome::from(scratch.command(&["pull"]).env("GITHUB_TOKEN", "s3cret").output().unwrap()).exits(0);
    assert_eq!(server.asked()[0].header("authorization"), None);
    indexed.store(true, Ordering::SeqCst);
    assert_eq!(scratch.json(&["pull"])["tally"]["changes_added"], 1);
    assert!(range(server.asked().last().unwrap()).0 > late - 48 * HOUR);
    for table in ["payloads", "changes"] {
        std::fs::remove_dir_all(scratch.path("onset-lake").join(table)).unwrap();
    }
    scratch.ok(&["forget", "--missing", "--yes"]);
    assert_eq!(scratch.json(&["pull"])["tally"]["changes_added"], 4);
}

#[test]
fn incomplete_results_are_an_error_and_are_asked_for_again() {
    let healed = Arc::new(AtomicBool::new(false));
    let seen = healed.clone();
    let server = Server::start(move |asked| match seen.load(Ordering::SeqCst) {
        true => github(asked, &hourly(3)),
        false => Reply::json(json!({"total_count": 0, "incomplete_results": true, "items": []})),
    });
    let scratch = project(&server, "repos = ['example/app']\nbranch = 'main'");
    assert_contains(&scratch.error(&["pull"]), "incomplete results");
    healed.store(true, Ordering::SeqCst);
    assert_eq!(scratch.json(&["pull"])["tally"]["changes_added"], 3);
}

#[test]
fn a_missing_repository_is_passed_but_a_long_rate_limit_ends_the_pull() {
    let server = Server::start(|asked| match asked.path() {
        "/api/v3/repos/example/limited" => Reply::new(403, "").header("Retry-After", "3600"),
        _ => github(asked, &hourly(3)),
    });
    let scratch = project(&server, "repos = ['example/gone', 'example/app', 'example/limited', 'example/last']");
    let errors = scratch.error(&["pull"]);
    for part in ["example/gone on GitHub: there is no such repository", "`max_wait`", "example/last: not asked for"] {
        assert_contains(&errors, part);
    }
    assert_eq!((changes(&scratch).len(), server.asked().len()), (3, 4));
}

#[test]
fn a_pr_that_git_knows_too_is_listed_once() {
    let server = Server::start(|asked| github(asked, &hourly(3)));
    let scratch = project(&server, "repos = ['example/app']");
    commit(&scratch, 0, "a", "Change (#0)");
    let hash = commit(&scratch, 9, "b", "Change (#1)");
    scratch.ok(&["pull"]);
    scratch.ok(&["ingest", "app"]);
    let all = changes(&scratch);
    assert_eq!(Vec::from_iter(all.iter().map(|pr| &pr["number"])), [0, 1, 2]);
    let facts = ["merged_at", "author", "paths", "payloads"].map(|key| all[1][key].clone());
    assert_eq!(facts, [json!(hour(1)), json!("author"), json!(["b"]), json!([hash])]);
    assert_eq!(all[2]["payloads"], json!([]));
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_recorded_answer_is_read() {
    let body = std::fs::read(shared_data("services/github-search-issues-prs-small.json")).unwrap();
    let server = Server::start(move |_| Reply::ok(&body));
    let scratch = project(&server, "repos = ['example/app']\nbranch = 'main'");
    scratch.ok(&["pull"]);
    let all = changes(&scratch);
    assert_eq!((all.len(), &all[0]["merged_at"]), (1, &json!("2023-11-11T00:45:25Z")));
}

#[test]
fn prs_in_no_payload_are_suspects_by_their_merge_time() {
    let merges = [100, 238, 300].map(|at| parse_time(&hour(at)).unwrap());
    let server = Server::start(move |asked| github(asked, &merges));
    let scratch = project(&server, "repos = ['example/app']");
    scratch.ok(&["pull"]);
    let run = |at: usize| format!("unit,{at},{},adds,{}\n", hour(at), if at < 240 { "pass" } else { "fail" });
    let runs: String = (0..360).step_by(2).map(run).collect();
    scratch.ingest("results.csv", format!("job,run_id,started_at,test,status\n{runs}"));
    let suspects = &scratch.json(&["detect"])["incidents"][0]["suspects"];
    assert_eq!((suspects.as_array().unwrap().len(), &suspects[0]["number"]), (1, &json!(1)), "{suspects:#}");
    assert_contains(&suspects[0]["reasons"].to_string(), "merged at");
}
