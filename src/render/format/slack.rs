//! Names and links in Slack's markup.

use crate::model::words;
use crate::render::{Text, harmless};

/// How much of a name or a link's label is shown. Slack folds a long message.
const NAME_CHARS: usize = 150;

/// `text` as a code span, shortened. Slack has no escape for `*`, `_` or `~`, but leaves them alone in a code span.
pub fn literal(text: &str) -> String {
    let text = escape(&words::excerpt(text, NAME_CHARS)).replace('`', "'");
    if text.is_empty() { text } else { format!("`{text}`") }
}

pub fn link(label: &str, url: Option<&str>) -> Option<String> {
    let url = Text::link(label, url).0.pop()?.link?;
    Some(format!("<{}|{}>", entities(&url).replace('|', "%7C"), escape(&words::excerpt(label, NAME_CHARS))))
}

/// Escapes markup, and puts a word joiner after `@`, since some services take a bare `@name` as a mention.
pub fn escape(text: &str) -> String {
    entities(&harmless(text)).replace('@', "@\u{2060}")
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(literal("<!channel> `*a*`\n& @all"), "`&lt;!channel&gt; '*a*' &amp; @\u{2060}all`");
        let linked = link("a>b", Some("https://example.com/?a|b&c"));
        assert_eq!(linked.as_deref(), Some("<https://example.com/?a%7Cb&amp;c|a&gt;b>"));
        assert_eq!(link("a", Some("!channel")), None);
    }
}
