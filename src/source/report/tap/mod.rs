//! The Test Anything Protocol, versions 12 to 14, and what `prove -v` prints around it.

mod line;
mod point;
mod stream;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};

use self::line::{Line, is_preamble, prove_header};
use self::point::without_folder;
use self::stream::Stream;
use super::held::check_name;
use super::{Case, Report, append, case, dotted, lines};
use crate::model::Status;
use crate::source::Entry;

/// What `prove` prints in place of `Bail out!`.
const PROVE_BAILED: &str = "Bailout called.";

/// A file must begin as TAP does, unless it is named as TAP. A log that holds some further down is no report.
pub fn is_report(head: &str, named_tap: bool) -> bool {
    let lines = || head.lines().filter(|line| !is_preamble(line));
    let kinds = || lines().map(|line| Line::of(line.trim()));
    let is_first_point = |line: Line| matches!(line, Line::Point { number: Some(1), .. });
    let has_plan = || kinds().any(|line| matches!(line, Line::Plan(_)));
    if named_tap && (head.trim().is_empty() || kinds().any(|line| line != Line::Other)) {
        return true;
    }
    let Some(first) = lines().next() else { return false };
    match Line::of(first.trim()) {
        Line::Version | Line::BailOut(_) => true,
        Line::Plan(_) => kinds().any(is_first_point) || kinds().all(|line| line != Line::Other),
        Line::Point { number: Some(1), .. } => {
            // The plan may lie beyond the head, or be lost. Then the points must go on, and outweigh other lines.
            let outer = || lines().filter(|line| !line.starts_with(' ')).map(|line| Line::of(line.trim()));
            let goes_on = matches!(outer().nth(1), Some(Line::Point { number: Some(2), .. } | Line::BailOut(_)));
            has_plan() || (goes_on && outer().filter(|&line| line == Line::Other).count() * 4 < outer().count())
        }
        Line::Point { number: None, .. } => has_plan() && kinds().all(|line| line != Line::Other),
        _ => {
            // With `2>&1`, the news of a bail-out may overtake the first script's name.
            let bailed = first.starts_with(PROVE_BAILED) && first.contains("Further testing stopped");
            bailed || (prove_header(first).is_some() && kinds().any(is_first_point))
        }
    }
}

pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    let mut run = Run { into, stream: Stream::default(), state: State::Preamble, script: None, script_failed: false };
    let walked = lines::each(entry, |line| run.line(line));
    let ended = run.finish();
    let last = walked?;
    ended.with_context(|| format!("line {last}"))
}

struct Run<'a> {
    into: &'a mut Report,
    stream: Stream,
    state: State,
    /// The file whose output `prove` is showing.
    script: Option<Script>,
    script_failed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Preamble,
    Plain,
    Prove,
    /// After `Bail out!` or the last line of `prove`.
    Over,
}

struct Script {
    path: String,
    /// `None` unless `prove` calls it ok or skipped.
    verdict: Option<Status>,
    /// Its lines that are not TAP, among which `prove` says what went wrong.
    output: String,
}

impl Run<'_> {
    fn line(&mut self, raw: &str) -> Result<()> {
        let (indent, text) = (raw.len() - raw.trim_start_matches(' ').len(), raw.trim());
        if self.stream.take_yaml(indent, text) {
            return Ok(());
        }
        let line = Line::of(text);
        if self.state != State::Plain && self.prove_line(raw, line)? {
            return Ok(());
        }
        match (self.state, line) {
            (State::Over, _) => return Ok(()),
            (_, Line::BailOut(reason)) => return self.bail_out(reason),
            (State::Preamble, Line::Version | Line::Plan(_) | Line::Point { .. }) => self.state = State::Plain,
            (State::Plain, _) if indent == 0 && self.stream.ends_before(line) => self.end_stream()??,
            _ => {}
        }
        self.stream.take(indent, text, line)
    }

    /// Takes the line if it is one of `prove`'s own.
    fn prove_line(&mut self, raw: &str, line: Line) -> Result<bool> {
        if let Some((path, verdict)) = prove_header(raw).filter(|_| line == Line::Other) {
            self.end_script()?;
            let verdict = verdict.map(|word| if word == "ok" { Status::Pass } else { Status::Skip });
            self.script = Some(Script { path: check_name(path)?.to_owned(), verdict, output: String::new() });
            self.state = State::Prove;
        } else if let Some(reason) = raw.strip_prefix(PROVE_BAILED) {
            self.bail_out(reason.trim())?;
        } else if self.state != State::Prove {
            return Ok(false);
        } else if raw == "Test Summary Report" {
            self.end_script()?;
        } else if matches!(raw, "Result: PASS" | "Result: FAIL" | "Result: NOTESTS") {
            self.end_script()?;
            self.state = State::Over;
            if raw == "Result: FAIL" && !self.script_failed {
                self.into.failure.get_or_insert_with(|| "prove's result is FAIL".to_owned());
            }
        } else if let Some(script) = &mut self.script {
            match line {
                Line::Point { .. } if (raw == "ok" || raw.starts_with("ok  ")) && self.stream.meets_plan() => {
                    script.verdict = Some(Status::Pass);
                }
                Line::Other if !raw.trim().is_empty() => append(&mut script.output, &format!("{raw}\n")),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn bail_out(&mut self, reason: &str) -> Result<()> {
        self.into.failure = self.into.failure.take().or(case::tidy(&format!("Bail out! {reason}")));
        self.state = State::Over;
        let added = self.end_stream().map(drop);
        self.script = None;
        added
    }

    /// Hands over the stream's cases. The inner error means that the stream is not whole.
    fn end_stream(&mut self) -> Result<Result<()>> {
        let (cases, whole) = std::mem::take(&mut self.stream).finish();
        for mut case in cases {
            if let Some(script) = &self.script {
                case.name = dotted(&[without_folder(&script.path), &case.name]);
                case.file = Some(script.path.clone());
            }
            self.into.add(case)?;
        }
        Ok(whole)
    }

    /// `prove` outlives a script that dies, so a broken plan is that script's failure, and no damage to the report.
    fn end_script(&mut self) -> Result<()> {
        let before = self.into.cases().len();
        let whole = self.end_stream()?;
        let Some(script) = self.script.take() else { return Ok(()) };
        self.script_failed |= script.verdict.is_none();
        let cases = self.into.cases().get(before..).unwrap_or_default();
        let status = match script.verdict {
            Some(verdict) if cases.is_empty() => verdict,
            None if whole.is_err() || cases.iter().all(|case| case.status != Status::Fail) => Status::Fail,
            _ => return Ok(()),
        };
        let case = case::ended(without_folder(&script.path).to_owned(), status, None, &script.output);
        self.into.add(Case { file: Some(script.path), ..case })
    }

    fn finish(mut self) -> Result<()> {
        let whole = self.end_stream()?;
        ensure!(self.state != State::Prove, "the report is cut off: it lacks prove's last line, `Result: …`");
        if self.state == State::Over { Ok(()) } else { whole }
    }
}
