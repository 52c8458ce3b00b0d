//! What the scenario plants, for checking an analysis against.

use super::scenario::{self, Pull, SCENARIO};
use super::timeline::Tag;

/// The planted regressions and their causes. They are the same for every seed.
#[derive(Clone, Debug)]
pub struct Truth {
    pub sandbox: Planted,
    pub disruption: Planted,
    pub slowdown: Planted,
    /// The pull requests that were reverted to no effect, as `repo#number`.
    pub innocent: Vec<String>,
    /// Every payload, oldest first.
    pub payloads: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Planted {
    /// The tests that it can affect, the main one first.
    pub tests: Vec<String>,
    /// `repo#number`, or a package's name.
    pub cause: String,
    /// The payloads that carry it, oldest first.
    pub payloads: Vec<String>,
}

pub fn truth() -> Truth {
    let tags = Tag::all(&SCENARIO);
    let payloads = |keep: &dyn Fn(&Tag) -> bool| tags.iter().filter(|tag| keep(tag)).map(Tag::name).collect();
    let key = |pull: &Pull| format!("{}/{}#{}", scenario::OWNER, pull.repo, pull.number);
    let regression = |name: &str| {
        let planted = SCENARIO.regressions.iter().find(|planted| planted.name == name).expect("it is in the scenario");
        let tests =
            planted.symptoms.iter().flat_map(|symptom| SCENARIO.test_names().filter(|test| symptom.can_affect(test)));
        Planted {
            tests: tests.map(str::to_owned).collect(),
            cause: key(&planted.cause),
            payloads: payloads(&|tag| tag.carries(&planted.cause)),
        }
    };
    Truth {
        sandbox: regression("sandbox"),
        disruption: regression("disruption"),
        slowdown: Planted {
            tests: vec![SCENARIO.steps.prepare.name.clone(), crate::model::OVERALL.to_owned()],
            cause: SCENARIO.slowdown.package.names[0].clone(),
            payloads: payloads(&|tag| tag.has(SCENARIO.slowdown.at)),
        },
        innocent: SCENARIO.innocent.iter().map(key).collect(),
        payloads: payloads(&|_| true),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::demo::runs::{self, Run};
    use crate::model::stats::median;
    use crate::model::{Counts, Status};

    fn on_gcp_with_ovn(run: &Run) -> bool {
        run.job.contains("-gcp-ovn")
    }

    #[test]
    fn the_sandbox_test_drops_on_gcp_with_ovn_only() {
        let sandbox = truth().sandbox;
        assert_eq!(sandbox.payloads[0], "4.14.0-0.ci-2023-04-04-143533");
        let tags = Tag::all(&SCENARIO);
        let runs = runs::simulate(&SCENARIO, &tags, &mut Rng::with_seed(1));
        for (inside, after, rate) in [(true, false, 0.85), (true, true, 0.03), (false, true, 0.85)] {
            let mut counts = Counts::default();
            runs.iter()
                .filter(|run| on_gcp_with_ovn(run) == inside && sandbox.payloads.contains(&run.tag.name()) == after)
                .filter_map(|run| run.rows.iter().find(|row| row.test == sandbox.tests[0]))
                .for_each(|row| counts.add(row.status == Status::Pass));
            assert!((counts.rate().unwrap() - rate).abs() < 0.06, "{counts:?} is not near {rate}");
        }
        for tag in &tags {
            let count = runs.iter().filter(|run| run.tag.created == tag.created && on_gcp_with_ovn(run)).count();
            assert!((4..=6).contains(&count), "{} has {count} runs", tag.name());
        }
    }

    #[test]
    fn one_step_and_the_total_slow_by_five_minutes() {
        let slowdown = truth().slowdown;
        let tags = Tag::all(&SCENARIO);
        let runs = runs::simulate(&SCENARIO, &tags, &mut Rng::with_seed(1));
        let minutes = |test: &str, after: bool| {
            let runs = runs.iter().filter(|run| slowdown.payloads.contains(&run.tag.name()) == after);
            let rows = runs.flat_map(|run| &run.rows).filter(|row| row.test == test && row.status == Status::Pass);
            median(&mut rows.map(|row| f64::from(row.seconds.unwrap()) / 60.0).collect::<Vec<_>>()).unwrap()
        };
        for (test, growth) in
            [(&slowdown.tests[0], 5.0), (&slowdown.tests[1], 5.0), (&SCENARIO.steps.install.name, 0.0)]
        {
            assert!((minutes(test, true) - minutes(test, false) - growth).abs() < 1.5, "{test}");
        }
    }
}
