//! The bucket and path behind a URL that someone pasted.

use std::path::PathBuf;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use url::Url;

use super::layout;

pub fn is_link(text: &str) -> bool {
    text.starts_with("gs://") || parse(text).is_ok()
}

pub fn file(url: &str) -> Option<PathBuf> {
    Url::parse(url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub fn parse(text: &str) -> Result<(String, String)> {
    Url::parse(text).ok().and_then(|url| split(&url)).context(
        "it names no bucket; give gs://BUCKET/PATH, or the link to a run, a job's history or its artifacts in Prow",
    )
}

fn split(url: &Url) -> Option<(String, String)> {
    let (host, path) = (url.host_str()?, percent_decode_str(url.path()).decode_utf8().ok()?);
    let parts = layout::parts(&path);
    let (bucket, path) = match (url.scheme(), host, &parts[..]) {
        ("gs", bucket, path) => (bucket, path),
        (
            "http" | "https",
            _,
            ["view" | "job-history", "gs" | "gcs", bucket, path @ ..] | ["gcs", bucket, path @ ..],
        )
        | ("https", "console.cloud.google.com", ["storage", "browser", bucket, path @ ..])
        | ("https", "storage.googleapis.com" | "storage.cloud.google.com", [bucket, path @ ..])
        | ("http" | "https", _, ["job-history", bucket, path @ ..]) => (*bucket, path),
        _ => return None,
    };
    Some((bucket.to_owned(), path.join("/")))
}

#[cfg(test)]
mod tests {
    use super::{is_link, parse};

    #[test]
    fn every_kind_of_link_gives_bucket_and_path() {
        for start in [
            "gs://",
            "https://prow.example/view/gs/",
            "https://prow.example/view/gcs/",
            "https://prow.example/job-history/gs/",
            "https://gcsweb.example/gcs/",
            "https://storage.googleapis.com/",
            "https://console.cloud.google.com/storage/browser/",
        ] {
            let link = format!("{start}ci/logs/e2e%2Bx/?buildId=1#2");
            assert_eq!(parse(&link).unwrap(), ("ci".into(), "logs/e2e+x".into()), "{link}");
        }
        assert!(!is_link("https://testgrid.example/dashboard") && !is_link("logs/e2e"));
    }
}
