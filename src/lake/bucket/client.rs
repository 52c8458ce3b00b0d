//! The few requests that a lake makes of a bucket, as blocking calls with errors that a user can act on.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Error, Result, anyhow, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{Error as Fault, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use regex::Regex;
use tokio::runtime::{self, Runtime};

use super::clouds::{self, AWS_ADVICE, Connection};
use crate::config::HttpSettings;

/// How many files are sent or fetched at once.
const AT_ONCE: usize = 16;

pub type Version = UpdateVersion;

/// Names are paths from the lake, with `/` between their parts.
pub struct Client {
    pub root: PathBuf,
    /// Tells this lake from every other.
    pub identity: String,
    store: PrefixStore<Arc<dyn ObjectStore>>,
    asks_the_machine: bool,
    retries: u8,
    runtime: Runtime,
}

/// The store's own form would show its credentials.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.root.fmt(f)
    }
}

/// The credentials do not allow a request.
#[derive(Debug)]
pub struct Denied(String);

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the store refused these credentials{}; reading takes the rights to get and to list, ", self.0)?;
        f.write_str("and writing also those to put and to delete")
    }
}

impl std::error::Error for Denied {}

impl Client {
    /// Makes no request.
    pub fn new(root: &Path, settings: &HttpSettings) -> Result<Client> {
        let (scheme, rest) = root
            .to_str()
            .and_then(|url| url.split_once("://"))
            .context("a lake's URL must begin with s3:// or gs://")?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        // The URL is not repeated, since it may hold a password.
        ensure!(is_name, "a lake's URL must be {scheme}://BUCKET/PATH, and credentials go in the environment");
        let open = || {
            let prefix = Key::parse(prefix).map_err(|_| anyhow!("its path has an empty part, a `.` or a `..`"))?;
            let Connection { store, endpoint, asks_the_machine } = clouds::connect(scheme, bucket, settings)?;
            let identity = format!("{scheme} {} {bucket} {prefix}", endpoint.unwrap_or_default());
            let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
            let store = PrefixStore::new(store, prefix);
            anyhow::Ok(Client {
                root: root.to_owned(),
                identity,
                store,
                asks_the_machine,
                retries: settings.retries,
                runtime,
            })
        };
        open().with_context(|| format!("cannot open the lake {}", root.display()))
    }

    pub fn get(&self, name: &str) -> Result<Option<(Bytes, Version)>> {
        self.runtime.block_on(self.fetch(name))
    }

    /// Hands `keep` the place in `names` and the bytes of each object that is there.
    pub fn get_each(&self, names: &[&str], keep: impl Fn(usize, Bytes)) -> Result<()> {
        let keep = &keep;
        self.each(names.iter().enumerate().map(|(place, name)| async move {
            self.fetch(name).await?.into_iter().for_each(|(bytes, _)| keep(place, bytes));
            Ok(())
        }))
    }

    /// Writes an object if its version is still `expected`, or if it is absent and none is. `None` if it is not so.
    pub fn put_if(&self, name: &str, bytes: Vec<u8>, expected: Option<&Version>) -> Result<Option<Version>> {
        let (key, bytes) = (key(name)?, Bytes::from(bytes));
        let mode = expected.cloned().map_or(PutMode::Create, PutMode::Update);
        let mut tries = 0;
        loop {
            match self.runtime.block_on(self.store.put_opts(&key, bytes.clone().into(), mode.clone().into())) {
                Ok(put) => return Ok(Some(put.into())),
                // An earlier try may have arrived.
                Err(Fault::AlreadyExists { .. } | Fault::Precondition { .. }) if tries > 0 => {
                    return Ok(self.get(name)?.filter(|(there, _)| *there == bytes).map(|(_, version)| version));
                }
                Err(Fault::AlreadyExists { .. } | Fault::Precondition { .. }) => return Ok(None),
                Err(fault) if matches!(fault, Fault::NotImplemented { .. }) || code(&fault) == "NotImplemented" => {
                    return Err(self.lacks_conditions());
                }
                Err(fault) if tries < self.retries && is_dropped(&fault) => tries += 1,
                Err(fault) => return Err(self.error("write", name, fault)),
            }
        }
    }

