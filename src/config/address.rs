//! URLs in settings and in messages.

use std::path::Path;

use url::Url;

/// The query parameters whose values are known to be no secret.
const PLAIN: [&str; 5] = ["tab", "page", "prefix", "q", "alt"];

/// The scheme of a place that is a URL and no path.
pub fn scheme_of(place: &Path) -> Option<&str> {
    let (scheme, _) = place.to_str()?.split_once(":/")?;
    // One letter is a drive.
    (scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))).then_some(scheme)
}

/// A URL without its user, its password, and the query parameters that might sign it.
pub fn shown_url(url: &str) -> String {
    let Some(mut url) = Url::parse(url.trim()).ok().filter(Url::has_host) else {
        let after_user = url.rsplit('@').next().unwrap_or_default();
        return after_user.split('?').next().unwrap_or_default().to_owned();
    };
    url.set_username("").and(url.set_password(None)).ok();
    let is_plain = |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| PLAIN.contains(&key));
    let query = Vec::from_iter(url.query().unwrap_or_default().split('&').filter(is_plain)).join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    if url.fragment().is_some_and(|fragment| fragment.contains('=')) {
        url.set_fragment(None);
    }
    url.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_are_left_out() {
        for (url, shown) in [
            ("https://me:pw@ci.example/a?tab=x&sig=secret#job", "https://ci.example/a?tab=x#job"),
            ("https://secret@ci.example/a.csv?secret#token=secret", "https://ci.example/a.csv"),
            ("https://me:p/w@ci.example/a?sig=secret", "ci.example/a"),
            ("me:pw@ci.example/a", "ci.example/a"),
        ] {
            assert_eq!(super::shown_url(url), shown);
        }
    }
}
