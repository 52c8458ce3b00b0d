//! The HTTP client. It retries transient failures, sends secrets only to their origin, and leaves them out of errors.
//!
//! An error does not name its URL: the caller does, by displaying the [`Request`].

mod failure;
mod request;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use once_cell::sync::OnceCell;
pub use reqwest::Method;
use reqwest::blocking::Response;
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, LINK, LOCATION};
use serde::de::DeserializeOwned;
use url::Url;

use self::failure::{Failure, Retry};
pub use self::failure::{if_found, is_busy, is_overtaxed, status};
pub use self::request::{Request, Token};
use super::blob::Blob;
use super::{Entry, Stop, text};
use crate::config::HttpSettings;

const MAX_REDIRECTS: usize = 10;
const MAX_PAGES: usize = 10_000;
/// The usual wait is multiplied by this when a server throttles without saying how long to wait.
const THROTTLED: u32 = 60;

/// A client that threads can share. It is set up on its first request.
#[derive(Clone)]
pub struct Client {
    pub settings: HttpSettings,
    pub stop: Stop,
    inner: Arc<OnceCell<Inner>>,
}

struct Inner {
    client: reqwest::blocking::Client,
    /// The system has CA certificates. Only HTTPS needs them.
    has_roots: bool,
}

/// A whole, successful answer.
struct Answer {
    entry: Entry,
    headers: HeaderMap,
    /// The request that was answered, after any redirects.
    request: Request,
}

impl Client {
    pub fn new(settings: &HttpSettings) -> Client {
        Client { settings: settings.clone(), stop: Stop::default(), inner: Arc::default() }
    }

    /// Its requests fail at once when `stop` is asked.
    pub fn until(self, stop: &Stop) -> Client {
        Client { stop: stop.clone(), ..self }
    }

    /// The body, unpacked if it is compressed, and named after the request.
    pub fn download(&self, request: &Request) -> Result<Entry> {
        self.retrying(|| Ok(self.get(request)?.entry))
    }