    pub fn lacks_conditions(&self) -> Error {
        anyhow!(
            "the store of {} does not honour conditional writes (If-Match and If-None-Match), so jobs that write at \
             once would lose results; use a store that does, or a folder",
            self.root.display()
        )
    }

    /// Writes objects, whose bytes are made only when they are sent.
    pub fn put_each<'a>(&self, objects: impl Iterator<Item = (&'a str, Result<Vec<u8>>)>) -> Result<()> {
        self.each(objects.map(|(name, bytes)| async move {
            let put = self.store.put(&key(name)?, bytes?.into()).await;
            put.map(drop).map_err(|fault| self.error("write", name, fault))
        }))
    }

    pub fn delete_each<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.each(names.into_iter().map(|name| async move {
            match self.store.delete(&key(name)?).await {
                Ok(()) | Err(Fault::NotFound { .. }) => Ok(()),
                Err(fault) => Err(self.error("delete", name, fault)),
            }
        }))
    }

    /// The first `most` objects under a folder of the lake, or under the lake itself.
    pub fn list(&self, folder: &str, most: usize) -> Result<Vec<ObjectMeta>> {
        let listed = self.runtime.block_on(self.store.list(Some(&key(folder)?)).take(most).try_collect());
        listed.map_err(|fault| self.error("list", folder, fault))
    }

    fn each(&self, requests: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
        self.runtime.block_on(stream::iter(requests).buffer_unordered(AT_ONCE).try_collect())
    }

    async fn fetch(&self, name: &str) -> Result<Option<(Bytes, Version)>> {
        let key = key(name)?;
        let fetch = async {
            let got = self.store.get(&key).await?;
            let version = Version { e_tag: got.meta.e_tag.clone(), version: got.meta.version.clone() };
            Ok((got.bytes().await?, version))
        };
        match fetch.await {
            Err(fault @ Fault::NotFound { .. }) if code(&fault) != "NoSuchBucket" => Ok(None),
            got => got.map(Some).map_err(|fault| self.error("read", name, fault)),
        }
    }

    /// Of a store's answer only the code is repeated, since the rest can quote a session's token.
    fn error(&self, verb: &str, name: &str, fault: Fault) -> Error {
        let (code, text) = (code(&fault), fault.to_string());
        let shown = if code.is_empty() { String::new() } else { format!(" ({code})") };
        let is_denied = matches!(fault, Fault::PermissionDenied { .. } | Fault::Unauthenticated { .. });
        let cause = match STATUS.captures(&text).map(|found| found[1].trim().to_owned()) {
            _ if code == "NoSuchBucket" => anyhow!("there is no such bucket"),
            _ if self.asks_the_machine && text.contains("/latest/") => {
                anyhow!("there are no credentials for S3; {AWS_ADVICE}")
            }
            status if is_denied || status.as_ref().is_some_and(|it| it.starts_with("403")) => Denied(shown).into(),
            _ if text.contains("redirect") => anyhow!("the bucket is in another region; set AWS_REGION"),
            Some(status) => anyhow!("the store answered {status}{shown}"),
            None => anyhow!("{}", Error::from(fault).root_cause()),
        };
        cause.context(format!("cannot {verb} {}", self.root.join(name).display()))
    }
}

static STATUS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"status code: (\d{3}[A-Za-z ]*)").unwrap());
static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<Code>(\w{1,60})</Code>").unwrap());

/// The word by which the store names a fault, or nothing.
fn code(fault: &Fault) -> String {
    CODE.captures(&fault.to_string()).map(|found| found[1].to_owned()).unwrap_or_default()
}

/// The library does not send a conditional write again when its connection breaks, as MinIO's does after each refusal.
fn is_dropped(fault: &Fault) -> bool {
    let mut causes = anyhow::Chain::new(fault).filter_map(|cause| cause.downcast_ref::<HttpError>());
    causes.any(|it| matches!(it.kind(), HttpErrorKind::Interrupted | HttpErrorKind::Timeout | HttpErrorKind::Unknown))
}

fn key(name: &str) -> Result<Key> {
    Key::parse(name).map_err(|_| anyhow!("{name:?} cannot be the name of a file in a lake"))
}
