//! The TAP of one test program: its plan, its points and their subtests.

use anyhow::{Result, bail, ensure};

use super::line::Line;
use super::point::{Point, unescape, without_folder};
use crate::model::Status;
use crate::model::words::count;
use crate::source::report::held::{Held, check_name};
use crate::source::report::{Case, append, dotted};

/// The spaces before each level of subtests.
const INDENT: usize = 4;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub struct Stream {
    top: Level,
    /// The open levels of subtests, outermost first.
    nested: Vec<Level>,
    /// The last point and its depth, while diagnostics may still follow it.
    last: Option<(Point, usize)>,
    /// The indent of the open YAML block.
    yaml: Option<usize>,
    has_version: bool,
    /// The last comment outside subtests, which is where tape names a test.
    heading: String,
    /// The comments since the last point, which is where node:test says why a file did not load.
    comments: String,
    held: Held,
}

#[derive(Default)]
struct Level {
    plan: Option<u64>,
    /// The plan came after points, so it ends the level.
    plan_is_last: bool,
    points: u64,
    /// From `# Subtest:`, the name of the next point.
    title: String,
    /// A point whose subtests follow it in braces.
    opener: Option<Point>,
    /// A subtest's full name is known only at the point that sums it up.
    cases: Vec<Case>,
}

impl Stream {
    /// Takes the line if it is part of a YAML block, in which nothing is TAP.
    pub fn take_yaml(&mut self, indent: usize, text: &str) -> bool {
        let Some((point, depth)) = &mut self.last else { return false };
        let inside = indent > *depth * INDENT;
        match self.yaml {
            None if text == "---" && inside && !point.has_yaml => (self.yaml, point.has_yaml) = (Some(indent), true),
            None => return false,
            Some(_) if text.is_empty() => {}
            Some(start) if text == "..." && indent <= start => self.yaml = None,
            Some(_) if inside => point.add_yaml(indent, text),
            Some(_) => {
                self.yaml = None;
                return false;
            }
        }
        true
    }

