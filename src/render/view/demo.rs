//! What `onset demo` prints: what it wrote, the incidents, and some commands to try.

use std::path::Path;

use crate::analysis::Listing;
use crate::lake::Tally;
use crate::model::words;
use crate::render::{Document, Render};

/// `tally` is what went into the lake. `lake` and `report` are folders.
pub fn document(seed: u64, tally: &Tally, listing: &Listing, lake: &Path, report: &Path) -> Document {
    let synthetic = format!(
        "This history is synthetic (seed {seed}): {} of {} on {}, now in {}.",
        words::count(tally.results_added, "result"),
        words::count(tally.runs_added, "run"),
        words::count(tally.payloads_added, "payload"),
        lake.display()
    );
    let worst = listing.incidents.first().map(|incident| &*incident.id);
    let mut document = Document::default();
    document.paragraph(synthetic).blocks.extend(listing.document().blocks);
    document.heading("Report").paragraph(format!("The full report is in {}.", report.display()));
    document.heading("Try next").bullets(next_commands(lake, worst));
    document
}

fn next_commands(lake: &Path, incident: Option<&str>) -> Vec<String> {
    let mut lake = lake.display().to_string();
    if !lake.chars().all(|c| c.is_alphanumeric() || "/\\:._-".contains(c)) {
        lake = format!("'{}'", lake.replace('\'', r"'\''"));
    }
    let others = [
        "test 'create sandboxes'",
        "payloads --limit 3",
        "search 'timed out'",
        "rates --test sandboxes --by platform,network",
        "changes --from 2023-04-04 --to 2023-04-05",
        "backtest",
        "status",
    ];
    let commands = incident.map(|id| format!("detect {id}")).into_iter().chain(others.map(String::from));
    commands.map(|command| format!("onset --lake {lake} {command}")).collect()
}
