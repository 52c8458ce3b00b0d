//! An object store on loopback, behind a server that counts its requests and can spoil them.
//!
//! It is a simulation, unless `ONSET_TEST_S3` has the endpoint of a real server with the bucket `onset`, as in `.ci/run`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, TimeDelta, Utc};
use percent_encoding::percent_decode_str;

use crate::server::{Asked, Reply, Server};
use crate::support::{Outcome, QUICK, Scratch};

/// Answers in the store's place. It may call its second argument, to let the store see the request.
type Meddler = Arc<dyn Fn(&Asked, &dyn Fn(&Asked) -> Reply) -> Reply + Send + Sync>;

pub struct Store {
    /// The lake's URL.
    pub lake: String,
    prefix: String,
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// What has been put and not deleted, by path from the bucket. Of a real server this is only a record.
    objects: Mutex<BTreeMap<String, Object>>,
    meddler: Mutex<Option<Meddler>>,
}

struct Object {
    bytes: Vec<u8>,
    version: u64,
    modified: DateTime<Utc>,
}

impl Store {
    /// The real server, if there is one.
    pub fn s3() -> Store {
        Store::start("s3", std::env::var("ONSET_TEST_S3").ok())
    }

    pub fn simulated(scheme: &str) -> Store {
        Store::start(scheme, None)
    }

    fn start(scheme: &str, real: Option<String>) -> Store {
        let (shared, prefix) = (Arc::<Shared>::default(), format!("team/{:016x}", fastrand::u64(..)));
        let own = shared.clone();
        let server = Server::start(move |asked| {
            let answer = |asked: &Asked| match &real {
                Some(endpoint) => own.forward(endpoint, asked),
                None => own.simulate(asked),
            };
            let meddler = own.meddler.lock().unwrap().clone();
            meddler.map_or_else(|| answer(asked), |meddler| meddler(asked, &answer))
        });
        Store { lake: format!("{scheme}://onset/{prefix}"), prefix, server, shared }
    }

    pub fn meddle(&self, meddler: impl Fn(&Asked, &dyn Fn(&Asked) -> Reply) -> Reply + Send + Sync + 'static) {
        *self.shared.meddler.lock().unwrap() = Some(Arc::new(meddler));
    }

    pub fn behave(&self) {
        *self.shared.meddler.lock().unwrap() = None;
    }

    pub fn allow_only_reading(&self) {
        self.meddle(|asked, store| if asked.method == "GET" { store(asked) } else { fault(403, "AccessDenied") });
    }

    /// The binary with this lake, dummy credentials, and a cache in the scratch folder.
    pub fn command(&self, scratch: &Scratch, args: &[&str]) -> Command {
        let mut command = scratch.command(args);
        command.env("ONSET_LAKE", &self.lake).env("ONSET_CACHE", scratch.path("cache"));
        command.env("AWS_ENDPOINT_URL", &self.server.url).env("GOOGLE_BASE_URL", &self.server.url);
        command.env("AWS_ACCESS_KEY_ID", "dummy").env("AWS_SECRET_ACCESS_KEY", "dummy-secret");
        command.env("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy-token");
        command
    }

    pub fn run(&self, scratch: &Scratch, args: &[&str]) -> Outcome {
        self.command(scratch, args).output().unwrap().into()
    }

    /// Runs a command in a fresh folder, as a CI job does.
    pub fn job(&self, args: &[&str]) -> Outcome {
        let scratch = Scratch::new();
        scratch.write("onset.toml", QUICK);
        self.run(&scratch, args)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.server.asked()
    }

    /// The requests that `work` makes.
    pub fn requests(&self, work: impl FnOnce()) -> Vec<String> {
        let before = self.asked().len();
        work();
        self.asked()[before..].iter().map(|asked| format!("{} {}", asked.method, asked.path())).collect()
    }

    /// The paths of the lake's objects.
    pub fn names(&self) -> BTreeSet<String> {
        self.shared.objects.lock().unwrap().keys().map(|key| key[self.prefix.len() + 1..].to_owned()).collect()
    }

    /// Puts an object into a simulation, or with `None` deletes it.
    pub fn set(&self, name: &str, bytes: Option<Vec<u8>>) {
        let (key, mut objects) = (format!("{}/{name}", self.prefix), self.shared.objects.lock().unwrap());
        objects.remove(&key);
        objects.extend(bytes.map(|bytes| (key, Object::new(bytes))));
    }

