//! Hides what looks like a credential in text that is about to be stored or shown.

use std::borrow::Cow;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use once_cell::sync::Lazy;
use regex::bytes::{Captures, Regex, RegexSet};

const MASK: &[u8] = b"[masked]";

/// What the placeholders in [`SHAPES`] stand for. A quote may be escaped, as it is in JSON within JSON.
const PARTS: [(&str, &str); 4] = [
    ("<name>", r"(?i:pass(?:word|wd|phrase)|secret|token|(?:api|access|account|secret|private)[_-]?key|key-data)"),
    ("<quote>", r#"(?:\\*["'])"#),
    ("<value>", r#"[^\s"'\\&=][^\s"'\\&]"#),
    ("<token>", r"[\w.~+/=-]"),
];

/// A pattern whose one matching group is the secret, and a check that it is not prose.
type Shape = (&'static str, fn(&[u8]) -> bool);

const SHAPES: [Shape; 15] = [
    (r"PRIVATE KEY(?: BLOCK)?-----((?:[\w\s+/=\\:,]|-\w){16,})", always),
    (r#"://[^\s/:@"']*:([^\s/"]+)@(?:sha256:)?|://([\w-]{20,})@"#, always),
    (r"sha256~([\w-]{6,})", always),
    (r"(eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*)", always),
    (r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|ya29\.|hvs\.|[sr]k_live_|AIza)([\w.-]{15,}[\w-])", always),
    (r"(?:AKIA|ASIA)([A-Z0-9]{16})\b|\b(?:npm_|hf_)([[:alnum:]]{30,})|\b(?:sk-|pypi-)([\w-]{40,})", is_random),
    (r"hooks\.slack\.com/\w+/([\w/]+)", always),
    (r#"(?i)authorization<quote>?[:=][ \[]*<quote>?(?:bearer|basic|token|negotiate) +(<token>+)"#, always),
    (r"(?i)bearer +(<token>{8,})", is_random),
    (r"(?i)basic +([a-z0-9+/]{4,}=*)", is_login),
    (r#"(?:<name>|"auth)<quote>? *(?:=>?|:) *(?:"((?:[^"\\\n]|\\.){4,})"|\\+"([^"\\\n]{4,})|'([^'\n]{4,}))"#, always),
    (r"(?:<name>|(?i:[?&](?:sig|(?:x-\w+-)?signature)))=(<value>*)", always),
    (r"(?:<name><quote>? *[:=] *|--[\w-]*<name> +|(?i:authorization): *)(<value>{5,})", is_random),
    (r#"(?i)cookie: *([\w.-]+=[^\r\n"']+)"#, always),
    (r#"curl [^\n]*?(?:-u|--user) +<quote>?[^\s:]+:([^\s"']+)"#, always),
];

/// The text with `[masked]` for each token, password and key. Text without one costs a single pass.
pub fn credentials(text: &str) -> Cow<'_, str> {
    static ANY: Lazy<RegexSet> = Lazy::new(|| RegexSet::new(SHAPES.map(pattern)).expect("valid patterns"));
    static EACH: Lazy<[Regex; SHAPES.len()]> =
        Lazy::new(|| SHAPES.map(|shape| Regex::new(&pattern(shape)).expect("a valid pattern")));
    if !ANY.is_match(text.as_bytes()) {
        return Cow::Borrowed(text);
    }
    let masked = ANY.matches(text.as_bytes()).iter().fold(text.as_bytes().to_vec(), |bytes, shape| {
        EACH[shape].replace_all(&bytes, |found: &Captures| hide(found, SHAPES[shape].1)).into_owned()
    });
    Cow::Owned(String::from_utf8_lossy(&masked).into_owned())
}

fn pattern((shape, _): Shape) -> String {
    PARTS.iter().fold(format!("(?-u){shape}"), |pattern, (name, part)| pattern.replace(name, part))
}

fn hide(found: &Captures, is_secret: fn(&[u8]) -> bool) -> Vec<u8> {
    let (whole, start) = (&found[0], found.get_match().start());
    // `docker://name:tag@sha256:…` is an image, not a login.
    match found.iter().skip(1).flatten().next().filter(|it| is_secret(it.as_bytes()) && !whole.ends_with(b"@sha256:")) {
        Some(secret) => [&whole[..secret.start() - start], MASK, &whole[secret.end() - start..]].concat(),
        None => whole.to_vec(),
    }
}

fn always(_: &[u8]) -> bool {
    true
}

/// It mixes letters with digits, or has more capitals than a word or a name in camel case does.
fn is_random(text: &[u8]) -> bool {
    let count = |is: fn(&u8) -> bool| text.iter().filter(|byte| is(byte)).count();
    let is_url = text.windows(3).any(|part| part == b"://");
    !is_url && (count(u8::is_ascii_digit) > 0 || (text.len() >= 12 && count(u8::is_ascii_uppercase) * 4 > text.len()))
}

/// It is `user:password` in Base64.
fn is_login(text: &[u8]) -> bool {
    // A log may have cut the text anywhere, so padding is dropped, and so is a last digit that holds no whole byte.
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let digits = text.iter().take_while(|&&byte| byte != b'=').count();
    let Ok(decoded) = LENIENT.decode(&text[..digits - usize::from(digits % 4 == 1)]) else { return false };
    decoded.contains(&b':') && decoded.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n'))
}

#[cfg(test)]
mod tests {
    use super::credentials;

    #[test]
    fn each_shape_is_masked_and_its_surroundings_stay() {
        let long = "Ab3".repeat(14);
        for (template, secret) in [
            ("oc login with sha256~{} failed", long.as_str()),
            ("-H \"Authorization: Bearer {}\" é", "word"),
            ("map[Authorization:[Basic {}]]", "abcd"),
            ("sent bearer {} twice", "a1b2c3d4e5"),
            ("sent Basic {} twice", "dXNlcjpwYXNz"),
            ("sent Basic {} padded", "dXNlcjpwYXNzMQ=="),
            ("sent Basic {}… cut", "dXNlcjpwYXNzM"),
            ("sent Basic {}… cut", "dXNlcjpwYXNzMT"),
            ("dial postgres://app:{}@db:5432/x", "p@ss:wörd"),
            ("clone https://{}@example.com/x", &long),
            ("got {} back", "eyJhbGciOiJub25lIn0.e30.c2ln"),
            ("\x1b[31mghp_{}\x1b[0m", &long),
            ("key AKIA{} is unknown", "0000EXAMPLE00000"),
            ("POST https://hooks.slack.com/services/{}: 404", "T0/B0/xyz"),
            ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", "\nMIIabc+/def\nghijklmno==\n"),
            ("{\"password\": \"{}\", \"user\": \"me\"}", "two \\\" words"),
            ("{\\\"auth\\\":\\\"{}\\\"}", "abcdef"),
            ("{'api_key': '{}'}", "abcdef"),
            ("GET /x?access_token={}&page=2", "abc"),
            ("GET /x?a=1&X-Amz-Signature={} failed", "abc"),
            ("AWS_SECRET_ACCESS_KEY={} make", "a/b+c"),
            ("password: {}\nuser: me", "hunter2"),
            ("login --token {} --server x", "abc123"),
            ("Set-Cookie: {}\nDate: today", "id=abc; Path=/"),
            ("curl -s -u me:{} localhost", "word"),
        ] {
            let expected = template.replace("{}", "[masked]");
            assert_eq!(credentials(&template.replace("{}", secret)), expected);
            assert_eq!(credentials(&expected), expected);
        }
    }

    #[test]
    fn prose_names_and_digests_stay() {
        for text in [
            "failed to get token: context deadline exceeded",
            "invalid bearer token, bearer authentication failed",
            "Basic StatefulSet functionality, basic networking",
            "secret \"pull-secret\" not found",
            "unexpected token: '<'",
            "assert token == other",
            "pull docker://ubuntu:22.04@sha256:0123456789abcdef from https://registry:5000/a@b",
            "cannot fetch token: https://10.0.0.1:6443/oauth is down",
            "{\"url\":\"http://host:80\",\"mail\":\"a@example.com\"}",
        ] {
            assert_eq!(credentials(text), text);
        }
    }
}
