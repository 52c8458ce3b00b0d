//! Gathers the shifts that began together in the same jobs.

use std::sync::Arc;

use super::profile::{Candidate, Profile};
use super::shift::Shift;
use super::tell::Member;
use crate::detect::index::Index;
use crate::detect::params::evidence::FEWEST_HITS;
use crate::detect::params::measures::{NEAR_RUNS, RUNS_OF_A_LEVEL, SHARED_HITS, STEP_ODDS};
use crate::detect::search::episode::Episode;
use crate::model::Finding;

pub struct Together<'a> {
    /// The first has the episode.
    pub members: Vec<Member<'a>>,
    pub episode: Episode,
    pub is_worse: bool,
}

/// Each shift joins the strongest that it moved with.
pub fn gather<'a>(index: &Index, mut shifts: Vec<(Arc<Profile<'a>>, Shift)>) -> Vec<Together<'a>> {
    shifts.sort_by(|a, b| b.1.episode.evidence.total_cmp(&a.1.episode.evidence));
    let mut groups: Vec<Together> = vec![];
    for (profile, shift) in shifts {
        let home = groups.iter().position(|group| !group.has(&profile) && group.takes(index, &profile, &shift));
        let Shift { framed, episode, is_worse } = shift;
        let member = Member { profile, framed, is_firm: episode.evidence >= 0.0 };
        match home {
            Some(place) => groups[place].members.push(member),
            None if episode.evidence > Finding::WORTH_WATCHING => {
                groups.push(Together { members: vec![member], episode, is_worse })
            }
            None => {}
        }
    }
    groups
}

impl<'a> Together<'a> {
    fn has(&self, profile: &Arc<Profile<'a>>) -> bool {
        Arc::ptr_eq(&self.members[0].profile, profile)
    }

    fn takes(&self, index: &Index, profile: &Profile, Shift { framed, episode, is_worse }: &Shift) -> bool {
        let (ours, theirs) = (self.episode.window, episode.window);
        let is_close = || {
            let mut tracks = profile.tracks.iter().filter(|track| episode.inside.has(track.job));
            tracks.all(|track| track.place(ours.start).abs_diff(track.place(theirs.start)) <= NEAR_RUNS)
        };
        // The onset of a tail is so wide that it overlaps others by chance.
        let is_alike = self.members[0].framed.is_tail == framed.is_tail;
        if self.is_worse != *is_worse || !((is_alike && self.episode.began_with(episode)) || is_close()) {
            return false;
        }
        let first = &episode.hits[..episode.hits.len().min(RUNS_OF_A_LEVEL)];
        let in_scope = first.iter().filter(|&&run| self.episode.inside.has(index.job[run])).count();
        // What goes on must not be told as recovered.
        let later = framed.series.counts(episode.inside.runs.words(ours.end..theirs.end.max(ours.end)));
        let goes_on = episode.recovery.is_none() && self.episode.recovery.is_some() && later.failures() >= FEWEST_HITS;
        in_scope as f64 >= SHARED_HITS * first.len() as f64 && !goes_on
    }

    /// Adds the measures that rose at its onset by too little to count by themselves.
    pub fn add_minor(&mut self, index: &Index, profiles: &[Arc<Profile<'a>>]) {
        let (start, runs) = (self.episode.window.start, self.episode.window.range());
        let candidate = Candidate { start, odds: 1.0, is_tail: false, job: None, within: index.all_runs() };
        for profile in profiles {
            let mut tracks = profile.tracks.iter().filter(|track| self.episode.inside.has(track.job));
            let rose =
                tracks.any(|track| track.steps.minor.iter().any(|at| at.abs_diff(track.place(start)) <= NEAR_RUNS));
            if rose && !self.members.iter().any(|member| Arc::ptr_eq(&member.profile, profile)) {
                let framed = profile.framed(index, &candidate);
                if profile.odds(&profile.inside(&framed, &self.episode), &runs, false, &[]) >= STEP_ODDS {
                    self.members.push(Member { profile: profile.clone(), framed, is_firm: false });
                }
            }
        }
    }
}
