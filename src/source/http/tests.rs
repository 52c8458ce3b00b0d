//! The HTTP client, against loopback servers that misbehave.

#[path = "../../../tests/cli/server.rs"]
mod server;

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use self::server::{Reply, Server};
use super::{Client, Request, Token, if_found};
use crate::config::HttpSettings;

fn settings() -> HttpSettings {
    HttpSettings { retries: 2, first_wait: Duration::from_millis(1), max_download_mib: 1, ..HttpSettings::default() }
}

fn impatient() -> Client {
    Client::new(&HttpSettings { stall_timeout: Duration::from_millis(500), ..settings() })
}

fn get(url: &str) -> Result<Value> {
    Client::new(&settings()).json(&Request::new(url)?)
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, part: &str) {
    let message = message(result);
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}

#[track_caller]
fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    format!("{:#}", result.unwrap_err())
}

#[test]
fn passing_trouble_is_retried() {
    let troubles: [fn() -> Reply; 9] = [
        || Reply::new(500, ""),
        || Reply::new(429, "").header("Retry-After", "0"),
        || Reply::new(503, "").header("Retry-After", "Mon, 01 Jan 2024 00:00:00 GMT"),
        || Reply::new(403, "").header("x-ratelimit-remaining", "0").header("x-ratelimit-reset", "1"),
        || Reply::new(403, r#"{"message": "You have exceeded a secondary rate limit"}"#),
        || Reply::ok("[1, 2]    ").cut_short(),
        || Reply::ok("[1, "),
        || Reply::ok("[1, 2]    ").stalled(),
        Reply::silence,
    ];
    let client = impatient();
    for trouble in troubles {
        let server = Server::start(move |asked| if asked.repeats == 0 { trouble() } else { Reply::json(json!([3])) });
        assert_eq!(client.json::<Value>(&Request::new(&server.url).unwrap()).unwrap(), json!([3]));
    }
}

#[test]
fn lasting_trouble_is_named() {
    const NOON: &str = "Mon, 01 Jan 2024 12:00:00 GMT";
    let spent = || Reply::new(403, "").header("Date", NOON).header("x-ratelimit-remaining", "0");
    let later = || Reply::new(503, "").header("Date", NOON).header("Retry-After", "Mon, 01 Jan 2024 14:00:00 GMT");
    let server = Server::start(move |asked| match asked.path() {
        "/500" => Reply::new(500, "out of order"),
        "/403" => Reply::new(403, "<html>").header("x-ratelimit-remaining", "9").header("x-ratelimit-reset", "1"),
        "/seconds" => Reply::new(429, "").header("Retry-After", "3600"),
        "/date" => later(),
        "/reset" => spent().header("x-ratelimit-reset", "1704112200"),
        "/cut" => Reply::ok("[1, 2]").cut_short(),
        "/large" => Reply::ok(vec![b' '; 2 << 20]),
        "/loop" => Reply::new(302, "").header("Location", "/loop"),
        _ => Reply::new(404, ""),
    });
    for (path, requests, cause) in [
        ("/500", 3, "gave up after 3 tries: the server answered 500 Internal Server Error (out of order)"),
        ("/403", 1, "403 Forbidden"),
        ("/seconds", 1, "asked to wait 1h,"),
        ("/date", 1, "asked to wait 2h,"),
        ("/reset", 1, "asked to wait 30m,"),
        ("/cut", 3, "cut short"),
        ("/large", 1, "larger than 1 MiB"),
        ("/loop", 11, "redirects"),
    ] {
        assert_says(if_found(get(&format!("{}{path}", server.url))), cause);
        assert_eq!(server.asked().iter().filter(|asked| asked.target == path).count(), requests, "{path}");
    }
    assert_eq!(if_found(get(&server.url)).unwrap(), None);
}

#[test]
fn pages_are_followed_and_a_token_stays_with_its_origin() {
    let other = Server::start(|asked| match asked.path() {
        "/moved" => Reply::json(json!(2)).header("Link", "</last>; rel=next"),
        _ => Reply::json(json!(3)),
    });
    let moved = format!("{}/moved", other.url);
    let home = Server::start(move |asked| match asked.query("page") {
        None => Reply::json(json!(1)).header("Link", r#"</?page=9>; rel="last", </?page=2,3>; rel="next""#),
        Some(_) => Reply::new(301, "").header("Location", &moved),
    });
    let request = Request::new(&home.url).unwrap().token(Some(&Token::new("hush-hush\n", &home.url).unwrap()));
    assert_eq!(Client::new(&settings()).pages(&request).collect::<Result<Vec<u8>>>().unwrap(), [1, 2, 3]);
    let sent =
        |server: &Server| Vec::from_iter(server.asked().iter().map(|it| it.header("authorization").map(String::from)));
    assert_eq!(sent(&home), vec![Some("Bearer hush-hush".to_owned()); 2]);
    assert_eq!(sent(&other), [None, None]);

    let circle = Server::start(|_| Reply::json(json!(1)).header("Link", "</>; rel=next"));
    let pages = Client::new(&settings()).pages(&Request::new(&circle.url).unwrap()).collect::<Result<Vec<u8>>>();
    assert_says(pages, "never end");
}

#[test]
fn an_error_that_repeats_a_secret_is_masked() {
    let server =
        Server::start(|asked| Reply::new(401, format!("{} {}", asked.header("authorization").unwrap(), asked.target)));
    let token = Token::new("hush-hush", &server.url).unwrap();
    let request = Request::new(&server.url).unwrap().query("sig", "signature").token(Some(&token));
    assert_says(Client::new(&settings()).json::<Value>(&request), "(Bearer *** /?sig=***)");
}

#[test]
fn a_webhook_is_never_posted_twice_and_never_named() {
    let server = Server::start(|asked| match (asked.path(), asked.repeats) {
        ("/secret/busy", 0) => Reply::new(429, "").header("Retry-After", "0"),
        ("/secret/busy", _) => Reply::ok("ok"),
        ("/secret/silent", _) => Reply::silence(),
        ("/secret/gone", _) => Reply::new(404, "no_service"),
        (path, _) => Reply::new(500, path),
    });
    let client = impatient();
    let post = |path| client.post_webhook(&format!("{}/secret/{path}", server.url), &json!({"text": "a"}));
    post("busy").unwrap();
    assert_eq!(message(post("silent")), "no answer within `stall_timeout`");
    assert_eq!(message(post("gone")), "the server answered 404 Not Found (no_service)");
    assert_eq!(message(post("broken")), "the server answered 500 Internal Server Error");
    let asked = server.asked();
    assert_eq!((asked.len(), asked[1].method.as_str(), asked[1].body.as_str()), (5, "POST", r#"{"text":"a"}"#));
}
