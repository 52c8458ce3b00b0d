//! A repository's name and web address. Neither includes the credentials in a remote's URL.

use std::path::Path;

use url::Url;

pub struct Remote {
    /// Such as `example/app`.
    pub name: String,
    /// The scheme, host and port of its pages.
    site: Option<String>,
}

impl Remote {
    /// `None` for a remote on disk.
    pub(super) fn parse(remote: &str) -> Option<Remote> {
        let url = match remote.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(remote),
            (host, path) if !host.contains('/') => Url::parse(&format!("ssh://{host}/{path}")),
            _ => return None,
        };
        let url = url.ok()?;
        let (host, path) = (url.host_str()?, url.path().trim_matches('/'));
        let site = if url.scheme().starts_with("http") {
            url.origin().ascii_serialization()
        } else {
            format!("https://{host}")
        };
        // A password with a slash in it spills into the path.
        let is_sound = !path.is_empty() && !path.contains('@');
        is_sound.then(|| Remote { name: path.trim_end_matches(".git").into(), site: Some(site) })
    }

    pub(super) fn of_folder(folder: &Path) -> Remote {
        let mut names = folder.iter().rev().map(|name| name.to_string_lossy().trim_end_matches(".git").to_owned());
        Remote { name: names.find(|name| !name.is_empty()).unwrap_or_default(), site: None }
    }

    /// The page of a PR or else of a commit, on the hosts whose layout is known.
    pub(super) fn link(&self, number: Option<u64>, hash: &str) -> Option<String> {
        let (site, name) = (self.site.as_ref()?, &self.name);
        let layouts = [("github", "pull", "commit"), ("gitlab", "-/merge_requests", "-/commit")];
        let (_, prs, commits) = layouts.into_iter().find(|(host, ..)| site.contains(host))?;
        Some(match number {
            Some(number) => format!("{site}/{name}/{prs}/{number}"),
            None => format!("{site}/{name}/{commits}/{hash}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn every_spelling_gives_the_same_link_and_no_secret() {
        for url in
            ["git@github.com:a/b.git", "ssh://git@github.com:22/a/b", "https://x:secret@github.com/a/b.git/?t=secret"]
        {
            assert_eq!(Remote::parse(url).unwrap().link(Some(1), "").unwrap(), "https://github.com/a/b/pull/1");
        }
        for url in ["/srv/a.git", "file:///srv/a", "https://x:12/secret@github.com/a/b", "x:secret@github.com:a/b"] {
            assert!(Remote::parse(url).is_none(), "{url}");
        }
    }
}
