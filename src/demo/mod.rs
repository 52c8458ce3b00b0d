//! Writes the demo's input: a synthetic CI history, from the scenario in `data/demo.toml`, in real file formats.

mod claim;
mod controller;
mod runs;
mod scenario;
mod table;
mod text;
mod timeline;
mod truth;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fastrand::Rng;

pub use self::claim::{claim, clear};
use self::scenario::SCENARIO;
use self::timeline::{Tag, Timeline};
pub use self::truth::{Planted, truth};

/// Writes the history that `seed` gives into `folder`, and lists the files. The same seed gives the same bytes.
pub fn write(folder: &Path, seed: u64) -> Result<Vec<PathBuf>> {
    let mut rng = Rng::with_seed(seed);
    let timeline = Timeline::new(&SCENARIO, &mut rng);
    let tags = Tag::all(&SCENARIO);
    let runs = runs::simulate(&SCENARIO, &tags, &mut rng);

    let mut files = table::files(&runs)?;
    files.extend(controller::files(&timeline, &runs)?);
    let save = |(name, content): (String, Vec<u8>)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    files.into_iter().map(save).collect()
}
