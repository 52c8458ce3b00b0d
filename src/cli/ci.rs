//! `onset ci`: all that a CI job does with its test reports, on main or for a pull request.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;
use twox_hash::XxHash3_64;

use super::flags::text;
use super::report::{Destination, write};
use super::run_flags::RunFlags;
use super::{Exit, output};
use crate::analysis::Context;
use crate::analysis::base_branch::Checkout;
use crate::analysis::explain::{Explanation, explain_in_any_lake};
use crate::analysis::subject::Request;
use crate::api;
use crate::config::{GitSource, Source};
use crate::ingest::{Options, Refusal, RunFacts};
use crate::lake::Lake;
use crate::model::{Time, mask};
use crate::render::view::report::SUMMARY_BYTES;
use crate::render::{self, Document, Render, Text};
use crate::source::comments::{self, Comments};
use crate::source::http::Client;

const EXAMPLES: &str = "\
On main it ingests the run and the repository, writes the report and sends the digests. It exits with 1 if the run failed,
unless flakes and quarantines account for that.

For a pull request or a side branch it only reads the lake. It explains the failures with the settings and the triage file
of the base branch, keeps one comment up to date, and exits with 1 unless they are all excused.

Examples:
  onset ci reports/ --exit-code 1
  onset ci reports/ --exit-code 0 --variant os=linux --base origin/main";

/// The step after the tests in a CI job: record and report on main, and judge a pull request
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("exit_code", |flag| flag.required(true)))]
pub struct Args {
    /// A test report, or a folder or archive of them
    reports: PathBuf,
    /// The branch that a pull request merges into, or main itself [default: origin's default branch]
    #[arg(long, value_name = "REF", value_parser = text)]
    base: Option<String>,
    /// The tests that a pull request lacks are gone on purpose
    #[arg(long)]
    accept: bool,
    /// Also ingest the run of a pull request, which takes the right to write
    #[arg(long)]
    record: bool,
    /// On main, copy the lake's summary into this empty folder, for the pull requests of forks to read
    #[arg(long, value_name = "DIR")]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    #[arg(from_global)]
    config: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

/// One run of the command.
struct Step {
    args: Box<Args>,
    checkout: Checkout,
    facts: RunFacts,
}

pub fn run(mut args: Box<Args>, context: &Context) -> Result<Exit> {
    let facts = args.run.clone().facts()?;
    let nothing = TempDir::new().context("cannot make a temporary folder")?;
    if !args.reports.exists() {
        let missing = format!("{} does not exist", args.reports.display());
        ensure!(facts.exit_code != Some(0), "{missing}, though the tests passed; is that where they write reports?");
        output::warn(missing);
        args.reports = nothing.path().to_owned();
    }
    let (RunFacts { pr, .. }, warning) = facts.clone().in_this_build();
    let step = Step { args, checkout: Checkout::here()?, facts };
    match pr {
        None => step.on_main(context),
        Some(pr) => {
            warning.into_iter().for_each(output::warn);
            step.for_pull_request(&pr, context)
        }
    }
}

impl Step {
    fn on_main(&self, context: &Context) -> Result<Exit> {
        self.checkout.check_lake(context)?;
        self.checkout.check_reports(&self.args.reports, context.lake_dir())?;
        // Before the ingest, or the run would be its own excuse. If this fails, the run must still be recorded.
        let explanation = self.explain(context);
        let history =
            GitSource { path: self.checkout.top.clone(), branch: self.args.base.clone(), ..GitSource::default() };
        let mut refused =
            self.ingest(context, Source::Files { path: self.args.reports.clone() }, Some(self.facts.clone()))?;
        refused.extend(self.ingest(context, Source::Git(history), None)?);
        let explanation = explanation?;
        if !explanation.failures.is_empty() || !explanation.excused {
            let mut document = explanation.document();
            if explanation.excused && !explanation.is_green_on_main() {
                document.paragraph(Text::bad("This is main, so only a flake or a quarantine lets the job pass."));
            }
            output::show(&document)?;
            summarise(&document, comments::MOST_BYTES);
        }
        let report = super::run::round(context, (None, Time::now()), refused, |report| {
            write(report, &[self.args.destination.dir(context)])?;
            summarise(&report.document(), SUMMARY_BYTES);
            let copy = |to: &Path| context.lake()?.copy(&Lake::open(to, &context.config.http)?, true);
            let fault = self.args.snapshot.as_deref().and_then(|to| copy(to).err());
            fault.into_iter().for_each(|fault| output::warn(format_args!("there is no snapshot: {fault:#}")));
            Ok(())
        })?;
        Ok(match report.refused.is_empty() {
            false => Exit::Error,
            true if explanation.is_green_on_main() => Exit::Done,
            true => Exit::Found,
        })
    }

