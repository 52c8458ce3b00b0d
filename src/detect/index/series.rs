//! One symptom's hits and misses over a history's runs, which is all that the search sees.

use super::Index;
use super::run_set::{RunSet, Word, Words};
use crate::model::{Counts, JobIndex, PerJob, RunIndex};

/// One run in a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub run: RunIndex,
    pub job: JobIndex,
    pub hit: bool,
}

impl Point {
    /// What it adds to the hits beyond the number that the jobs' `usual` rates give.
    pub fn excess(&self, usual: &PerJob<f64>) -> f64 {
        f64::from(u8::from(self.hit)) - usual[self.job]
    }
}

/// The runs that can show a symptom, and those that do. In its [`Counts`], a miss is a pass.
#[derive(Clone)]
pub struct Series {
    pub runs: RunSet,
    /// A subset of `runs`.
    pub hits: RunSet,
}

impl Series {
    pub fn of(index: &Index, points: &[Point]) -> Series {
        let hits = points.iter().filter(|point| point.hit).map(|point| point.run);
        Series { runs: index.set(points.iter().map(|point| point.run)), hits: index.set(hits) }
    }

    pub fn points(&self, index: &Index, among: impl Words) -> impl DoubleEndedIterator<Item = Point> {
        let runs = among.flat_map(|word| self.runs.keep(word));
        runs.map(|run| Point { run, job: index.job[run], hit: self.hits.contains(run) })
    }

    pub fn hits(&self, among: impl Words) -> impl Iterator<Item = RunIndex> {
        among.flat_map(|word| self.hits.keep(word))
    }

    pub fn misses(&self, among: Word) -> Word {
        self.hits.lack(self.runs.keep(among))
    }

    pub fn counts(&self, among: impl Words) -> Counts {
        among.map(|word| Counts { runs: self.runs.keep(word).size(), passes: self.misses(word).size() }).sum()
    }

    pub fn by_job(&self, index: &Index, among: impl Words) -> PerJob<Counts> {
        let (mut runs, mut hits) = (index.per_job(0), index.per_job(0));
        for word in among {
            self.runs.keep(word).for_each(|run| runs[index.job[run]] += 1);
            self.hits.keep(word).for_each(|run| hits[index.job[run]] += 1);
        }
        runs.into_iter().zip(hits).map(|(runs, hits)| Counts { runs, passes: runs - hits }).collect()
    }

    /// Only its points in these runs.
    pub fn within(&self, index: &Index, runs: impl Words) -> Series {
        let mut part = Series::of(index, &[]);
        part.extend(self, runs);
        part
    }

    pub fn remove(&mut self, runs: impl Words) {
        for word in runs {
            self.runs.remove(word);
            self.hits.remove(word);
        }
    }

    /// Copies the points of `other` in the runs `among`, except where it already has a point.
    pub fn extend(&mut self, other: &Series, among: impl Words) {
        for word in among {
            let new = self.runs.lack(word);
            self.runs.add(other.runs.keep(new));
            self.hits.add(other.hits.keep(new));
        }
    }

    /// The misses in runs that were [broken off](Index::broken_off). They must not count towards a recovery.
    pub fn misses_cut_short(&self, index: &Index) -> impl Words {
        index.broken_off.words().map(|word| self.misses(word))
    }
}

/// A series with each job's totals, so that only the runs inside a window need counting.
#[derive(Clone)]
pub struct Counted {
    pub series: Series,
    pub by_job: PerJob<Counts>,
}

impl Counted {
    pub fn new(index: &Index, series: Series) -> Counted {
        Counted { by_job: series.by_job(index, series.runs.words()), series }
    }

    pub fn without(mut self, index: &Index, runs: impl Words) -> Counted {
        let removed = self.series.by_job(index, runs.clone());
        self.series.remove(runs);
        Counted { by_job: difference(&self.by_job, &removed), ..self }
    }
}

/// `whole` minus `part`, for each job.
pub fn difference(whole: &PerJob<Counts>, part: &PerJob<Counts>) -> PerJob<Counts> {
    let rest =
        |(whole, part): (&Counts, &Counts)| Counts { runs: whole.runs - part.runs, passes: whole.passes - part.passes };
    whole.iter().zip(part).map(rest).collect()
}