    /// Whether a line without indent begins the output of another program.
    pub fn ends_before(&self, line: Line) -> bool {
        match line {
            Line::Version => self.has_version || self.has_begun(),
            Line::Plan(_) => self.meets_plan(),
            Line::Point { number, .. } => self.meets_plan() && self.top.plan_is_last && number == Some(1),
            _ => false,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.top.plan.is_some() || self.top.points > 0
    }

    pub fn meets_plan(&self) -> bool {
        self.top.plan == Some(self.top.points)
    }

    pub fn take(&mut self, indent: usize, text: &str, line: Line) -> Result<()> {
        let depth = indent / INDENT;
        match line {
            Line::Comment(comment) => self.comment(depth, comment)?,
            _ if !indent.is_multiple_of(INDENT) => {}
            Line::Version => self.has_version |= depth == 0,
            Line::Plan(planned) => {
                let level = self.enter(depth)?;
                ensure!(level.plan.is_none(), "the report is damaged: it has a second plan");
                (level.plan, level.plan_is_last) = (Some(planned), level.points > 0);
            }
            Line::Point { ok, number, rest } => self.point(depth, ok, number, rest)?,
            Line::Other if text == "}" && depth < self.nested.len() && self.level(depth).opener.is_some() => {
                self.settle()?;
                self.last = self.level(depth).opener.take().map(|point| (point, depth));
                self.settle()?;
            }
            Line::Other | Line::BailOut(_) => {}
        }
        Ok(())
    }

    fn point(&mut self, depth: usize, ok: bool, number: Option<u64>, rest: &str) -> Result<()> {
        let level = self.enter(depth)?;
        level.points += 1;
        let mut point = Point::new(ok, number.unwrap_or(level.points), rest)?;
        let comments = std::mem::take(&mut self.comments);
        if point.file.is_some() {
            point.add_detail(comments.trim_end());
        }
        // Only tape has a version, its plan last and no dashes. Its points are named like `should be equal`.
        let tape = self.has_version && self.top.plan.is_none() && depth == 0 && self.nested.is_empty();
        if tape && !rest.starts_with('-') && !point.description.is_empty() {
            point.description = dotted(&[&self.heading, &point.description]);
        }
        self.last = Some((point, depth));
        Ok(())
    }

    fn comment(&mut self, depth: usize, comment: &str) -> Result<()> {
        if let Some(title) = comment.strip_prefix("Subtest:").filter(|_| depth <= MAX_DEPTH) {
            self.enter(depth)?.title = without_folder(&unescape(check_name(title.trim())?)).to_owned();
            return Ok(());
        }
        match &mut self.last {
            Some((point, _)) if !point.ok && !point.has_yaml => point.add_detail(comment),
            _ => {
                append(&mut self.comments, &format!("{comment}\n"));
                if depth == 0 && check_name(comment).is_ok() {
                    comment.trim().clone_into(&mut self.heading);
                }
            }
        }
        Ok(())
    }

    fn level(&mut self, depth: usize) -> &mut Level {
        depth.checked_sub(1).and_then(|index| self.nested.get_mut(index)).unwrap_or(&mut self.top)
    }

    /// Ends the last point, and opens the levels down to `depth`.
    fn enter(&mut self, depth: usize) -> Result<&mut Level> {
        ensure!(depth <= MAX_DEPTH, "subtests are nested more than {MAX_DEPTH} deep");
        if let Some((point, at)) = self.last.take_if(|(point, at)| point.opens && *at < depth) {
            self.level(at).opener = Some(point);
        }
        self.settle()?;
        self.nested.resize_with(self.nested.len().max(depth), Level::default);
        Ok(self.level(depth))
    }

    /// Makes cases of the last point and of the subtests that it sums up.
    fn settle(&mut self) -> Result<()> {
        let Some((point, depth)) = self.last.take() else { return Ok(()) };
        let title = std::mem::take(&mut self.level(depth).title);
        let name = match point.description.as_str() {
            "" if self.nested.len() > depth && !title.is_empty() => title,
            "" => point.number.to_string(),
            description => description.to_owned(),
        };
        // A failed point accounts for subtests that stop short.
        let planned = self.nested.iter().skip(depth).filter(|_| point.ok).try_for_each(Level::check_plan);
        self.close_levels(depth + 1)?;
        let mut cases = if self.nested.len() > depth { self.close_level(&name)? } else { Vec::new() };
        if point.excused {
            for case in cases.iter_mut().filter(|case| case.status == Status::Fail) {
                (case.status, case.duration_s, case.message) = (Status::Skip, None, None);
            }
        }
        let is_case = match point.status() {
            _ if !point.is_suite => true,
            Status::Fail => !point.blames_subtests || cases.iter().all(|case| case.status != Status::Fail),
            status => status == Status::Skip && cases.is_empty(),
        };
        if is_case {
            let case = point.into_case(name);
            self.held.add(case.text_len())?;
            cases.push(case);
        }
        self.level(depth).cases.append(&mut cases);
        planned.map_err(|error| error.context("in the subtests above"))
    }

    /// Ends the innermost level, and returns its cases with `name` before theirs.
    fn close_level(&mut self, name: &str) -> Result<Vec<Case>> {
        let mut cases = self.nested.pop().unwrap_or_default().cases;
        self.held.grow(cases.len().saturating_mul(name.len() + 1))?;
        cases.iter_mut().for_each(|case| case.name = dotted(&[name, &case.name]));
        Ok(cases)
    }

    /// Ends the levels deeper than `depth`, which no point sums up.
    fn close_levels(&mut self, depth: usize) -> Result<()> {
        while self.nested.len() > depth {
            let outer = self.nested.len() - 1;
            let level = self.level(outer);
            let title = std::mem::take(&mut level.title);
            let name = level.opener.take().map_or(title, |point| point.description);
            let mut cases = self.close_level(&name)?;
            self.level(outer).cases.append(&mut cases);
        }
        Ok(())
    }

    /// The cases, and an error if the stream is not whole.
    pub fn finish(mut self) -> (Vec<Case>, Result<()>) {
        let whole = self.settle().and_then(|()| {
            ensure!(self.yaml.is_none(), "the report is cut off in a YAML block");
            ensure!(self.nested.is_empty(), "the report is cut off in a subtest");
            self.top.check_plan()
        });
        let closed = self.close_levels(0);
        (self.top.cases, whole.and(closed))
    }
}

impl Level {
    fn check_plan(&self) -> Result<()> {
        match self.plan {
            None => bail!("the report is cut off: it has no plan, such as 1..{}", self.points),
            Some(plan) if plan == self.points => Ok(()),
            Some(plan) => bail!("the plan is for {}, but the report has {}", count(plan, "test"), self.points),
        }
    }
}
