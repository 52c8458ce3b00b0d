//! The one definition of each idea that several commands rely on, so that they cannot contradict each other.
//!
//! Everything here is pure: no I/O and no clock. `docs/glossary.md` states the same rules for users.

pub mod clock;
pub mod cost;
pub mod coverage;
pub mod flake_cost;
pub mod flake_proof;
pub mod flaky;
pub mod implied_passes;
pub mod lag;
pub mod misdated;
pub mod namesakes;
pub mod numbers;
pub mod outage;
pub mod owners;
pub mod quarantine;
pub mod repeats;
pub mod revisits;
pub mod run_outcome;
pub mod run_size;
pub mod same_incident;
pub mod severity;
pub mod test_name;
pub mod timeline;
pub mod way;
