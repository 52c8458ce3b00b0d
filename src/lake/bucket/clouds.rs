//! Connects to a bucket of S3 or of Google Cloud Storage, with the credentials that each cloud's variables give.

use std::env;
use std::sync::Arc;

use anyhow::{Result, ensure};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, ClientConfigKey, CredentialProvider, ObjectStore, RetryConfig};

use crate::config::HttpSettings;
use crate::source::gcs::login;
use crate::source::http::{self, Client};

pub const AWS_ADVICE: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a profile or SSO, \
                              `aws configure export-credentials --format env` prints them";

pub struct Connection {
    pub store: Arc<dyn ObjectStore>,
    /// Set if it is not the cloud's own.
    pub endpoint: Option<String>,
    /// No variable gives credentials for S3, so only a machine of AWS has any.
    pub asks_the_machine: bool,
}

pub fn connect(scheme: &str, bucket: &str, settings: &HttpSettings) -> Result<Connection> {
    http::choose_cryptography();
    let backoff = BackoffConfig { init_backoff: settings.first_wait / 10, max_backoff: settings.max_wait, base: 4. };
    let retry = RetryConfig { backoff, max_retries: settings.retries.into(), retry_timeout: settings.max_wait };
    if scheme == "s3" { amazon(bucket, retry, settings) } else { google(bucket, retry, settings) }
}

fn amazon(bucket: &str, retry: RetryConfig, settings: &HttpSettings) -> Result<Connection> {
    use AmazonS3ConfigKey as Key;
    // CI sets a secret that it does not have to the empty text.
    let stated =
        variables("AWS_").fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let endpoint = stated.get_config_value(&Key::S3Endpoint).or(stated.get_config_value(&Key::Endpoint));
    let sources = [
        Key::AccessKeyId,
        Key::SecretAccessKey,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    let is_anonymous = stated.get_config_value(&Key::SkipSignature).is_some_and(|it| it != "false");
    let asks_the_machine = !is_anonymous && sources.iter().all(|key| stated.get_config_value(key).is_none());
    let may_ask = !env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|it| it.eq_ignore_ascii_case("true"));
    ensure!(may_ask || !asks_the_machine, "there are no credentials for S3; {AWS_ADVICE}");
    let options = client_options(endpoint.as_deref(), settings)?;
    let builder =
        options.into_iter().fold(stated, |builder, (key, value)| builder.with_config(Key::Client(key), value));
    let store =
        builder.with_bucket_name(bucket).with_retry(retry).with_config(Key::DisableBulkDelete, "true").build()?;
    Ok(Connection { store: Arc::new(store), endpoint, asks_the_machine })
}

fn google(bucket: &str, retry: RetryConfig, settings: &HttpSettings) -> Result<Connection> {
    use GoogleConfigKey as Key;
    let mut stated = variables("GOOGLE_")
        .fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
    let own = [Key::ServiceAccount, Key::ServiceAccountKey, Key::BearerToken];
    if own.iter().all(|key| stated.get_config_value(key).is_none()) {
        stated = stated.with_credentials(Arc::new(GoogleLogin(settings.clone())));
    }
    let endpoint = stated.get_config_value(&Key::BaseUrl);
    let options = client_options(endpoint.as_deref(), settings)?;
    let builder =
        options.into_iter().fold(stated, |builder, (key, value)| builder.with_config(Key::Client(key), value));
    let store =
        builder.with_bucket_name(bucket).with_retry(retry).with_config(Key::DisableBulkDelete, "true").build()?;
    Ok(Connection { store: Arc::new(store), endpoint, asks_the_machine: false })
}

/// The environment variables with this prefix that hold something, and that the library knows.
fn variables<Key: std::str::FromStr>(prefix: &str) -> impl Iterator<Item = (Key, String)> {
    env::vars_os().filter_map(move |(name, value)| {
        let (name, value) = (name.to_str()?, value.to_str()?.trim());
        let key = name.to_ascii_lowercase().parse().ok().filter(|_| name.starts_with(prefix) && !value.is_empty())?;
        Some((key, value.to_owned()))
    })
}

/// A large file may take any time, as long as it moves.
fn client_options(endpoint: Option<&str>, settings: &HttpSettings) -> Result<Vec<(ClientConfigKey, String)>> {
    let is_web = |it: &str| url::Url::parse(it).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(endpoint.is_none_or(is_web), "the store's endpoint must be a URL that starts with https:// or http://");
    let span = |span| humantime::format_duration(span).to_string();
    let mut options = vec![
        (ClientConfigKey::Timeout, "24h".to_owned()),
        (ClientConfigKey::ConnectTimeout, span(settings.connect_timeout)),
        (ClientConfigKey::ReadTimeout, span(settings.stall_timeout)),
    ];
    options.extend(endpoint.filter(|it| it.starts_with("http:")).map(|_| (ClientConfigKey::AllowHttp, "true".into())));
    Ok(options)
}

/// The login that pulls use too. Unlike the library's own, it knows workload identity federation.
#[derive(Debug)]
struct GoogleLogin(HttpSettings);

#[async_trait::async_trait]
impl CredentialProvider for GoogleLogin {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let client = Client::new(&self.0);
        let bearer = tokio::task::spawn_blocking(move || login::secret(&client, login::READ_WRITE, None)).await?;
        let bearer = bearer.map_err(|cause| object_store::Error::Generic { store: "GCS", source: cause.into() })?;
        Ok(Arc::new(GcpCredential { bearer }))
    }
}
