//! When two names may be the same test.

/// Whether one name is the other with a suite in front, such as `shop.pays` and `pays`.
pub fn differ_only_by_suite(a: &str, b: &str) -> bool {
    let extends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|suite| suite.ends_with('.'));
    extends(a, b) || extends(b, a)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_suite_in_front_counts() {
        assert!(differ_only_by_suite("shop.pays", "pays") && differ_only_by_suite("pays", "shop.pays"));
        assert!(!differ_only_by_suite("repays", "pays") && !differ_only_by_suite("pays", "pays"));
    }
}
