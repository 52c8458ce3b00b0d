//! An incident's variants in a few lines: those that matter, those that do not, and those with too few runs.

use crate::model::{DimensionFinding, Incident, Relevance, UNKNOWN};

/// Each line's key and text. A long list is cut to `limit` entries and a count of the rest.
pub(super) fn lines(incident: &Incident, limit: usize) -> Vec<(&'static str, String)> {
    let with = |relevance| incident.variants.iter().filter(move |finding| finding.relevance == relevance);
    let contrast = |finding: &DimensionFinding| format!("{}: {}", finding.dimension, finding.contrast());
    let (sure, possible): (Vec<_>, Vec<_>) =
        with(Relevance::Matters).partition(|finding| incident.scope.0.contains_key(&finding.dimension));
    let mut lines: Vec<_> = sure.into_iter().map(|finding| ("Matters", contrast(finding))).collect();
    let confined = |finding: &DimensionFinding| format!("jobs {}: the test only runs there", finding.where_it_runs());
    lines.extend(with(Relevance::OnlyRunsThere).map(|finding| ("Limited to", confined(finding))));

    let mut idle: Vec<String> = with(Relevance::DoesNotMatter)
        .map(|finding| match finding.phrase(Some(true)) {
            phrase if phrase.starts_with("on ") => format!("{} (seen {phrase})", finding.dimension),
            phrase => format!("seen {phrase}"),
        })
        .collect();
    // Put first what people ask first, such as "is an upgrade needed?", so that the limit does not cut it.
    idle.sort_by_key(|entry| !entry.starts_with("seen "));
    let unsure = incident.variants.iter().filter_map(|finding| {
        let ran = finding.values.iter().filter(|value| value.before.runs + value.after.runs > 0);
        let unsure = ran.filter(|value| value.affected.is_none() && value.value != UNKNOWN);
        let values: Vec<&str> = unsure.map(|value| &*value.value).collect();
        (!values.is_empty()).then(|| format!("{}={}", finding.dimension, values.join(",")))
    });
    for (key, mut entries) in [
        ("May matter", possible.into_iter().map(contrast).collect()),
        ("Does not matter", idle),
        ("Too few runs", unsure.collect()),
    ] {
        if entries.len() > limit.saturating_add(1) {
            let hidden = entries.split_off(limit).len();
            entries.push(format!("{hidden} more"));
        }
        lines.extend((!entries.is_empty()).then(|| (key, entries.join("; "))));
    }
    lines
}
