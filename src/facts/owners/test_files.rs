//! Finds a test's file among a repository's, from the path that its report states or else from its name.

use rustc_hash::FxHashMap;

use crate::model::words::path_ends;

/// The endings of files whose folder, and not whose own name, is in their tests' names.
const NAMED_BY_FOLDER: [&str; 4] = ["_test.go", "/mod.rs", "/lib.rs", "/main.rs"];
/// The endings of files that are about tests, but hold none.
const DATA: [&str; 14] =
    ["json", "xml", "md", "txt", "snap", "png", "jpg", "svg", "csv", "golden", "html", "lock", "toml", "ini"];

pub fn may_hold_tests(path: &str) -> bool {
    let lower = path.to_lowercase();
    let ending = lower.rsplit_once('.').map_or("", |it| it.1);
    let has_sign = ["test", "spec", "e2e"].iter().any(|sign| lower.contains(sign)) || path.ends_with("IT.java");
    !DATA.contains(&ending) && (has_sign || ["rs", "feature"].contains(&ending))
}

#[derive(Default)]
pub struct TestFiles {
    paths: Vec<String>,
    /// The places in `paths`, by every end of a path that begins at a folder or at the file's name.
    by_end: FxHashMap<String, Vec<usize>>,
    /// The same for the paths as tests' names have them: without their ending, and with `.` for every separator.
    by_module: FxHashMap<String, Vec<usize>>,
}

impl TestFiles {
    pub fn new(paths: Vec<String>) -> TestFiles {
        let mut files = TestFiles::default();
        for (place, path) in paths.iter().enumerate() {
            path_ends(path).for_each(|end| files.by_end.entry(end.into()).or_default().push(place));
            let separator = if NAMED_BY_FOLDER.iter().any(|end| path.ends_with(end)) { '/' } else { '.' };
            let module = path.rsplit_once(separator).map_or(&**path, |it| it.0);
            path_ends(module).for_each(|end| files.by_module.entry(parts(end).join(".")).or_default().push(place));
        }
        TestFiles { paths, ..files }
    }

    /// The files that a report may mean. Its path may begin above the repository, or in a project within it.
    pub fn at(&self, stated: &str) -> Vec<&str> {
        let with_end = |end: &str| self.by_end.get(end).into_iter().flatten().map(|&place| &*self.paths[place]);
        let whole = path_ends(stated).find_map(|end| with_end(end).find(|path| *path == end));
        match whole.filter(|&path| path == stated || !self.by_end.contains_key(stated)) {
            Some(path) => vec![path],
            None => with_end(stated).collect(),
        }
    }

    /// The files whose paths have the longest end in the name, and the number of its parts.
    pub fn named_in(&self, test: &str) -> (usize, Vec<&str>) {
        let without_parameters =
            test.split_once('[').map_or(test, |(start, _)| if start.is_empty() { test } else { start });
        let words = Vec::from_iter(without_parameters.split_whitespace().map(parts));
        let mut best = (0, &[][..]);
        for (place, parts) in words.iter().enumerate().filter(|(_, parts)| parts.len() > 1) {
            let parts = &parts[..parts.len().min(MOST_PARTS)];
            // A single part is prose, unless it stands in front of the name's first word.
            let singles = if place > 0 { &[][..] } else { &parts[..parts.len() - usize::from(words.len() > 1)] };
            for stretch in singles.windows(1).chain((2..=parts.len()).flat_map(|length| parts.windows(length))) {
                if let Some(places) = self.by_module.get(&stretch.join(".")).filter(|_| stretch.len() >= best.0) {
                    best = (stretch.len(), places);
                }
            }
        }
        (best.0, best.1.iter().map(|&place| &*self.paths[place]).collect())
    }
}

/// No more parts of one word of a name are read.
const MOST_PARTS: usize = 20;

fn parts(text: &str) -> Vec<&str> {
    text.split(['/', '\\', '.', ':', '$', '+', '#', '(']).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files() -> TestFiles {
        let paths = "tests/pay/test_api.py tests/cart/test_api.py web/src/cart.test.js web/e2e/login.spec.ts \
                     pkg/tax/rate_test.go api/src/test/java/com/shop/CartTest.java src/store/mod.rs tests/adds.py";
        TestFiles::new(paths.split(' ').map(String::from).collect())
    }

    #[test]
    fn a_name_leads_to_its_file_in_each_language() {
        for (test, file) in [
            ("pytest.tests.pay.test_api.TestApi.test_get[tests.cart.test_api]", "tests/pay/test_api.py"),
            ("tests/cart/test_api.py::test_get", "tests/cart/test_api.py"),
            ("login.spec.ts.signs in", "web/e2e/login.spec.ts"),
            ("example.com/shop/pkg/tax.TestRate/zero", "pkg/tax/rate_test.go"),
            ("com.shop.CartTest$Empty.adds", "api/src/test/java/com/shop/CartTest.java"),
            ("shop::store::tests::opens", "src/store/mod.rs"),
            ("cart adds an item", ""),
            ("store opens.store opens", ""),
            ("CartTest.adds an item", "api/src/test/java/com/shop/CartTest.java"),
            ("test_api.test_get", "tests/pay/test_api.py tests/cart/test_api.py"),
        ] {
            assert_eq!(files().named_in(test).1.join(" "), file, "{test}");
        }
    }

    #[test]
    fn a_stated_path_may_begin_above_or_below_the_top() {
        for stated in ["web/src/cart.test.js", "src/cart.test.js", "/home/ci/work/shop/web/src/cart.test.js"] {
            assert_eq!(files().at(stated), ["web/src/cart.test.js"]);
        }
        assert!(files().at("lib/cart.test.js").is_empty());
    }
}
