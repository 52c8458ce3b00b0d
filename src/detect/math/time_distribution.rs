//! A probability distribution over the time of one event, such as an onset.

use crate::detect::params::math::INTERVAL_COVERAGE;
use crate::detect::params::numeric::NEGLIGIBLE_GAP;
use crate::model::{Gap, Interval, Time};

/// Gaps in order that do not overlap, whose chances add up to 1. Within a gap, every moment is as likely.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeDistribution(pub Vec<Gap>);

impl TimeDistribution {
    /// Builds one from gaps that may overlap and need not add up to 1.
    pub fn new(gaps: &[Gap]) -> TimeDistribution {
        let total: f64 = gaps.iter().map(|gap| gap.chance).sum();
        let gaps = || gaps.iter().filter(|gap| gap.to > gap.from && gap.chance > total * NEGLIGIBLE_GAP);
        let mut edges: Vec<Time> = gaps().flat_map(|gap| [gap.from, gap.to]).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut cells: Vec<Gap> =
            edges.windows(2).map(|pair| Gap { from: pair[0], to: pair[1], chance: 0.0 }).collect();
        let kept: f64 = gaps().map(|gap| gap.chance).sum();
        for gap in gaps() {
            let first = cells.partition_point(|cell| cell.from < gap.from);
            for cell in cells[first..].iter_mut().take_while(|cell| cell.to <= gap.to) {
                cell.chance += gap.chance / kept * (cell.to - cell.from) as f64 / (gap.to - gap.from) as f64;
            }
        }
        TimeDistribution(cells)
    }

    /// For ascending times, the chance that the moment has come by each.
    pub fn by(&self, times: impl Iterator<Item = Time>) -> impl Iterator<Item = f64> {
        let (mut gaps, mut passed) = (self.0.iter().peekable(), 0.0);
        times.map(move |time| {
            while let Some(gap) = gaps.next_if(|gap| gap.to <= time) {
                passed += gap.chance;
            }
            let open = gaps.peek().filter(|gap| gap.from < time);
            passed + open.map_or(0.0, |gap| gap.chance * (time - gap.from) as f64 / (gap.to - gap.from) as f64)
        })
    }

    /// The shortest stretch of whole gaps that holds 95%, and the end of the gap in which the median falls.
    pub fn interval(&self) -> Option<Interval> {
        let gaps = &self.0;
        let (mut first, mut held, mut best) = (0, 0.0, None::<(Time, Time)>);
        for gap in gaps {
            held += gap.chance;
            while held - gaps[first].chance >= INTERVAL_COVERAGE {
                held -= gaps[first].chance;
                first += 1;
            }
            if held >= INTERVAL_COVERAGE && best.is_none_or(|(from, to)| gap.to - gaps[first].from < to - from) {
                best = Some((gaps[first].from, gap.to));
            }
        }
        let (earliest, latest) = best?;
        let median = self.by(gaps.iter().map(|gap| gap.to)).position(|passed| passed >= 0.5)?;
        Some(Interval { earliest, estimate: gaps[median].to, latest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gap(from: i64, to: i64, chance: f64) -> Gap {
        Gap { from: Time(from), to: Time(to), chance }
    }

    #[test]
    fn overlapping_gaps_share_their_chance_by_length() {
        let times = TimeDistribution::new(&[gap(0, 40, 2.0), gap(30, 40, 2.0)]);
        assert_eq!(times.0, [gap(0, 30, 0.375), gap(30, 40, 0.625)]);
        let by: Vec<_> = times.by([Time(0), Time(15), Time(30), Time(99)].into_iter()).collect();
        assert_eq!(by, [0.0, 0.1875, 0.375, 1.0]);
    }

    #[test]
    fn the_interval_leaves_out_a_thin_tail_and_ends_on_runs() {
        let times = TimeDistribution::new(&[gap(0, 100, 0.04), gap(100, 110, 0.2), gap(110, 120, 0.76)]);
        assert_eq!(times.interval(), Some(Interval { earliest: Time(100), estimate: Time(120), latest: Time(120) }));
        assert_eq!(TimeDistribution::new(&[]).interval(), None);
    }
}
