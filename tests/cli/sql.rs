//! `onset sql`.

use crate::support::{Scratch, assert_contains};

#[test]
fn an_unknown_name_lists_the_ready_queries() {
    assert_contains(&Scratch::new().error(&["sql", "job-rates"]), "job-pass-rates");
}

#[test]
#[cfg(not(feature = "sql"))]
fn without_the_engine_it_says_how_to_get_it() {
    assert_contains(&Scratch::new().error(&["sql", "SELECT 1"]), "--features sql");
}

#[cfg(feature = "sql")]
mod engine {
    use serde_json::json;

    use super::*;
    use crate::support::{Results, hour};

    const JOB: &str = "periodic-ci-openshift-release-master-ci-4.14-e2e-gcp";

    fn filled() -> Scratch {
        let scratch = Scratch::new();
        scratch.write("onset.toml", "lake = \"it's a \\\"lake\\\"\"");
        scratch.ingest("results.csv", Results::default().series(JOB, "boots", 24, ".F~.").csv());
        scratch.ingest("changes.csv", "payload,created_at,repo,number\np1,2024-01-01T00:00:00Z,example/app,7\n");
        scratch
    }

    #[test]
    fn the_views_have_the_derived_columns() {
        let scratch = filled();
        let rows = |sql| scratch.json(&["sql", sql])["rows"].clone();
        assert_eq!(
            rows("SELECT job, run_id, started_at, test, release, variant_platform FROM results WHERE status = 'fail';"),
            json!([{"job": JOB, "run_id": "1", "started_at": hour(24), "test": "boots", "release": "4.14",
                    "variant_platform": "gcp"}])
        );
        assert_eq!(rows("SELECT count(*) AS n FROM runs WHERE started_at > '2024-01-02' -- late"), json!([{"n": 2}]));
        assert_eq!(rows("SELECT number FROM changes JOIN payloads USING (payload)"), json!([{"number": 7}]));
        assert_eq!(rows("job-pass-rates")[0]["pass_rate"], 0.75);
    }

    #[test]
    fn results_go_by_the_names_of_today() {
        let scratch = Scratch::new();
        scratch.write("onset.toml", "[renames]\nboots = 'starts'\nstarts = \"it's up\"");
        let rows = ["boots", "it's up", "stops"].map(|test| format!("e2e,{test},2024-01-01,{test},pass\n")).concat();
        scratch.ingest("results.csv", format!("job,run_id,started_at,test,status\n{rows}"));
        assert_eq!(
            scratch.json(&["sql", "SELECT test, count(*) AS n FROM results GROUP BY test ORDER BY test"])["rows"],
            json!([{"test": "it's up", "n": 2}, {"test": "stops", "n": 1}])
        );
    }

    #[test]
    fn an_empty_lake_has_empty_views() {
        let sql = "SELECT count(test) AS n FROM results, runs, payloads, changes";
        let outcome = Scratch::new().run(&["sql", sql, "--format", "csv"]).exits(0);
        assert_eq!(outcome.stdout, "n\n0\n");
        assert_contains(&outcome.stderr, "onset ingest");
    }

    #[test]
    fn every_type_prints() {
        let sql = "SELECT 1.50 AS a, 1e20::HUGEINT AS b, 'nan'::DOUBLE AS c, true AS d, NULL AS e, [1, 2] AS f, \
                   DATE '2024-01-02' AS g, INTERVAL 3 DAY AS h, TIMESTAMPTZ '2024-01-02 03:04:05+00' AS i, '7' AS j";
        let expected = json!({"a": 1.5, "b": "100000000000000000000", "c": "nan", "d": true, "e": null, "f": "[1, 2]",
                              "g": "2024-01-02", "h": "3 days", "i": "2024-01-02T03:04:05Z", "j": "7"});
        assert_eq!(Scratch::new().json(&["sql", sql])["rows"][0], expected);
    }

    #[test]
    fn only_reading_the_lake_is_allowed() {
        let scratch = filled();
        for sql in
            ["COPY runs TO 'copy.csv'", "SELECT 1; COPY runs TO 'copy.csv'", "ATTACH 'copy.db'", "DROP VIEW runs"]
        {
            assert_contains(&scratch.error(&["sql", sql]), "single SELECT");
        }
        assert_contains(&scratch.error(&["sql", "FROM read_csv('results.csv')"]), "disabled");
        assert!(!scratch.path("copy.csv").exists() && !scratch.path("copy.db").exists());
        let settings = "SELECT DISTINCT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'";
        assert_eq!(scratch.json(&["sql", settings])["rows"], json!([{"value": "false"}]));
    }
}
