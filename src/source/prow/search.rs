//! Finds the runs in a tree. In a bucket they are recognised by their path, and on disk by their files.

use std::path::Path;

use anyhow::{Error, Result};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::layout::{self, Level};
use super::{Jobs, Tree};
use crate::model::Time;
use crate::source::gcs::Listing;

/// How many folders deep to search. A presubmit lies 6 below a bucket's root, and a copy may lie a few more down.
const MAX_DEPTH: usize = 9;

/// A run that has been seen in a listing, but not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// The name of the job's folder.
    pub job: String,
    pub id: String,
    /// Its folder, or the file that points there.
    pub(super) path: String,
}

impl Candidate {
    pub(super) fn is_pointer(&self) -> bool {
        self.path.ends_with(".txt")
    }

    /// The time that the build id encodes, if it looks like an id that encodes one.
    pub fn time_in_id(&self) -> Option<Time> {
        layout::time_in_id(&self.id)
    }
}

#[derive(Default)]
pub struct Finds {
    /// In order of job and id. On disk they are of every job, since a copy's folders may have any names.
    pub runs: Vec<Candidate>,
    /// The files on disk that belong to no run.
    pub strays: Vec<String>,
    /// Folders that could not be listed.
    pub failures: Vec<(String, Error)>,
}

/// Whether a folder on disk is a run or has one below it.
pub fn holds_runs(path: &Path) -> bool {
    let items = WalkDir::new(path).follow_links(true).min_depth(1).max_depth(MAX_DEPTH + 1).into_iter();
    items.filter_entry(|item| !item.file_name().to_string_lossy().starts_with('.')).flatten().any(|item| {
        let folder = || Some(item.path().parent()?.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
        marks_run(&item.file_name().to_string_lossy(), || folder().unwrap_or_default())
    })
}

/// Each step of a run may have a `finished.json` of its own.
fn marks_run(file: &str, folder: impl FnOnce() -> String) -> bool {
    matches!(file, "started.json" | "prowjob.json") || file == "finished.json" && layout::is_number(&folder())
}

impl Tree {
    /// Lists the folders of each level at the same time.
    pub fn search(&self, jobs: &Jobs) -> Finds {
        let (mut all, mut folders) = (Finds::default(), vec![self.folder.clone()]);
        for _ in 0..=MAX_DEPTH {
            let visit = |folder: &String| {
                let mut finds = Finds::default();
                let deeper = self.visit(folder, jobs, &mut finds).unwrap_or_else(|cause| {
                    finds.failures.push((self.store.name(folder), cause));
                    Vec::new()
                });
                (finds, deeper.iter().map(|name| format!("{folder}{name}/")).collect::<Vec<_>>())
            };
            let visits: Vec<_> = folders.par_iter().map(visit).collect();
            folders.clear();
            for (finds, deeper) in visits {
                all.runs.extend(finds.runs);
                all.strays.extend(finds.strays);
                all.failures.extend(finds.failures);
                folders.extend(deeper);
            }
        }
        if !self.is_remote() {
            all.strays.extend(folders.iter().map(|folder| self.store.name(folder)));
        }
        all.runs.sort();
        all.strays.sort();
        all
    }

    /// Returns the subfolders that remain to be searched.
    fn visit(&self, folder: &str, jobs: &Jobs, finds: &mut Finds) -> Result<Vec<String>> {
        let level = if self.is_remote() { Level::of(folder) } else { Level::Unknown };
        match level {
            Level::Jobs => {
                let mut names = Vec::new();
                for start in jobs.prefixes() {
                    names.extend(self.store.list(folder, start)?.folders.into_iter().filter(|job| jobs.includes(job)));
                }
                return Ok(names);
            }
            Level::Runs => {
                let ids = self.store.list(folder, "")?.folders;
                finds.runs.extend(ids.iter().map(|id| self.candidate(format!("{folder}{id}/"))));
            }
            Level::Pointers => {
                let files = self.store.list(folder, "")?.files;
                let pointers = files.iter().filter(|file| file.strip_suffix(".txt").is_some_and(layout::is_number));
                finds.runs.extend(pointers.map(|file| self.candidate(format!("{folder}{file}"))));
            }
            Level::Run | Level::Unknown => {
                let (listing, run) = (self.store.list(folder, "")?, self.candidate(folder.to_owned()));
                if listing.files.iter().any(|file| marks_run(file, || run.id.clone())) {
                    finds.runs.push(run);
                } else if !self.is_remote() {
                    // A run's artifacts may have been copied before its own files. They must not be read as loose
                    // input.
                    let placed = layout::is_number(&run.id) && Level::of(&self.store.whole_path(folder)) == Level::Run;
                    if placed && !holds_runs(Path::new(&self.store.name(folder))) {
                        return Ok(Vec::new());
                    }
                    finds.strays.extend(listing.files.iter().map(|file| self.store.name(&format!("{folder}{file}"))));
                    return Ok(listing.folders);
                } else if level == Level::Unknown {
                    return Ok(ways_to_runs(folder, listing));
                }
            }
        }
        if self.is_remote() {
            finds.runs.retain(|run| jobs.includes(&run.job));
        }
        Ok(Vec::new())
    }

    fn candidate(&self, path: String) -> Candidate {
        let whole = self.store.whole_path(&path);
        let mut names = layout::parts(&whole).into_iter().rev();
        let id = names.next().unwrap_or_default().trim_end_matches(".txt").to_owned();
        Candidate { job: names.next().unwrap_or_default().to_owned(), id, path }
    }
}

/// Uses Prow's index of presubmits by job, which avoids listing every pull request. The index leaves out batches.
fn ways_to_runs(folder: &str, Listing { mut folders, .. }: Listing) -> Vec<String> {
    if layout::parts(folder).last() == Some(&"pr-logs") && folders.iter().any(|name| name == "directory") {
        return vec!["directory".into(), "pull/batch".into()];
    }
    let is_top = |name: &String| matches!(name.as_str(), "logs" | "pr-logs");
    if folders.iter().any(is_top) {
        folders.retain(is_top);
    }
    folders
}
