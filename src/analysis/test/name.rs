//! Finds the tests that a typed name may mean.

/// A name is suggested only if its similarity to the typed text, from 0 to 1, is at least this.
const ALIKE: f64 = 0.7;
const SUGGESTIONS: usize = 3;

/// The names that fit by the first of these rules that finds any: the whole name, a pytest node id, a name that
/// contains the text, a name that contains all its words.
pub fn matching<'a>(typed: &str, names: &[&'a str]) -> Vec<&'a str> {
    if let Some(&exact) = names.iter().find(|&&name| name == typed) {
        return vec![exact];
    }
    let lower: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
    let those = |fits: &dyn Fn(&str) -> bool| {
        let found: Vec<&str> = names.iter().zip(&lower).filter(|(_, name)| fits(name)).map(|it| *it.0).collect();
        (!found.is_empty()).then_some(found)
    };
    let typed = typed.trim().to_lowercase();
    let as_node = |dotted: &String| {
        let after_dot = format!(".{dotted}");
        those(&|name| name == dotted || name.ends_with(&after_dot))
            .or_else(|| those(&|name| name.starts_with(dotted) || name.contains(&after_dot)))
    };
    those(&|name| name == typed)
        .or_else(|| node_names(&typed).iter().find_map(as_node))
        .or_else(|| those(&|name| name.contains(&typed)))
        .or_else(|| those(&|name| typed.split_whitespace().all(|word| name.contains(word))))
        .unwrap_or_default()
}

/// The JUnit names that a pytest node id may have. Each drops one more leading folder, since any may be pytest's root.
fn node_names(typed: &str) -> Vec<String> {
    let (address, parameters) = typed.split_at(typed.find('[').unwrap_or(typed.len()));
    let (file, inside) = address.split_at(address.find("::").unwrap_or(address.len()));
    let Some(module) = file.strip_suffix(".py") else { return vec![] };
    let folders: Vec<&str> = module.split(['/', '\\']).collect();
    let inside = inside.replace("::", ".");
    (0..folders.len()).map(|skipped| format!("{}{inside}{parameters}", folders[skipped..].join("."))).collect()
}

/// The names whose words are most like the typed ones. Comparing words also finds a mistyped part of a long name.
pub fn suggestions<'a>(typed: &str, names: &[&'a str]) -> Vec<&'a str> {
    let typed = words(&typed.replace(".py::", " "));
    let letters: usize = typed.iter().map(String::len).sum();
    let likeness = |name: &str| {
        let known = words(name);
        let alike = |word: &str, known: &str| {
            if known.starts_with(word) { 1.0 } else { strsim::normalized_damerau_levenshtein(word, known) }
        };
        let best = |word: &String| known.iter().map(|known| alike(word, known)).fold(0.0, f64::max);
        typed.iter().map(|word| best(word) * word.len() as f64).sum::<f64>() / letters as f64
    };
    let mut scored: Vec<_> = names.iter().map(|&name| (likeness(name), name)).filter(|it| it.0 >= ALIKE).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.len().cmp(&b.1.len())));
    scored.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 5] = [
        "[sig-network] pods should successfully create sandboxes by other",
        "pytest.tests.test_cart.TestCart.test_add",
        "pytest.tests.test_cart.TestCart.test_add_twice",
        "pytest.tests.test_cart.test_path[a/b.py::c]",
        "pytest.tests.test_cart.test_path[plain]",
    ];

    #[test]
    fn a_name_is_found_by_a_part_by_its_words_or_by_a_node_id() {
        let cases: [(&str, &[&str]); 9] = [
            ("[SIG-network] Pods", &NAMES[..1]),
            ("sandboxes pods", &NAMES[..1]),
            ("test_add", &NAMES[1..3]),
            (NAMES[1], &NAMES[1..2]),
            ("tests/test_cart.py::TestCart::test_add", &NAMES[1..2]),
            (r"shop\tests\test_cart.py::test_path[a/b.py::c]", &NAMES[3..4]),
            ("./tests/test_cart.py::test_path", &NAMES[3..]),
            ("tests/test_cart.py", &NAMES[1..]),
            ("sig.network", &[]),
        ];
        for (typed, expected) in cases {
            assert_eq!(matching(typed, &NAMES), expected, "{typed}");
        }
    }

    #[test]
    fn a_slip_in_a_part_of_a_name_gets_a_suggestion_and_nonsense_gets_none() {
        assert_eq!(suggestions("craete sandbxes", &NAMES), NAMES[..1]);
        assert_eq!(suggestions("tests/test_cart.py::TestCart::test_add_twise", &NAMES)[0], NAMES[2]);
        assert!(suggestions("quorum", &NAMES).is_empty() && suggestions("???", &NAMES).is_empty());
    }
}
