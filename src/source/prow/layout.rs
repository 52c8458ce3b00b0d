//! What a folder is, by its place in a bucket. A folder's path is empty or ends in `/`.

use crate::model::Time;

/// The moment from which Prow's 19-digit build ids count milliseconds, in all but their lowest 22 bits.
const ID_EPOCH: Time = Time(1_288_834_974_657);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// Only its content can tell.
    Unknown,
    /// It holds a folder for each job.
    Jobs,
    /// It holds a folder for each run.
    Runs,
    /// `pr-logs/directory/JOB/`: for each run, `ID.txt` holds the URL of its folder.
    Pointers,
    Run,
}

impl Level {
    pub fn of(folder: &str) -> Level {
        let parts = parts(folder);
        let Some(jobs) = depth_of_jobs(&parts) else { return Level::Unknown };
        match parts.len() - jobs {
            0 => Level::Jobs,
            1 if parts[..jobs].ends_with(&["pr-logs", "directory"]) => Level::Pointers,
            1 => Level::Runs,
            _ => Level::Run,
        }
    }
}

pub fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty()).collect()
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// How many parts of a path lead to the folder of jobs.
fn depth_of_jobs(parts: &[&str]) -> Option<usize> {
    let top = parts.iter().position(|part| matches!(*part, "logs" | "pr-logs"))?;
    match parts[top..] {
        ["logs", ..] => Some(top + 1),
        [_, "directory", ..] => Some(top + 2),
        [_, "pull", pull, ..] if pull == "batch" || is_number(pull) => Some(top + 3),
        [_, "pull", _, _, ..] => Some(top + 4),
        _ => None,
    }
}

/// A path as a folder. One that leads into a run stops at the run.
pub fn up_to_run(path: &str) -> String {
    let parts = parts(path);
    let depth = depth_of_jobs(&parts).map_or(parts.len(), |jobs| jobs + 2);
    parts.iter().take(depth).map(|part| format!("{part}/")).collect()
}

/// The pull request that a run's path names: `org/repo#12`, `12` for the default repository, or `batch`.
pub fn pull_request(run: &str) -> Option<String> {
    match parts(run)[..] {
        [.., "pr-logs", "pull", pull, _, _] => Some(pull.to_owned()),
        [.., "pr-logs", "pull", repo, pull, _, _] => Some(format!("{}#{pull}", repo.replacen('_', "/", 1))),
        _ => None,
    }
}

/// The time that a build id encodes. Any 19 digits are taken for such an id, so the time may be meaningless.
pub fn time_in_id(id: &str) -> Option<Time> {
    let id: u64 = id.parse().ok().filter(|_| id.len() == 19)?;
    Some(ID_EPOCH + (id >> 22) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_tells_the_level() {
        for (folder, level) in [
            ("", Level::Unknown),
            ("ci/logs/", Level::Jobs),
            ("logs/logs/", Level::Runs),
            ("pr-logs/pull/org_repo/", Level::Unknown),
            ("pr-logs/pull/org_repo/12/", Level::Jobs),
            ("pr-logs/pull/12/e2e/", Level::Runs),
            ("pr-logs/pull/batch/e2e/7/", Level::Run),
            ("pr-logs/directory/e2e/", Level::Pointers),
        ] {
            assert_eq!(Level::of(folder), level, "{folder}");
        }
        assert_eq!(up_to_run("pr-logs/pull/o_r/12/e2e/7/artifacts/a.txt"), "pr-logs/pull/o_r/12/e2e/7/");
        assert_eq!(pull_request("pr-logs/pull/o_r_s/12/e2e/7/").unwrap(), "o/r_s#12");
    }

    #[test]
    fn a_long_id_tells_its_time() {
        assert_eq!(time_in_id("1549300279667593216").unwrap().to_string(), "2022-07-19 07:49");
        assert_eq!(time_in_id("1000"), None);
    }
}
