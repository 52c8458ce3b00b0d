//! The result of `onset backtest`.

use crate::backtest::{
    Backtest, DropScore, MIN_RUNS_AFTER, MIN_RUNS_BEFORE, Measured, MetricScore, Rating, ReleaseScore,
};
use crate::model::stats::median;
use crate::model::words::{self, count, percent};
use crate::model::{HOUR, Sensitivity};
use crate::render::{Column, Document, Render, Table};

const RULES: [&str; 2] = ["onset", "Sippy's rule"];
/// With fewer failures than this, hardly any order of the runs looks like a regression.
const FEW_FAILURES: usize = 10;

impl Render for Backtest {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let sensitivity = format!("{:?}", self.sensitivity).to_lowercase();
        document.heading(format!(
            "Backtest with sensitivity {sensitivity}, minimum drop {}, seed {}",
            percent(self.min_drop),
            self.seed
        ));
        for release in &self.releases {
            let size =
                [count(release.jobs, "job"), count(release.runs, "run"), count(release.tests, "test")].join(", ");
            document
                .subheading(release.release.as_ref().map_or(size.clone(), |name| format!("Release {name}: {size}")));
            match &release.measured {
                Some(measured) => figures(&mut document, measured),
                None => _ = document.paragraph("Too little history to plant drops in."),
            }
            release.metrics.iter().for_each(|score| metrics(&mut document, score));
        }
        document.subheading("Can I trust this on my CI?");
        for release in &self.releases {
            let answer = answer(release, self.sensitivity);
            match &self.releases[..] {
                [_] => document.paragraph(answer),
                _ => document.paragraph(format!("{}: {answer}", release.release.as_deref().unwrap_or("No release"))),
            };
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let titles = "release verdict rule shuffles false_alarms drop planted found median_runs median_hours";
        let mut table = Table::new(titles.split(' ').map(Column::fixed));
        let optional = |number: Option<f64>| number.map(|number| format!("{number:.1}")).unwrap_or_default();
        for release in &self.releases {
            let verdict = serde_json::to_value(release.verdict).ok()?;
            let lead = [release.release.clone().unwrap_or_default(), verdict.as_str()?.to_owned()];
            let Some(measured) = &release.measured else {
                table.row(lead);
                continue;
            };
            for drop in &measured.drops {
                for (rule, alarms, finds) in
                    [("onset", &measured.onset, &drop.onset), ("sippy", &measured.sippy, &drop.sippy)]
                {
                    let numbers: [f64; 5] = [
                        measured.shuffles.into(),
                        alarms.total.into(),
                        drop.drop,
                        drop.planted.into(),
                        finds.found.into(),
                    ];
                    let cells = lead.iter().cloned().chain([rule.into()]).chain(numbers.map(|it| it.to_string()));
                    table.row(cells.chain([finds.median_runs, finds.median_hours].map(optional)));
                }
            }
        }
        Some(table)
    }
}

fn figures(document: &mut Document, measured: &Measured) {
    let rules = if measured.sippy_has_base { &RULES[..] } else { &RULES[..1] };
    document.paragraph(format!(
        "False alarms in {} of the runs. Each is a night on which nothing has changed.",
        count(measured.shuffles, "shuffle")
    ));
    let numbers = ["Alarms", "A night", "Nights with any", "95% interval"].map(Column::number);
    let mut table = Table::new([Column::fixed("Rule")].into_iter().chain(numbers));
    for (&rule, alarms) in rules.iter().zip([&measured.onset, &measured.sippy]) {
        let (total, mean) = (words::thousands(alarms.total), format!("{:.2}", alarms.per_night));
        let nights = format!("{}/{}", alarms.nights_with_any, measured.shuffles);
        table.row([rule.into(), total, mean, nights, interval(alarms.interval)]);
    }
    document.table(table);

    document.paragraph(format!(
        "Drops planted from {} on. A drop of 25% turns a quarter of one test's passes into failures.",
        measured.planted_from.date()
    ));
    let numbers = ["Found", "95% interval", "After runs", "After time"].map(Column::number);
    let mut table = Table::new([Column::number("Drop"), Column::fixed("Rule")].into_iter().chain(numbers));
    for drop in &measured.drops {
        for (&rule, finds) in rules.iter().zip([&drop.onset, &drop.sippy]) {
            table.row([
                percent(drop.drop),
                rule.into(),
                format!("{}/{}", finds.found, drop.planted),
                interval(finds.interval),
                finds.median_runs.map_or("-".into(), |runs| words::thousands(whole(runs))),
                finds.median_hours.map_or("-".into(), hours),
            ]);
        }
    }
    document.table(table).bullets(notes(measured));
}

