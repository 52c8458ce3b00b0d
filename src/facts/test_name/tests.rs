use super::*;

/// The naming after these runs. Each is a job's number and its names.
fn naming_of_jobs(runs: &[(u32, Vec<String>)]) -> Naming {
    let mut names: Vec<&str> = runs.iter().flat_map(|(_, names)| names).map(String::as_str).collect();
    names.sort_unstable();
    names.dedup();
    let number = |name: &String| names.binary_search(&&**name).unwrap() as u32;
    let sets: Vec<Vec<u32>> = runs.iter().map(|(_, names)| names.iter().map(number).collect()).collect();
    let runs = (0..).zip(runs).map(|(set, &(job, _))| SeenRun { job, set, is_presubmit: false }).collect();
    let sightings =
        Sightings { names: names.len(), sets: sets.iter().map(Vec::as_slice).collect(), with_skips: vec![], runs };
    Naming::new(&names, &sightings, Renames::default(), false)
}

/// The naming after these runs of one job. Each has its names between commas.
fn naming(runs: &[&str]) -> Naming {
    naming_of_jobs(&Vec::from_iter(runs.iter().map(|run| (0, run.split(", ").map(String::from).collect()))))
}

#[test]
fn a_part_that_changes_in_every_run_becomes_a_star_and_the_rest_still_tells_tests_apart() {
    for (values, template, present) in [
        (["20260101120000", "20260102130000", "20260103090000", "20260104090909"], "Cart-{}.t", "Cart-*.t"),
        (
            ["2026-01-01T10:00:00Z", "2026-01-01T13:30:00Z", "2026-01-02T01:00:00Z", "2026-02-02T01:00:00Z"],
            "at {}.t",
            "at *.t",
        ),
        (["@1b6d3586", "@4554617c", "@deadbeef", "@74a14482"], "Codec{} t", "Codec* t"),
        (["/builds/r1/", "/builds/x/0/", r"C:\work\7\", "/tmp/z/"], "{}unit.xml.t", "*unit.xml.t"),
        (["1.2.3", "1.2.4", "1.3.0", "2.0.0"], "app {} t", "app * t"),
        (["", "2", "3", "4"], "rspec{}.t", "rspec*.t"),
        (["41234", "39811", "50022", "40001"], "localhost:{} t", "localhost:* t"),
        (["tmpab_cdxyz", "tmpq1w2e3r4", "tmpzzzzzzzz", "tmp00aa11bb"], "reads[{}] t", "reads[*] t"),
    ] {
        let name = |value: &str, test: u32| template.replace("{}", value) + &test.to_string();
        let run = |value: &&str| (0, vec![name(value, 1), name(value, 2)]);
        let naming = naming_of_jobs(&Vec::from_iter(values[..3].iter().map(run)));
        for value in values {
            assert_eq!(naming.present(&name(value, 2)), format!("{present}2"));
        }
    }
}

#[test]
fn a_number_just_before_a_date_still_tells_suites_apart() {
    let runs = [1, 2, 3].map(|day| format!("s0-2026-01-0{day}T10:00:00.t, s1-2026-01-0{day}T10:00:00.t"));
    assert_eq!(naming(&runs.each_ref().map(String::as_str)).present("s1-2026-01-02T10:00:00.t"), "s1-*.t");
}

#[test]
fn names_that_share_a_run_or_keep_to_their_own_jobs_stay_as_they_are() {
    let shared = naming(&["parses[0x00007], parses[0x00008]", "parses[0x00009]", "parses[0x0000a]"]);
    assert_eq!(shared.present("parses[0x00009]"), "parses[0x00009]");
    let runs = [(0, "from 4.7"), (1, "from 4.8"), (2, "from 4.9"), (0, "from 4.7")];
    assert_eq!(naming_of_jobs(&runs.map(|(job, name)| (job, vec![name.into()]))).present("from 4.7"), "from 4.7");
}

#[test]
fn one_test_with_the_next_number_is_new_but_a_renumbered_list_is_not() {
    assert_eq!(naming(&["case 1, other", "case 2, other"]).present("case 1"), "case 1");
    let shifted = naming(&["1 adds, 2 pays", "1 adds, 2 pays", "1 lists, 2 adds, 3 pays"]);
    assert_eq!(["1 adds", "2 pays"].map(|name| shifted.present(name)), ["2 adds", "3 pays"]);
}

#[test]
fn a_suite_that_moved_keeps_its_tests_through_several_moves() {
    let runs = ["a.Cart.adds, a.Cart.pays v1.x, a.Cart.lists, z.t", "b.Cart.adds, b.Cart.pays v1.x, b.Cart.lists, z.t"];
    let moved = naming(&[runs[0], runs[1], &runs[1].replace("b.", "c.")]);
    assert_eq!(
        ["a.Cart.adds", "a.Cart.pays v1.x"].map(|name| moved.present(name)),
        ["c.Cart.adds", "c.Cart.pays v1.x"]
    );
}

#[test]
fn a_namesake_in_another_suite_is_another_test() {
    for runs in [
        &["billing.health, billing.pays, search.finds", "billing.pays, search.health, search.finds"][..],
        &["billing.health", "search.health"],
        &["chrome.a, chrome.b", "firefox.a, firefox.b", "chrome.a, chrome.b"],
    ] {
        let first = runs[0].split(", ").next().unwrap();
        assert_eq!(naming(runs).present(first), first);
    }
}

#[test]
fn stored_names_that_are_equal_once_masked_stay_apart() {
    let [a, b] = ["a", "b"].map(|letter| format!("login[ghp_{}]", letter.repeat(36)));
    let naming = naming(&[&format!("{a}, {b}")]);
    assert_eq!([naming.present(&a), naming.present(&b)], ["login[ghp_[masked]]", "login[ghp_[masked]] (2)"]);
}

#[test]
fn only_a_whole_suite_in_front_counts() {
    assert!(differ_only_by_suite("shop.pays", "pays") && differ_only_by_suite("pays", "shop.pays"));
    assert!(!differ_only_by_suite("repays", "pays") && !differ_only_by_suite("pays", "pays"));
}
