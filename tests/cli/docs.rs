//! Checks what every page of the docs shows: its commands, its samples and its links.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::{Results, Scratch, assert_contains};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A Markdown file, by its path from the top of the repository.
pub struct Page {
    name: String,
    text: String,
}

impl Page {
    pub fn read(name: &str) -> Page {
        Page { name: name.into(), text: fs::read_to_string(Path::new(ROOT).join(name)).expect(name) }
    }

    /// The content of the fenced blocks in one language.
    pub fn blocks(&self, language: &str) -> Vec<&str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    /// The anchors that GitHub gives the headings.
    fn anchors(&self) -> Vec<String> {
        let slug = |heading: &String| {
            let kept = heading.chars().filter(|&letter| letter.is_alphanumeric() || " -_".contains(letter));
            kept.collect::<String>().to_lowercase().replace(' ', "-")
        };
        captures("(?m)^#+ (.*)", &self.prose()).iter().map(slug).collect()
    }
}

fn pages() -> Vec<Page> {
    let files =
        ["docs", "notebooks", "queries"].into_iter().flat_map(|folder| WalkDir::new(Path::new(ROOT).join(folder)));
    let names = files.map(|file| file.unwrap().path().strip_prefix(ROOT).unwrap().to_str().unwrap().to_owned());
    let names = names.filter(|name| name.ends_with(".md")).chain(["README.md".into(), "CONTRIBUTING.md".into()]);
    names.map(|name| Page::read(&name)).collect()
}

/// The first group of each match.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// A shell command's words without their quotes, up to a comment, a redirection or the next command.
fn words(command: &str) -> Vec<String> {
    let words = captures(r#"('[^']*'|"[^"]*"|[^\s)]+)"#, command).into_iter();
    let words = words.take_while(|word| !word.starts_with(['#', '>', '|', '&']) && !word.starts_with("2>"));
    words.map(|word| word.trim_matches(['\'', '"']).to_owned()).collect()
}

/// Why the command line is refused, if it is. A broken configuration stops one that parses before it does anything.
fn usage_error(command: &str) -> Option<String> {
    let scratch = Scratch::new();
    scratch.write("broken.toml", "=");
    let words = words(&Regex::new(r"--config[ =]\S+").unwrap().replace(command, ""));
    let args: Vec<_> = ["--config", "broken.toml"].into_iter().chain(words.iter().map(String::as_str)).collect();
    let outcome = scratch.run(&args);
    (outcome.code != Some(0) && !outcome.stderr.contains("broken.toml")).then_some(outcome.stderr)
}

#[test]
fn every_command_in_a_block_parses() {
    for wrong in ["detcet", "detect --sinse 3d", "detect --format yaml", "gate"] {
        assert!(usage_error(wrong).is_some(), "{wrong}");
    }
    let mut count = 0;
    for page in pages() {
        let code = ["sh", "crontab", "yaml"].map(|language| page.blocks(language).concat()).concat();
        let mut commands = captures(r"(?m)(?:^ *|run: |<\(|/usr/local/bin/)onset (.*)", &code.replace("\\\n", " "));
        commands.extend(captures(r"args: \[(.*)\]", &code).iter().map(|list| list.replace(", ", " ")));
        for command in commands {
            assert_eq!(usage_error(&command), None, "{}: onset {command}", page.name);
            count += 1;
        }
    }
    assert!(count > 100, "only {count} commands were found");
}

#[test]
fn every_command_and_flag_in_a_sentence_exists() {
    let scratch = Scratch::new();
    for page in pages() {
        for mention in captures(r"`onset\s(?:--lake \S+ )?([a-z][^`]*)`", &page.prose()) {
            let words = words(&mention);
            let help = scratch.run(&[&words[0], "--help"]);
            let listed = captures(r"(?m)^ +(?:-\w, )?(--[\w-]+)", &help.stdout);
            let known = words.iter().all(|word| !word.starts_with("--") || listed.contains(word));
            assert!(help.code == Some(0) && known, "{}: onset {mention}", page.name);
        }
    }
}

#[test]
fn every_sample_file_is_accepted() {
    for page in pages() {
        let scratch = Scratch::new();
        for table in page.blocks("csv") {
            scratch.ingest("sample.csv", table);
        }
        for settings in page.blocks("toml") {
            let scratch = Scratch::new();
            scratch.write(
                if settings.contains("[[record]]") || settings.contains("[[quarantine]]") {
                    "onset-triage.toml"
                } else {
                    "onset.toml"
                },
                settings,
            );
            scratch.write("results.csv", Results::default().series("unit", "adds", 1, "...").csv());
            scratch.ok(&["ingest", "results.csv", "--lake", "here"]);
            scratch.ok(&["detect", "--lake", "here"]);
        }
    }
}

#[test]
fn every_relative_link_resolves() {
    for page in pages() {
        for link in captures(r"\]\(([^)\s]+)\)", &page.prose()).iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let here = Path::new(&page.name);
            let target = if file.is_empty() { here.to_owned() } else { here.with_file_name(file) };
            let anchored = || Page::read(target.to_str().unwrap()).anchors().iter().any(|known| known == anchor);
            assert!(
                Path::new(ROOT).join(&target).exists() && (anchor.is_empty() || anchored()),
                "{}: {link}",
                page.name
            );
        }
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = Page::read("docs/README.md");
    for page in pages().iter().filter(|page| page.name != index.name && page.name != "README.md") {
        let link = page.name.strip_prefix("docs/").map_or_else(|| format!("../{}", page.name), String::from);
        assert_contains(&index.text, &format!("]({link}) |"));
    }
}
