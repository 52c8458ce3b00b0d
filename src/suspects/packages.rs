//! Makes one suspect of all the packages that are built from one source package.

use crate::model::{Change, ChangeKind};

/// Takes the sub-packages out of `changes`. Returns each remaining change with the names of its sub-packages.
pub fn fold<'a>(changes: &[&'a Change]) -> Vec<(&'a Change, Vec<String>)> {
    let (mut packages, others): (Vec<&Change>, Vec<&Change>) =
        changes.iter().partition(|change| change.kind == ChangeKind::Package);
    packages.sort_by_cached_key(|package| (package.label().len(), package.label()));
    let mut folded: Vec<(&Change, Vec<String>)> = vec![];
    for package in packages {
        match folded.iter_mut().find(|(main, _)| same_source(main, package)) {
            Some((_, subpackages)) => subpackages.push(package.label()),
            None => folded.push((package, vec![])),
        }
    }
    others.into_iter().map(|change| (change, vec![])).chain(folded).collect()
}

/// Guesses whether two packages have the same source package, which changelogs do not say. They do if their old and new
/// versions are equal, and so is the first part of their names.
fn same_source(a: &Change, b: &Change) -> bool {
    let root = |change: &Change| {
        let name = change.label().to_lowercase();
        let name = name.strip_prefix("python3-").unwrap_or(&name);
        name.trim_start_matches("lib").split('-').next().unwrap_or_default().to_owned()
    };
    (&a.old_version, &a.new_version) == (&b.old_version, &b.new_version) && root(a) == root(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packages_with_related_names_and_the_same_versions_fold() {
        let package = |(name, version): (&str, &str)| Change {
            kind: ChangeKind::Package,
            component: Some(name.into()),
            new_version: Some(version.into()),
            ..Change::default()
        };
        let all =
            [("libcurl", "7"), ("curl-minimal", "7"), ("curl", "7"), ("jq", "7"), ("curl-extra", "8")].map(package);
        let folded = fold(&Vec::from_iter(&all));
        let lines = Vec::from_iter(folded.iter().map(|(main, rest)| format!("{} {}", main.label(), rest.join(" "))));
        assert_eq!(lines, ["jq ", "curl libcurl curl-minimal", "curl-extra "]);
    }
}