fn metrics(document: &mut Document, MetricScore { series, shuffles, false_alarms, shifts }: &MetricScore) {
    let (alarms, nights) = (count(false_alarms.total, "false alarm"), count(*shuffles, "shuffle"));
    document.paragraph(format!(
        "Metrics, in {} series: {alarms} in {nights}, or {:.2} a night. A planted shift of 10% makes one series a tenth worse.",
        words::thousands(*series),
        false_alarms.per_night
    ));
    let mut table = Table::new(["Shift", "Found", "After runs"].map(Column::number));
    for it in shifts {
        let runs = it.median_runs.map_or("-".into(), |runs| words::thousands(whole(runs)));
        table.row([percent(it.shift), format!("{}/{}", it.found, it.planted), runs]);
    }
    document.table(table);
}

fn notes(measured: &Measured) -> Vec<String> {
    let looks = match measured.hours_between_looks {
        Some(gap) => format!("The history was judged every {}, so a find may come sooner.", hours(gap)),
        None => "The history was judged run by run.".into(),
    };
    let mut notes = vec![format!("\"After\" is the median among the drops found. {looks}")];
    let mut available: Vec<f64> = measured.drops.iter().filter_map(|drop| drop.median_runs_available).collect();
    notes.extend(median(&mut available).map(|runs| {
        format!("A typical drop had {} before the history ended; with more, more are found.", count(whole(runs), "run"))
    }));
    if !measured.sippy_has_base {
        notes.push("Sippy's rule is left out: it needs more than a week of history.".into());
    }
    notes.push("Shuffling breaks up outages and bad days, so real nights can be noisier.".into());
    notes
}

fn answer(release: &ReleaseScore, sensitivity: Sensitivity) -> String {
    let Some(measured) = &release.measured else {
        return format!(
            "There is too little history to tell. A backtest needs tests that mostly pass, with {MIN_RUNS_BEFORE} runs \
             before the last third of the history and {MIN_RUNS_AFTER} in it."
        );
    };
    let alarms = format!("{} in {}", count(measured.onset.total, "false alarm"), count(measured.shuffles, "night"));
    let drop = measured.smallest_reliable().or(measured.drops.first());
    let shown = drop.map(found).unwrap_or_default();
    let verdict = match release.verdict {
        Rating::Trustworthy => format!("Yes: onset raised {alarms}, and found {shown}."),
        Rating::HardBreaksOnly => {
            format!("Yes, for hard breaks: onset raised {alarms} and found {shown}, but often missed smaller drops.")
        }
        Rating::Noisy => {
            let advice = match sensitivity {
                Sensitivity::High => "--sensitivity normal",
                Sensitivity::Normal => "--sensitivity low",
                Sensitivity::Low => "a higher --min-drop",
            };
            format!("Not with these settings: onset found {shown}, but raised {alarms}; try {advice}.")
        }
        Rating::MissesBreaks | Rating::TooLittleHistory => {
            let untried = measured.is_quiet() && sensitivity != Sensitivity::High;
            let advice = if untried { "try a higher --sensitivity, or wait for" } else { "it may need" };
            format!("No: onset raised {alarms} and found only {shown}; {advice} more runs.")
        }
    };
    let sippy = drop.filter(|_| measured.sippy_has_base).map(|drop| {
        format!(" Sippy's rule raised {} and found {}.", count(measured.sippy.total, "false alarm"), drop.sippy.found)
    });
    let doubt = (release.failures < FEW_FAILURES).then(|| {
        format!(" The history has {}, too few to say much about false alarms.", count(release.failures, "failure"))
    });
    [Some(verdict), sippy, doubt].into_iter().flatten().collect()
}

/// As `27 of 30 tests that began to fail 50% of their runs, typically within 6 runs`.
fn found(drop: &DropScore) -> String {
    let how_often = if drop.drop < 1.0 { format!("{} of their runs", percent(drop.drop)) } else { "every run".into() };
    let after = drop.onset.median_runs.map(|runs| format!(", typically within {}", count(whole(runs), "run")));
    format!(
        "{} of {} tests that began to fail {how_often}{}",
        drop.onset.found,
        drop.planted,
        after.unwrap_or_default()
    )
}

fn interval((low, high): (f64, f64)) -> String {
    format!("{} to {}", percent(low), percent(high))
}

fn whole(runs: f64) -> u64 {
    runs.ceil() as u64
}

fn hours(hours: f64) -> String {
    words::span((hours * HOUR as f64).round() as i64)
}
