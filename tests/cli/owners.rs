//! Owners, from CODEOWNERS and from the configuration.

use serde_json::{Value, json};

use crate::git::commit;
use crate::server::{Reply, Server};
use crate::support::{Outcome, QUICK, Results, Scratch, assert_contains, hour};

const CODEOWNERS: &str = "* @example/all\n/pay/ @example/billing\n/web/ @example/web\n!bad @x\n";

/// A test of `pay` breaks with the commit of hour 120, and one of `web` later. Only the second states its file.
fn shop() -> Scratch {
    let scratch = Scratch::new();
    for path in ["pay/tests/test_tax.py", "web/src/cart.test.js", "tools/tests/test_lint.py"] {
        commit(&scratch, 0, path, "Add a test");
    }
    commit(&scratch, 0, ".github/CODEOWNERS", CODEOWNERS);
    for run in 0..45 {
        let path = if run == 30 { "pay/tax.py" } else { "docs/notes" };
        let hash = commit(&scratch, run * 4, path, &format!("Change {run}"));
        let failure = |from, text| if run >= from { format!("<failure>{text}</failure>") } else { String::new() };
        let cases = format!(
            "<testcase classname='tests.test_tax' name='test_rounds'>{}</testcase>\
             <testcase name='cart adds' file='./src/cart.test.js'>{}</testcase>{}",
            failure(30, "wrong tax"),
            failure(38, "empty cart"),
            String::from_iter((0..8).map(|n| format!("<testcase classname='tests.test_lint' name='test_{n}'/>")))
        );
        scratch.write(
            &format!("runs/{hash}/junit.xml"),
            format!("<testsuite timestamp='{}'>{cases}</testsuite>", hour(run * 4 + 1)),
        );
    }
    let mut ingest = scratch.command(&["ingest", "app"]);
    let ingested = Outcome::from(ingest.env("PATH", std::env::var("PATH").unwrap()).output().unwrap()).exits(0);
    assert_contains(&ingested.stderr, "passed over 1 line of .github/CODEOWNERS; line 4");
    scratch.ok(&["ingest", "--each-folder", "runs", "--job", "unit"]);
    scratch
}

fn owners(listing: &Value) -> Vec<String> {
    let incidents = listing["incidents"].as_array().unwrap().iter();
    incidents.map(|it| format!("{} {}", it["tests"][0]["name"].as_str().unwrap(), it["owners"])).collect()
}

#[test]
fn incidents_and_suspects_have_the_owners_of_their_files_and_the_configuration_wins() {
    let scratch = shop();
    let all = scratch.json(&["report"]);
    assert_eq!(owners(&all), [r#"tests.test_tax.test_rounds ["@example/billing"]"#, r#"cart adds ["@example/web"]"#]);
    assert_eq!(all["incidents"][0]["suspects"][0]["owners"], json!(["@example/billing"]));
    let components = all["grids"][0]["rows"].as_array().unwrap().iter().map(|row| row["component"].clone());
    assert_eq!(Vec::from_iter(components), ["@example/billing", "@example/web", "@example/all"]);

    assert_eq!(owners(&scratch.json(&["detect", "--owner", "Example/Web"])), [r#"cart adds ["@example/web"]"#]);
    assert_eq!(scratch.json(&["rates", "--owner", "@example/all"])["rates"].as_array().unwrap().len(), 8);
    assert_contains(&scratch.error(&["detect", "--owner", "@example/biling"]), "did you mean");

    scratch.write("onset.toml", "[[owners]]\nname = 'tax office'\npaths = ['/pay/']\n");
    let incident = scratch.json(&["detect", "--owner", "tax office"])["incidents"][0].take();
    assert_eq!([&incident["owners"], &incident["suspects"][0]["owners"]], [&json!(["tax office"]); 2]);
}

#[test]
fn a_pattern_makes_owners_of_tags_and_a_link_opens_an_issue() {
    let (scratch, broken) = (Scratch::new(), ".".repeat(40) + &"F".repeat(8));
    let results = Results::default().series("e2e", "[sig-network] routes & pods", 3, &broken);
    scratch.ingest("results.csv", results.series("e2e", "[sig-node] boots", 3, &".".repeat(48)).csv());
    assert_contains(&scratch.error(&["detect", "--owner", "sig-node"]), "there are none");
    let report = "[report]\nissue_url = 'https://bugs.example/new?title={title}&body={body}'\n";
    scratch.write("onset.toml", format!("{report}[[owners]]\nname = '$1'\ntests = '\\[(sig-[\\w-]+)\\]'\n"));
    assert!(owners(&scratch.json(&["detect", "--owner", "sig-node"])).is_empty());
    let all = scratch.json(&["report"]);
    assert_eq!(all["incidents"][0]["owners"], json!(["sig-network"]));
    let link = url::Url::parse(all["stories"][0]["issue_url"].as_str().unwrap()).unwrap();
    let [(_, title), (_, body)] = &Vec::from_iter(link.query_pairs())[..] else { panic!("{link}") };
    assert!(title.starts_with("[sig-network] routes & pods: ") && body.contains("Owners: sig-network"), "{link}");
    assert_contains(&std::fs::read_to_string(scratch.path("onset-report/index.html")).unwrap(), "Open a new issue");
}

#[test]
fn each_owner_hears_once_of_their_own_even_if_another_webhook_fails() {
    let scratch = shop();
    let slack = Server::start(|asked| {
        if asked.path() == "/billing" && asked.repeats == 0 { Reply::new(404, "") } else { Reply::ok("") }
    });
    let hooks =
        ["billing", "web", "all"].map(|it| format!("[[owners]]\nname = '@example/{it}'\nwebhook_env = '{it}'\n"));
    scratch.write("onset.toml", QUICK.to_owned() + &hooks.concat());
    let night = || {
        let hooks = ["billing", "web", "all"].map(|name| (name, format!("{}/{name}", slack.url)));
        scratch.command(&["run", "-q"]).envs(hooks).output().unwrap().status.code().unwrap()
    };
    assert_eq!([night(), night(), night()], [2, 0, 0]);
    let told = slack
        .asked()
        .into_iter()
        .map(|it| (it.path().to_owned(), it.body.contains("test_rounds"), it.body.contains("cart adds")));
    let [billing, web] = [("/billing".to_owned(), true, false), ("/web".to_owned(), false, true)];
    assert_eq!(Vec::from_iter(told), [billing.clone(), web, billing]);
}
