//! The result of `onset payloads`: each stream's payloads with their verdicts.

use anyhow::{Result, ensure};

use super::selection::check_known;
use super::{Context, Terms};
use crate::gate::Streams;

/// Which payloads to list. It does not change their verdicts.
pub struct Filter {
    pub release: Option<String>,
    pub stream: Option<String>,
    /// How many of each stream's newest payloads to keep.
    pub limit: Option<usize>,
}

pub fn payloads(context: &Context, terms: Terms, filter: &Filter, warn: fn(String)) -> Result<Streams> {
    let mut all = terms.ask(context, warn, |gate| Ok(gate.streams()))?;
    ensure!(
        !all.streams.is_empty(),
        "no payload of the lake {} is in view; ingest release-controller files, or runs that name their payload",
        context.lake_dir().display()
    );
    if let Some(release) = &filter.release {
        check_known("release", release, &all.streams.iter().filter_map(|it| it.release.as_deref()).collect())?;
        all.streams.retain(|stream| stream.release == filter.release);
    }
    if let Some(name) = &filter.stream {
        check_known("stream", name, &all.streams.iter().map(|it| &*it.stream).filter(|it| !it.is_empty()).collect())?;
        all.streams.retain(|stream| stream.stream == *name);
    }
    if let Some(limit) = filter.limit {
        all.streams.iter_mut().for_each(|stream| stream.payloads.truncate(limit));
    }
    Ok(all)
}
