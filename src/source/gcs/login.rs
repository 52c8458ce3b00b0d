//! Google's credentials, which are looked for only once a bucket has asked for them.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Error, Result, anyhow};
use backon::BlockingRetryable;
use google_cloud_auth::credentials::{AccessTokenCredentials, Builder};
use google_cloud_auth::errors::CredentialsError;
use tokio::runtime::{self, Runtime};
use tokio::time::error::Elapsed;

use crate::source::http::{self, Client, Token};

const TOKEN_VARIABLE: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";
const FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const READ_ONLY: &str = "https://www.googleapis.com/auth/devstorage.read_only";
pub const READ_WRITE: &str = "https://www.googleapis.com/auth/devstorage.read_write";

/// The one login of this process for each scope. If it failed, the cause.
static SESSIONS: Mutex<BTreeMap<&str, Option<Result<Session, String>>>> = Mutex::new(BTreeMap::new());

struct Session {
    /// It renews the token before that expires.
    runtime: Runtime,
    credentials: AccessTokenCredentials,
    /// The token that was last given out.
    secret: String,
}

/// A token for `endpoint`, and another than the `rejected` one if that can be had.
pub fn token(http: &Client, endpoint: &str, rejected: Option<Token>) -> Result<Token> {
    if let Some(token) = Token::from_env(TOKEN_VARIABLE, endpoint)? {
        return Ok(token);
    }
    Token::new(&secret(http, READ_ONLY, rejected)?, endpoint)
}

/// The text of a token with this scope.
pub fn secret(http: &Client, scope: &'static str, rejected: Option<Token>) -> Result<String> {
    if let Some(given) = env::var(TOKEN_VARIABLE).ok().filter(|it| !it.trim().is_empty()) {
        return Ok(given.trim().to_owned());
    }
    let (connect_timeout, waits) = (http.settings.connect_timeout, http.backoff());
    let secret = http.stop.wait_for(move || {
        let mut sessions = SESSIONS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let session = sessions.entry(scope).or_default();
        session.take_if(|it| it.as_ref().is_ok_and(|it| rejected.is_some_and(|token| token.is(&it.secret))));
        let renew = |old: Option<Session>| {
            let Session { runtime, credentials, .. } = old.map_or_else(|| Session::new(scope), Ok)?;
            let asked = async { tokio::time::timeout(2 * connect_timeout, credentials.access_token()).await };
            let secret = runtime.block_on(asked)??.token;
            anyhow::Ok(Session { runtime, credentials, secret })
        };
        let renewed = session.take().transpose().and_then(|mut old| {
            let tries = (|| renew(old.take())).retry(waits);
            tries.when(is_passing).call().map_err(|cause| describe(&cause))
        });
        session.insert(renewed).as_ref().map(|it| it.secret.clone()).map_err(String::clone)
    })?;
    let advice = format!("set {FILE_VARIABLE} or {TOKEN_VARIABLE}");
    secret.map_err(|cause| anyhow!("no Google credentials work ({cause}); {advice}"))
}

impl Session {
    fn new(scope: &str) -> Result<Session> {
        http::choose_cryptography();
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let credentials =
            runtime.block_on(async { Builder::default().with_scopes([scope]).build_access_token_credentials() })?;
        Ok(Session { runtime, credentials, secret: String::new() })
    }
}

fn request_behind(error: &Error) -> Option<&reqwest::Error> {
    error.chain().find_map(|cause| cause.downcast_ref())
}

/// A machine with no metadata server is not worth waiting for, so only a service that answered is asked again.
fn is_passing(error: &Error) -> bool {
    let status = request_behind(error).and_then(reqwest::Error::status);
    status.is_some_and(|status| http::is_busy(status.as_u16()))
}

/// The library's own messages quote keys and tokens, and the variable may hold a key in place of its path.
fn describe(error: &Error) -> String {
    let file = env::var_os(FILE_VARIABLE).map(PathBuf::from);
    match (request_behind(error).map(reqwest::Error::status), file) {
        (Some(Some(status)), _) => format!("the token service answered {status}"),
        (request, _) if request.is_some() || error.is::<Elapsed>() => "no token service answered".into(),
        (_, Some(file)) if !file.is_file() => format!("{FILE_VARIABLE} is not the path of a file"),
        (_, Some(file)) if error.is::<CredentialsError>() => {
            format!("the key or the identity in {} gives no token", file.display())
        }
        (_, Some(file)) => format!("{} is not a file of credentials as Google writes them", file.display()),
        (_, None) => "the default ones give no token".into(),
    }
}