    /// Makes a simulation's objects older.
    pub fn age(&self, hours: i64) {
        self.shared.objects.lock().unwrap().values_mut().for_each(|object| object.modified -= TimeDelta::hours(hours));
    }
}

pub fn fault(status: u16, code: &str) -> Reply {
    Reply::new(status, format!("<Error><Code>{code}</Code><Message>signed with dummy-secret</Message></Error>"))
}

impl Object {
    fn new(bytes: Vec<u8>) -> Object {
        Object { bytes, version: fastrand::u64(2..1 << 60), modified: Utc::now() }
    }

    fn tag(&self) -> String {
        format!("\"{}\"", self.version)
    }

    fn reply(&self, body: &[u8]) -> Reply {
        let reply = Reply::ok(body).header("ETag", &self.tag()).header("Last-Modified", &self.modified.to_rfc2822());
        reply.header("x-goog-generation", &self.version.to_string())
    }
}

fn key(asked: &Asked) -> Option<String> {
    let path = percent_decode_str(asked.path()).decode_utf8().unwrap();
    Some(path.strip_prefix("/onset")?.trim_start_matches('/').to_owned())
}

impl Shared {
    fn simulate(&self, asked: &Asked) -> Reply {
        let Some(key) = key(asked) else { return fault(404, "NoSuchBucket") };
        let mut objects = self.objects.lock().unwrap();
        match &*asked.method {
            "GET" if key.is_empty() => {
                let prefix = asked.query("prefix").unwrap_or_default();
                let entry = |(key, object): (&String, &Object)| {
                    let (size, time) = (object.bytes.len(), object.modified.to_rfc3339());
                    let facts =
                        format!("<Size>{size}</Size><LastModified>{time}</LastModified><ETag>{}</ETag>", object.tag());
                    format!("<Contents><Key>{key}</Key>{facts}</Contents>")
                };
                let entries = String::from_iter(objects.iter().filter(|it| it.0.starts_with(&prefix)).map(entry));
                Reply::ok(format!("<ListBucketResult>{entries}</ListBucketResult>"))
            }
            "GET" => objects.get(&key).map_or(fault(404, "NoSuchKey"), |object| object.reply(&object.bytes)),
            "PUT" => {
                let old = objects.get(&key);
                let generation = old.map_or(0, |old| old.version).to_string();
                if asked.header("if-none-match").is_some() && old.is_some()
                    || asked.header("if-match").is_some_and(|tag| old.is_none_or(|old| old.tag() != tag))
                    || asked.header("x-goog-if-generation-match").is_some_and(|wanted| wanted != generation)
                {
                    return fault(412, "PreconditionFailed");
                }
                objects.entry(key).insert_entry(Object::new(asked.bytes.clone())).get().reply(b"")
            }
            _ => objects.remove(&key).map_or(fault(404, "NoSuchKey"), |_| Reply::new(204, "")),
        }
    }

    /// The headers go on unchanged, since the signature covers them.
    fn forward(&self, endpoint: &str, asked: &Asked) -> Reply {
        static CLIENT: std::sync::LazyLock<reqwest::blocking::Client> = std::sync::LazyLock::new(|| {
            onset::internals::choose_cryptography();
            reqwest::blocking::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap()
        });
        assert!(endpoint.starts_with("http://127.0.0.1:"), "ONSET_TEST_S3 must be on loopback");
        let request = CLIENT.request(asked.method.parse().unwrap(), format!("{endpoint}{}", asked.target));
        let request = asked.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer = request.body(asked.bytes.clone()).send().unwrap();
        let (status, headers) = (answer.status(), answer.headers().clone());
        if let Some(key) = key(asked).filter(|_| status.is_success() && asked.method != "GET") {
            let mut objects = self.objects.lock().unwrap();
            objects.remove(&key);
            objects.extend((asked.method == "PUT").then(|| (key, Object::new(vec![]))));
        }
        let kept =
            ["etag", "last-modified"].into_iter().filter_map(|name| Some((name, headers.get(name)?.to_str().ok()?)));
        kept.fold(Reply::new(status.as_u16(), answer.bytes().unwrap()), |reply, (name, value)| {
            reply.header(name, value)
        })
    }
}