    fn for_pull_request(&self, pr: &str, own: &Context) -> Result<Exit> {
        let base = self.checkout.base(own, self.args.config.as_deref(), self.args.base.as_deref());
        let judged = base.and_then(|base| {
            self.checkout.check_reports(&self.args.reports, base.context.lake_dir())?;
            let mut explanation = self.explain(&base.context)?;
            explanation.notes.extend(base.fault.clone());
            Ok((explanation, base))
        });
        // An error must replace the comment too, which may still say that an earlier commit was excused.
        let mut document = Document::default();
        match &judged {
            Ok((explanation, _)) => document = explanation.document(),
            Err(error) => {
                _ = document.paragraph(Text::bad("Not judged: ") + &*mask::credentials(&format!("{error:#}")))
            }
        }
        summarise(&document, SUMMARY_BYTES);
        let is_quiet = judged.as_ref().is_ok_and(|(it, _)| it.excused && it.failures.is_empty());
        if let Err(fault) = self.comment(pr, own, &document, !is_quiet) {
            output::warn(mask::credentials(&format!("{fault:#}")));
        }
        let (explanation, base) = judged?;
        output::show(&document)?;
        if self.args.record {
            self.ingest(&base.context, Source::Files { path: self.args.reports.clone() }, Some(self.facts.clone()))?;
        }
        Ok(if explanation.excused { Exit::Done } else { Exit::Found })
    }

    fn explain(&self, context: &Context) -> Result<Explanation> {
        let (Step { args, facts, .. }, run) = (self, self.args.reports.to_string_lossy().into_owned());
        let (job, release) = (facts.job.clone(), facts.release.clone());
        let request = Request { run, job, release, as_of: None, accept: args.accept, facts: facts.clone() };
        let explanation = explain_in_any_lake(context, request)?;
        Ok(Explanation { run: facts.clone().in_this_build().0.id.unwrap_or(explanation.run), ..explanation })
    }

    fn ingest(&self, context: &Context, source: Source, run: Option<RunFacts>) -> Result<Vec<Refusal>> {
        let outcome = api::ingest(context, &[source], Options { quiet: true, run, ..Options::default() })?;
        super::ingest::tell(&outcome);
        Ok(outcome.refused)
    }

    /// Each job, and each leg of a matrix, has a comment of its own.
    fn comment(&self, pr: &str, context: &Context, document: &Document, worth_a_comment: bool) -> Result<()> {
        let Some(comments) = pr.parse().ok().map(Comments::of).transpose()?.flatten() else { return Ok(()) };
        let key = XxHash3_64::oneshot(self.facts.clone().unstored(None, Time::now())?.job.as_bytes());
        let text = render::markdown_within(document, comments::MOST_BYTES);
        comments.put(&Client::new(&context.config.http), key, &text, worth_a_comment)
    }
}

/// Adds to the step's summary, in GitHub Actions.
fn summarise(document: &Document, most_bytes: usize) {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = File::options().create(true).append(true).open(path);
    if let Err(cause) = file.and_then(|mut file| writeln!(file, "{}", render::markdown_within(document, most_bytes))) {
        output::warn(format_args!("cannot write the step's summary: {cause}"));
    }
}
