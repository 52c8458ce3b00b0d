//! Applies the configuration's rules to a log, a line at a time.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::stamp::Stamp;
use super::{Gauge, in_unit, number};
use crate::config::{LogRule, Take};
use crate::model::words::{excerpt, path_ends, thousands};
use crate::source::{Entry, text};

/// The most values that one rule may take from one file, and the most bytes in a test's name.
const MOST_VALUES: usize = 1_000_000;
const LONGEST_NAME: usize = 1000;

/// One rule's way through one file.
struct Reader<'a> {
    rule: &'a LogRule,
    unit: Option<&'a str>,
    count: usize,
    /// The stamp and the line of each test's span that has begun.
    begun: FxHashMap<String, (Stamp, usize)>,
    values: Vec<(String, f64)>,
}

impl Gauge {
    pub fn has_log_rules(&self) -> bool {
        !self.sources.logs.is_empty()
    }

    pub(super) fn log(&mut self, path: &str, entry: &Entry) {
        let sources = self.sources.clone();
        let unit = |rule: &LogRule| sources.units.get(&rule.metric).map(String::as_str);
        let reader = |rule| Reader { rule, unit: unit(rule), count: 0, begun: FxHashMap::default(), values: vec![] };
        let mut readers = Vec::from_iter(sources.logs.iter().filter(|rule| fits(rule, path)).map(reader));
        if readers.is_empty() {
            return;
        }
        let mut read = || -> Result<()> {
            let (mut content, mut line, mut number) = (text::open(entry)?, String::new(), 0);
            while text::append_line(&mut content, b'\n', &mut line)? {
                number += 1;
                readers.retain_mut(|reader| {
                    let read = reader.line(line.trim_end_matches(['\r', '\n']), number);
                    read.map_err(|cause| self.spoil(&reader.rule.metric, || format!("{path}, line {number}: {cause}")))
                        .is_ok()
                });
                line.clear();
            }
            Ok(())
        };
        if let Err(cause) = read() {
            return self.lose(path, &cause);
        }
        for Reader { rule, count, begun, mut values, .. } in readers {
            values.extend(matches!(rule.take, Take::Count(_)).then(|| (rule.test.clone(), count as f64)));
            values.into_iter().for_each(|(test, value)| self.add(&rule.metric, &test, rule.combine, value));
            if let Some(line) = begun.into_values().map(|(_, line)| line).min() {
                self.warnings.push(format!("{path}, line {line}: a span of {} begins and never ends", rule.metric));
            }
        }
    }
}

/// A pattern may leave out the folders in front.
pub(super) fn fits(rule: &LogRule, path: &str) -> bool {
    path_ends(path).any(|end| rule.files.is_match(end))
}

impl Reader<'_> {
    fn line(&mut self, line: &str, at: usize) -> Result<()> {
        let rule = self.rule;
        let test = |groups: &regex::Captures| {
            let name = groups.name("test").map_or(&*rule.test, |it| it.as_str());
            ensure!(name.len() <= LONGEST_NAME, "the group `test` is longer than {LONGEST_NAME} bytes");
            Ok(name.to_owned())
        };
        let stamp = || Stamp::on(line).context("the line has no time in the form of klog, the journal or ISO 8601");
        match &rule.take {
            Take::Count(pattern) => self.count += usize::from(pattern.is_match(line)),
            Take::Number(pattern, _) if !pattern.is_match(line) => {}
            Take::Number(pattern, group) => {
                for groups in pattern.captures_iter(line) {
                    let text = groups.get(*group).map_or("", |it| it.as_str());
                    let value =
                        number(text, self.unit).with_context(|| format!("{:?} is no number", excerpt(text, 40)))?;
                    self.values.push((test(&groups)?, value));
                }
            }
            Take::Between(from, to) => {
                if let Some(groups) = to.is_match(line).then(|| to.captures(line)).flatten()
                    && let Some((name, (began, _))) = self.begun.remove_entry(&test(&groups)?)
                {
                    let seconds = began.until(stamp()?);
                    ensure!(seconds >= 0.0, "its time is before that of the line that began the span");
                    self.values.push((name, in_unit(seconds, self.unit).context("its `unit` is none of time")?));
                } else if let Some(groups) = from.is_match(line).then(|| from.captures(line)).flatten() {
                    self.begun.entry(test(&groups)?).or_insert((stamp()?, at));
                }
            }
        }
        ensure!(
            self.values.len() + self.begun.len() <= MOST_VALUES,
            "a rule may match {} times at most",
            thousands(MOST_VALUES)
        );
        Ok(())
    }
}
