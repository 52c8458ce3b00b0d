//! The rules of `docs/architecture.md` on imports.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PURE: [&str; 7] = ["model", "facts", "detect", "suspects", "bisect", "gate", "backtest"];

/// The modules in the order of the table.
fn table() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).map(String::from).collect()
}

/// The path from `src/` and the text of each Rust file under `src/FOLDER`.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let src = Path::new(ROOT).join("src");
    let mut files = vec![];
    for entry in WalkDir::new(src.join(folder)) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            files.push((path.strip_prefix(&src).unwrap().to_owned(), fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(!files.is_empty(), "src/{folder} has no Rust file");
    files
}

/// The top-level modules that `code` names after `crate::`, alone or in a group of bare names. A longer path within a
/// group comes back whole, so it counts as an unknown module.
fn imports(code: &str) -> BTreeSet<&str> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcrate::(?:(\w+)|\{([^}]*)\})").unwrap());
    let mut names = BTreeSet::new();
    for found in IMPORT.captures_iter(code) {
        let group = found.get(1).or(found.get(2)).unwrap().as_str();
        names.extend(group.split(',').map(str::trim).filter(|name| !name.is_empty()));
    }
    names
}

#[test]
fn a_module_imports_only_those_above_it_in_the_table() {
    let order = table();
    let mut wrong = vec![];
    for (file, code) in sources("") {
        let module = file.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let place = order.iter().position(|name| name == module).unwrap_or_else(|| panic!("{module} has no row"));
        for name in imports(&code) {
            if !order[..=place].iter().any(|allowed| allowed == name) {
                wrong.push(format!("{} imports {name}", file.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// With the test above, this keeps them from importing a module that does I/O.
#[test]
fn the_pure_modules_come_first_in_the_table() {
    assert_eq!(table()[..PURE.len()], PURE);
}

#[test]
fn a_format_imports_no_view_and_no_result() {
    let view = Regex::new(r"\bview::|\buse [^;]*\bview\b").unwrap();
    for (file, code) in sources("render/format") {
        assert!(!view.is_match(&code), "{} imports a view", file.display());
        for name in imports(&code) {
            assert!(["model", "render"].contains(&name), "{} imports {name}", file.display());
        }
    }
}