    pub fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.retrying(|| parse(&self.get(request)?.entry))
    }

    /// Each page of JSON, following `Link: rel="next"`. Nothing comes after an error.
    pub fn pages<T: DeserializeOwned>(&self, first: &Request) -> impl Iterator<Item = Result<T>> + use<'_, T> {
        let (mut next, mut seen) = (Some(first.clone()), HashSet::new());
        std::iter::from_fn(move || {
            let mut page = |request: Request| {
                ensure!(seen.insert(request.url.clone()) && seen.len() <= MAX_PAGES, "the server's pages never end");
                let (page, answer) =
                    self.retrying(|| self.get(&request).and_then(|answer| Ok((parse(&answer.entry)?, answer))))?;
                let link = next_link(&answer.headers).map(|link| answer.request.follow(link));
                Ok((page, link.transpose()?))
            };
            let page = page(next.take()?);
            Some(page.map(|(page, link)| {
                next = link;
                page
            }))
        })
    }

    /// Posts JSON to a secret URL. It is retried only if the server cannot have accepted it: when connecting failed, or
    /// the server throttled it. Redirects are not followed.
    pub fn post_webhook(&self, url: &str, body: &serde_json::Value) -> Result<()> {
        let target = Request::new(url)?;
        // Slack's reasons are single words. Anything else might repeat the URL.
        let is_word = |text: &&str| text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let quote = |text: &str| {
            Some(text.trim()).filter(is_word).filter(|word| !url.contains(word)).unwrap_or_default().to_owned()
        };
        self.send(Method::POST, &target, body, &quote)
    }

    /// Sends JSON, and retries only as [`Client::post_webhook`] does.
    pub fn send_json(&self, method: Method, request: &Request, body: &serde_json::Value) -> Result<()> {
        self.send(method, request, body, &|text| request.scrub(text))
    }

    /// `quote` gives what may be repeated of a refusal's text.
    fn send(
        &self,
        method: Method,
        to: &Request,
        body: &serde_json::Value,
        quote: &dyn Fn(&str) -> String,
    ) -> Result<()> {
        self.retrying(|| {
            let mut send = self.inner(&to.url)?.request(method.clone(), to.url.clone());
            if let Some(token) = to.token.as_ref().and_then(|token| token.header_for(&to.url)) {
                send = send.header(AUTHORIZATION, token);
            }
            let (untaken, failure) = match send.header(CONTENT_TYPE, "application/json").body(body.to_string()).send() {
                Ok(response) if response.status().is_success() => return Ok(()),
                Ok(response) => (response.status().as_u16() == 429, Failure::refused(response, quote)),
                Err(error) => (error.is_connect(), Failure::unanswered(error)),
            };
            Err(if untaken { failure } else { failure.cause.into() })
        })
    }

    fn inner(&self, url: &Url) -> Result<&reqwest::blocking::Client> {
        let builder = || {
            reqwest::blocking::Client::builder()
                .user_agent(concat!("onset/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(self.settings.connect_timeout)
                .timeout(self.settings.stall_timeout)
                .redirect(reqwest::redirect::Policy::none())
        };
        let Inner { client, has_roots } = self.inner.get_or_try_init(|| {
            choose_cryptography();
            let client = builder().build();
            let has_roots = client.is_ok();
            let client = client.or_else(|_| builder().tls_certs_only([]).build()).context("cannot set up HTTP")?;
            anyhow::Ok(Inner { client, has_roots })
        })?;
        ensure!(*has_roots || url.scheme() == "http", "HTTPS needs the system's CA certificates, or SSL_CERT_FILE");
        Ok(client)
    }

    /// The waits between the tries of one request.
    pub fn backoff(&self) -> ExponentialBuilder {
        let HttpSettings { first_wait, max_wait, retries, .. } = self.settings;
        ExponentialBuilder::new().with_min_delay(first_wait).with_max_delay(max_wait).with_max_times(retries.into())
    }

    fn retrying<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Result<T> {
        let HttpSettings { max_wait, retries, .. } = self.settings;
        let mut waits = self.backoff().with_jitter().build();
        loop {
            let Failure { cause, retry } = match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let wait: Duration = match (retry, waits.next()) {
                (Retry::Never, _) => return Err(cause),
                (Retry::After(asked), _) if asked > max_wait => {
                    let asked = humantime::format_duration(asked);
                    return Err(cause.context(format!("asked to wait {asked}, which is more than `max_wait`")));
                }
                (_, None) if retries == 0 => return Err(cause),
                (_, None) => return Err(cause.context(format!("gave up after {} tries", u32::from(retries) + 1))),
                (Retry::After(asked), Some(wait)) => asked.max(wait),
                (Retry::Slowly, Some(wait)) => wait * THROTTLED,
                (Retry::Soon, Some(wait)) => wait,
            };
            self.stop.sleep(wait.min(max_wait))?;
        }
    }

    /// Makes one attempt, and follows any redirects.
    fn get(&self, request: &Request) -> Result<Answer, Failure> {
        let (client, request) = (self.clone(), request.clone());
        self.stop.wait_for(move || client.get_here(&request))?
    }

    fn get_here(&self, first: &Request) -> Result<Answer, Failure> {
        let mut request = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut get = self.inner(&request.url)?.get(request.url.clone()).header(ACCEPT_ENCODING, "gzip");
            for &(name, value) in &request.headers {
                get = get.header(name, value);
            }
            if let Some(value) = request.token.as_ref().and_then(|token| token.header_for(&request.url)) {
                get = get.header(AUTHORIZATION, value);
            }
            let response = get.send().map_err(Failure::unanswered)?;
            if response.status().is_success() {
                let headers = response.headers().clone();
                return Ok(Answer { entry: Entry::new(first.to_string(), self.body(response)?)?, headers, request });
            }
            match response.headers().get(LOCATION).and_then(|link| link.to_str().ok()) {
                Some(link) if response.status().is_redirection() => request = request.follow(link)?,
                _ => return Err(Failure::refused(response, |text| first.scrub(&request.scrub(text)))),
            }
        }
        Err(anyhow!("more than {MAX_REDIRECTS} redirects").into())
    }

    fn body(&self, response: Response) -> Result<Blob, Failure> {
        let mib = self.settings.max_download_mib;
        let limit = u64::from(mib) << 20;
        let too_large = || anyhow!("it is larger than {mib} MiB, the `max_download_mib`").into();
        if response.content_length().is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let blob = Blob::copy_of(response.take(limit + 1)).map_err(|error| {
            Failure::passing(anyhow!("the answer stalled or was cut short: {}", Error::from(error).root_cause()))
        })?;
        if blob.size() > limit { Err(too_large()) } else { Ok(blob) }
    }
}

/// Makes `ring` the cryptography of every TLS client in this process, unless another has been chosen.
pub fn choose_cryptography() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is much quicker to build")]
    rustls::crypto::ring::default_provider().install_default().ok();
}

/// JSON that ends early is retried: if the answer stated no length, that is the only sign that it was cut short.
fn parse<T: DeserializeOwned>(entry: &Entry) -> Result<T, Failure> {
    entry.verify().map_err(|error| Failure::passing(error.into()))?;
    serde_json::from_str(&text::document(entry)?).map_err(|error| {
        let retry = if error.is_eof() { Retry::Soon } else { Retry::Never };
        Failure { cause: text::json_error(error).context("the answer is not the JSON expected"), retry }
    })
}

fn next_link(headers: &HeaderMap) -> Option<&str> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(key, value)| {
            key.trim().eq_ignore_ascii_case("rel")
                && value.split(['"', ' ', ',']).any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    let links = headers.get_all(LINK).into_iter().filter_map(|value| value.to_str().ok());
    let mut links = links.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(link, _)| link)
}
