//! Checks the `[suspects]` table.

use super::file::Mistake;
use super::rule;
use crate::model::SuspectSettings;

pub(super) fn check(settings: &SuspectSettings) -> Result<(), Mistake> {
    for (index, owner) in settings.map.iter().enumerate() {
        let place = ["suspects", "map", &index.to_string(), "tests"];
        rule::compile(&owner.tests).map_err(|cause| Mistake::at(&place, cause))?;
        if owner.repos.is_empty() && owner.components.is_empty() {
            return Err(Mistake::at(&place, "these tests are mapped to nothing: add `repos` or `components`"));
        }
    }
    Ok(())
}
