//! The address that opens a new issue with a bug's text filled in.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::words;

/// GitHub and Jira take no longer title.
const TITLE_CHARS: usize = 250;
/// Servers refuse an address of about 8 KB, and a login page repeats it.
const BODY_BYTES: usize = 4000;

/// The first line of `bug` is its title. The body loses lines from its end until it fits.
pub fn filled(template: &str, bug: &str) -> String {
    let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let (title, rest) = bug.split_once('\n').unwrap_or((bug, ""));
    let mut body = String::new();
    for line in rest.trim().split_inclusive('\n').map(encoded) {
        if body.len() + line.len() > BODY_BYTES {
            body += &encoded("… The report has the rest.");
            break;
        }
        body += &line;
    }
    template.replace("{title}", &encoded(&words::excerpt(title, TITLE_CHARS))).replace("{body}", &body)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_text_cannot_add_a_parameter_and_a_long_one_is_cut() {
        let filled = |bug: &str| super::filled("https://example.com/new?t={title}&b={body}", bug);
        assert_eq!(filled("a&b={body}\n\nc #1\n"), "https://example.com/new?t=a%26b%3D%7Bbody%7D&b=c%20%231");
        let long = filled(&"é → line\n".repeat(5000));
        assert!(long.len() < 4200 && long.ends_with("rest%2E"));
    }
}
