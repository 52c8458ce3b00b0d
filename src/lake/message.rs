//! Failure messages: the part that is stored, and the signature that failures of one kind share.

use std::borrow::Cow;

use crate::model::mask;
use crate::model::words::after_colour_code;

const MAX_MESSAGE_CHARS: usize = 4000;
const MAX_SIGNATURE_CHARS: usize = 200;
const CUT: &str = "\n[…]\n";
const PLACEHOLDER: char = '#';

/// Words that look like ids but are not.
const TERMS: [&str; 18] = [
    "amd64", "arm64", "base64", "e2e", "ec2", "http2", "https", "i18n", "ipv4", "ipv6", "k8s", "oauth2", "ppc64le",
    "s3", "s390x", "sha256", "utf8", "x509",
];
const CALENDAR: [&str; 19] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Mon", "Tue", "Wed", "Thu",
    "Fri", "Sat", "Sun",
];

/// What is stored of a message. Masking comes first, because a cut could leave half a credential unrecognisable.
pub fn kept(message: &str) -> Cow<'_, str> {
    match mask::credentials(message) {
        Cow::Borrowed(message) => clip(message),
        Cow::Owned(masked) => Cow::Owned(clip(&masked).into_owned()),
    }
}

/// Cuts the middle out of a long message: the cause is usually stated first or last.
fn clip(message: &str) -> Cow<'_, str> {
    if message.len() <= MAX_MESSAGE_CHARS || message.chars().nth(MAX_MESSAGE_CHARS).is_none() {
        return Cow::Borrowed(message);
    }
    let kept = MAX_MESSAGE_CHARS - CUT.chars().count();
    let head = message.char_indices().nth(kept - kept / 2).map_or(0, |(at, _)| at);
    let tail = message.char_indices().nth_back(kept / 2 - 1).map_or(0, |(at, _)| at);
    Cow::Owned([&message[..head], CUT, &message[tail..]].concat())
}

/// The start of a message on one line, with `#` for its ids, hashes, pod suffixes, addresses, numbers and times.
pub fn signature(message: &str) -> String {
    let mut out = String::new();
    // Where the last placeholder ends, as long as only separators have followed it.
    let mut open: Option<usize> = None;
    let mut rest = message;
    while let Some(next) = rest.chars().next() {
        if out.len() > MAX_SIGNATURE_CHARS && open.is_none() && out.chars().nth(MAX_SIGNATURE_CHARS).is_some() {
            break;
        }
        let (word, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
        if word.is_empty() {
            rest = after_colour_code(rest).unwrap_or_else(|| {
                if !next.is_whitespace() && !next.is_control() {
                    out.push(next);
                    open = open.filter(|_| "-:.,_/+".contains(next));
                } else if !out.is_empty() && !out.ends_with(' ') {
                    out.push(' ');
                }
                &rest[next.len_utf8()..]
            });
            continue;
        }
        rest = after;
        let joined = open.is_some() && out.ends_with(['-', ':']);
        match (stem(word, out.ends_with('-'), joined), open) {
            (None, _) => {
                out.push_str(word);
                open = None;
            }
            (Some(""), Some(end)) => out.truncate(end),
            (Some(stem), _) => {
                out.push_str(stem);
                out.push(PLACEHOLDER);
                open = Some(out.len());
            }
        }
    }
    out.truncate(out.char_indices().nth(MAX_SIGNATURE_CHARS).map_or(out.len(), |(at, _)| at));
    out.truncate(out.trim_end().len());
    out
}

/// Whether a signature may hold only the start of its message. A cut at a space leaves it one character shorter.
pub fn is_cut(signature: &str) -> bool {
    signature.chars().nth(MAX_SIGNATURE_CHARS - 2).is_some()
}

/// What to keep of a word that varies between failures of one kind, or `None` if it does not vary.
/// `joined` says that it continues an id or address, as the groups of a UUID do.
fn stem(word: &str, after_dash: bool, joined: bool) -> Option<&str> {
    let hex = |text: &str| text.bytes().all(|c| c.is_ascii_hexdigit());
    // Kubernetes makes its suffixes without vowels.
    let suffix = after_dash
        && matches!(word.len(), 5 | 8..=10)
        && word.bytes().all(|c| b"bcdfghjklmnpqrstvwxz2456789".contains(&c));
    let digit = word.find(|c: char| c.is_ascii_digit());
    let varies = digit.is_some() || suffix || (hex(word) && (joined || word.len() >= 7)) || CALENDAR.contains(&word);
    if !varies || TERMS.iter().any(|term| term.eq_ignore_ascii_case(word)) {
        return None;
    }
    let (letters, number) = word.split_at(digit.unwrap_or(0));
    let numbered = !after_dash && letters.len() >= 4 && !hex(letters) && number.bytes().all(|c| c.is_ascii_digit());
    Some(if numbered { letters } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_drops_what_varies() {
        for (message, expected) in [
            (
                "timed out waiting for pod e2e-network-policy-5418/client-can-connect-81-5sbsb to be completed",
                "timed out waiting for pod e2e-network-policy-#/client-can-connect-# to be completed",
            ),
            ("pod router-7d9f8c6b5-bcdfg and dns-xkqzt", "pod router-# and dns-#"),
            ("Tue Apr  4 14:36:57.123: dial tcp 10.0.3.17:6443: i/o timeout", "#: dial tcp #: i/o timeout"),
            ("at 2023-04-04T14:36:57Z uid 3f9a1c22-abcd-4def-beef-0123456789ab", "at # uid #"),
            ("[fe80::abcd:1]:443 at 0xc000123abc after 1m30.5s", "[#]:# at # after #"),
            ("in ci-op-wizbbhb3-f9945", "in ci-op-#"),
            ("x509: worker12 has no IPv6 route", "x509: worker# has no IPv6 route"),
            ("\x1b[1;31mfailed\x1b[0m\n\tto add a café\0 ", "failed to add a café"),
        ] {
            assert_eq!(signature(message), expected);
        }
    }

    #[test]
    fn a_signature_is_short() {
        assert_eq!(signature(&"é".repeat(500)), "é".repeat(200));
    }

    #[test]
    fn a_credential_across_the_cut_is_masked() {
        let stored = kept(&format!("{} sha256~{} end", "a ".repeat(3000), "Z".repeat(2500))).into_owned();
        assert!(stored.ends_with("sha256~[masked] end") && stored.contains(CUT));
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let long = format!("first {} last", "é".repeat(9000));
        let cut = clip(&long);
        assert!(cut.starts_with("first é") && cut.ends_with("é last") && cut.contains(CUT));
        assert_eq!(cut.chars().count(), 4000);
        assert_eq!(clip(&cut), cut);
    }
}
