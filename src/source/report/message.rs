//! The text of a failure, kept within bounds.

/// How many bytes to hold of each end of a long failure text. The lake keeps fewer.
const TEXT_END: usize = 8 << 10;

/// Adds to a text, and drops its middle when it grows long.
pub fn append(text: &mut String, more: &str) {
    text.push_str(more);
    if text.len() > 3 * TEXT_END {
        let (head, tail) = (text.floor_char_boundary(TEXT_END), text.ceil_char_boundary(text.len() - TEXT_END));
        *text = [&text[..head], "\n", &text[tail..]].concat();
    }
}
