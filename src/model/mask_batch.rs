//! Masks the credentials in a batch's test names, links and titles. The lake masks messages, as it cuts them.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Batch, Payload, Run, RunResults, mask};

impl Batch {
    /// Jobs, run ids and payloads' names stay as they are, because they identify what is stored.
    pub fn masked(mut self) -> Batch {
        self.mask_tests();
        for RunResults { run, details, .. } in &mut self.runs {
            let files = details.iter_mut().flat_map(|(_, detail)| &mut detail.file);
            run.url.iter_mut().chain(&mut run.failure).chain(files).for_each(mask::in_place);
        }
        self.payloads.iter_mut().for_each(Payload::mask);
        self
    }

    fn mask_tests(&mut self) {
        let masked: Vec<Cow<str>> = self.tests.iter().map(|test| mask::name(test)).collect();
        let is_changed = |test: u32| matches!(masked.get(test as usize), Some(Cow::Owned(_)));
        if !(0..masked.len() as u32).any(is_changed) {
            return;
        }
        let mut names: Vec<String> = masked.iter().map(|name| name.to_string()).collect();
        let mut places: FxHashMap<String, u32> = names.iter().cloned().zip(0..).collect();
        for seen in self.runs.iter_mut().filter(|seen| seen.results.iter().any(|result| is_changed(result.test))) {
            let unchanged = seen.results.iter().filter(|result| !is_changed(result.test));
            let mut numbering =
                mask::Numbering::beside(unchanged.filter_map(|it| Some(&**masked.get(it.test as usize)?)));
            let mut given = FxHashMap::<&str, u32>::default();
            let tests = seen
                .results
                .iter_mut()
                .map(|it| &mut it.test)
                .chain(seen.measurements.iter_mut().map(|it| &mut it.test));
            for test in tests.filter(|test| is_changed(**test)) {
                let (raw, name) = (&self.tests[*test as usize], &masked[*test as usize]);
                *test = *given.entry(raw).or_insert_with(|| {
                    *places.entry(numbering.next_name(name)).or_insert_with_key(|name| {
                        names.push(name.clone());
                        names.len() as u32 - 1
                    })
                });
            }
        }
        self.tests = names;
    }
}

impl Run {
    /// Its free text, apart from what identifies it.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let unread =
            self.unread.iter_mut().flat_map(|it| [&mut it.file, &mut it.cause].into_iter().chain(&mut it.first_test));
        self.url.iter_mut().chain(&mut self.failure).chain(unread)
    }

    /// The link to show of a stored run. An older onset stored links as they were given.
    pub fn shown_url(&self) -> Option<String> {
        self.url.as_deref().map(|url| mask::credentials(url).into_owned())
    }
}

impl Payload {
    pub fn mask(&mut self) {
        self.texts().for_each(mask::in_place);
    }

    /// The titles and links of its changes, and the links of its jobs.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let changes = self.changes.iter_mut().flatten().flat_map(|it| [&mut it.title].into_iter().chain(&mut it.url));
        changes.chain(self.jobs.iter_mut().flat_map(|job| job.url.iter_mut().chain(&mut job.earlier)))
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{Batch, PayloadJob, RunResults, Status, TestResult, mask};

    fn batch(tests: &[&str], runs: &[&[u32]]) -> Batch {
        let result = |&test: &u32| TestResult { test, status: Status::Pass, duration_s: None };
        let run = |tests: &&[u32]| RunResults { results: tests.iter().map(result).collect(), ..RunResults::default() };
        let tests = tests.iter().map(|test| test.replace('*', &"Ab3".repeat(12))).collect();
        Batch { tests, runs: runs.iter().map(run).collect(), ..Batch::default() }
    }

    fn names(batch: &Batch, run: usize) -> Vec<&str> {
        batch.runs[run].results.iter().map(|result| &*batch.tests[result.test as usize]).collect()
    }

    #[test]
    fn names_that_collide_in_a_run_are_numbered_in_that_run() {
        let tests = ["t ghp_*a", "t ghp_*b", "plain", "t ghp_[masked]"];
        let masked = batch(&tests, &[&[1, 2, 0, 1], &[0], &[0, 3]]).masked();
        let (first, second) = ("t ghp_[masked]", "t ghp_[masked] (2)");
        assert_eq!(names(&masked, 0), [first, "plain", second, first]);
        assert_eq!(names(&masked, 1), [first]);
        assert_eq!(names(&masked, 2), [second, first]);
        assert!(!masked.tests.concat().contains("Ab3"));
        assert_eq!(masked.clone().masked(), masked);
    }

    #[test]
    fn a_masked_link_leads_to_the_same_host_and_run() {
        let link = mask::credentials("https://me:a/b@ci.example/logs/e2e/12?token=abc&tab=1");
        assert_eq!(link, "https://me:[masked]@ci.example/logs/e2e/12?token=[masked]&tab=1");
        assert_eq!(url::Url::parse(&link).unwrap().host_str(), Some("ci.example"));
        assert_eq!(PayloadJob::run_in(&link), Some(("e2e", "12")));
    }
}
