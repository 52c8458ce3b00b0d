//! The rules of `docs/architecture.md` on imports.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

const PURE: [&str; 3] = ["detect", "suspects", "gate"];

#[test]
fn a_module_imports_only_those_above_it_in_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let order: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    // A path, or a group of bare names. A path within a group would go unread, so it counts as an unknown module.
    let import = Regex::new(r"\bcrate::(?:(\w+)|\{([^}]*)\})").unwrap();
    let mut wrong = BTreeSet::new();
    for entry in WalkDir::new(root.join("src")).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(root.join("src")).unwrap();
        let Some(path) = file.to_str().unwrap().strip_suffix(".rs") else { continue };
        let module = path.split(std::path::MAIN_SEPARATOR).next().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let place = order.iter().position(|&name| name == module).unwrap_or_else(|| panic!("{module} has no row"));
        let allowed = if PURE.contains(&module) { &["model"] } else { &order[..place] };
        for found in import.captures_iter(&fs::read_to_string(entry.path()).unwrap()) {
            let names = found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim);
            let strays = names.filter(|name| !["", module].contains(name) && !allowed.contains(name));
            wrong.extend(strays.map(|name| format!("{} imports {name}", file.display())));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
