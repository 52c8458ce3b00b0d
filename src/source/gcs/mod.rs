//! A bucket of Google Cloud Storage, through its JSON API.

pub mod login;

use std::collections::HashSet;
use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;

use super::Entry;
use super::http::{self, Client, Request, Token};

const ENDPOINT: &str = "https://storage.googleapis.com";
const ENDPOINT_VARIABLE: &str = "STORAGE_EMULATOR_HOST";
/// The buckets that were closed to the public, each with the one that took its place.
const CLOSED: [(&str, &str); 1] = [("test-platform-results", "test-platform-results-public")];

#[derive(Clone)]
pub struct Bucket {
    name: String,
    http: Arc<Client>,
    endpoint: String,
    objects: Request,
    /// It has refused a request without a token.
    is_private: Arc<AtomicBool>,
}

/// The names directly in a folder.
#[derive(Default)]
pub struct Listing {
    pub folders: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    items: Vec<Object>,
    prefixes: Vec<String>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Object {
    name: String,
}

impl Bucket {
    /// The environment may give another server than Google's.
    pub fn open(name: &str, http: Arc<Client>) -> Result<Bucket> {
        let endpoint = match env::var(ENDPOINT_VARIABLE).unwrap_or_default().trim() {
            "" => ENDPOINT.to_owned(),
            url if url.contains("://") => url.to_owned(),
            host => format!("http://{host}"),
        };
        let objects = Request::new(&endpoint).context(ENDPOINT_VARIABLE)?.path(&["storage", "v1", "b", name, "o"]);
        Ok(Bucket { name: name.to_owned(), http, endpoint, objects, is_private: Arc::default() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names in `folder` that start with `start`.
    pub fn list(&self, folder: &str, start: &str) -> Result<Listing> {
        self.pages(folder, start, Some(("delimiter", "/")))
    }

    /// The objects below `folder`, by their path from there. The server may leave out those that miss `glob`.
    pub fn files(&self, folder: &str, glob: Option<&str>) -> Result<Vec<String>> {
        Ok(self.pages(folder, "", glob.map(|glob| ("matchGlob", glob)))?.files)
    }

    /// `None` if there is no such object.
    pub fn read(&self, path: &str) -> Result<Option<Entry>> {
        let request = self.objects.clone().path(&[path]).query("alt", "media");
        http::if_found(self.ask(&request, Client::download)).map_err(|error| self.advise(error))
    }

    /// Sends a token only once the bucket has asked for one, and takes a new one when it has expired.
    fn ask<T>(&self, request: &Request, send: impl Fn(&Client, &Request) -> Result<T>) -> Result<T> {
        let token = |rejected: Option<Token>| login::token(&self.http, &self.endpoint, rejected);
        let first = self.is_private.load(Ordering::Relaxed).then(|| token(None)).transpose()?;
        match send(&self.http, &request.clone().token(first.as_ref())) {
            Err(error) if matches!((http::status(&error), &first), (Some(401), _) | (Some(403), None)) => {
                let token = token(first).map_err(|cause| error.context(cause))?;
                let answer = send(&self.http, &request.clone().token(Some(&token)));
                self.is_private.fetch_or(answer.is_ok(), Ordering::Relaxed);
                answer
            }
            answer => answer,
        }
    }

    fn advise(&self, error: Error) -> Error {
        match (http::status(&error), CLOSED.iter().find(|(closed, _)| *closed == self.name)) {
            (Some(401 | 403), Some((_, open))) => {
                error.context(format!("the bucket is closed; name gs://{open} instead"))
            }
            (Some(401 | 403), None) => error.context("the bucket needs credentials that may read it"),
            (Some(404), _) => error.context("there is no such bucket"),
            _ => error,
        }
    }

    fn pages(&self, folder: &str, start: &str, filter: Option<(&str, &str)>) -> Result<Listing> {
        let prefix = format!("{folder}{start}");
        let query = [("prefix", prefix.as_str()), ("fields", "items(name),prefixes,nextPageToken")];
        let first = query.into_iter().chain(filter).fold(self.objects.clone(), |it, (key, value)| it.query(key, value));
        let relative = |path: &str| {
            let name = path.strip_prefix(folder).unwrap_or(path).trim_end_matches('/');
            (!name.is_empty()).then(|| name.to_owned())
        };
        let (mut listing, mut request, mut tokens) = (Listing::default(), first.clone(), HashSet::new());
        loop {
            let page: Page = self.ask(&request, Client::json).map_err(|error| self.advise(error))?;
            listing.folders.extend(page.prefixes.iter().filter_map(|path| relative(path)));
            // An object whose name ends in a slash stands for a folder.
            let files = page.items.iter().filter(|object| !object.name.ends_with('/'));
            listing.files.extend(files.filter_map(|object| relative(&object.name)));
            let Some(token) = page.next_page_token.filter(|token| !token.is_empty()) else { return Ok(listing) };
            request = first.clone().query("pageToken", &token);
            ensure!(tokens.insert(token), "the pages of the listing never end");
        }
    }
}
