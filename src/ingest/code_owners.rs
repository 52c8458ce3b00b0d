//! Reads a repository's CODEOWNERS file, and the paths that its tests may have.

use anyhow::{Result, ensure};

use crate::facts::owners::{CodeOwners, may_hold_tests};
use crate::model::encoding::decode;
use crate::model::{OwnedFiles, words};
use crate::source::git::Repository;

/// The first of these that exists counts.
const PLACES: [&str; 4] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];
/// GitHub reads no larger file.
const MOST_BYTES: usize = 3 << 20;

/// `None` if the commit has no such file.
pub fn read(repository: &Repository, commit: &str, warnings: &mut Vec<String>) -> Result<Option<OwnedFiles>> {
    let mut test_files = repository.files(commit)?;
    let Some(place) = PLACES.into_iter().find(|place| test_files.iter().any(|path| path == place)) else {
        return Ok(None);
    };
    let rules = decode(&repository.bytes(commit, place)?, encoding_rs::UTF_8);
    ensure!(rules.len() <= MOST_BYTES, "{place} is larger than {}", words::bytes(MOST_BYTES as u64));
    let faults = CodeOwners::parse(&rules).faults;
    if let Some((line, cause)) = faults.first() {
        warnings.push(format!("passed over {} of {place}; line {line}: {cause}", words::count(faults.len(), "line")));
    }
    test_files.retain(|path| may_hold_tests(path));
    Ok(Some(OwnedFiles { rules, test_files }))
}
