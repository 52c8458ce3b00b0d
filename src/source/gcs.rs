//! A bucket of Google Cloud Storage, through its JSON API.

use std::collections::HashSet;
use std::env;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;

use super::Entry;
use super::http::{self, Client, Request, Token};

const ENDPOINT: &str = "https://storage.googleapis.com";
const ENDPOINT_VARIABLE: &str = "STORAGE_EMULATOR_HOST";
const TOKEN_VARIABLE: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";

#[derive(Clone)]
pub struct Bucket {
    name: String,
    http: Arc<Client>,
    objects: Request,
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
    /// The environment may give a token, and another server than Google's.
    pub fn open(name: &str, http: Arc<Client>) -> Result<Bucket> {
        let endpoint = match env::var(ENDPOINT_VARIABLE).unwrap_or_default().trim() {
            "" => ENDPOINT.to_owned(),
            url if url.contains("://") => url.to_owned(),
            host => format!("http://{host}"),
        };
        let objects = Request::new(&endpoint).context(ENDPOINT_VARIABLE)?.path(&["storage", "v1", "b", name, "o"]);
        let token = Token::from_env(TOKEN_VARIABLE, &endpoint)?;
        Ok(Bucket { name: name.to_owned(), http, objects: objects.token(token.as_ref()) })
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
        http::if_found(self.http.download(&request)).map_err(advise)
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
            let page: Page = self.http.json(&request).map_err(advise)?;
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

fn advise(error: Error) -> Error {
    match http::status(&error) {
        Some(401 | 403) => error.context(format!("the bucket needs a token that may read it, in {TOKEN_VARIABLE}")),
        Some(404) => error.context("there is no such bucket"),
        _ => error,
    }
}
