//! What is remembered about incidents from night to night: their ids, and what people said about them.

mod fix;
mod ledger;
mod mark;
mod quarantine;
mod records;
mod triage;
mod tries;

pub use fix::locate;
pub use ledger::Ledger;
pub use quarantine::{QuarantineRecord, quarantines};
pub use records::{Record, Records, add_acceptance, add_quarantine, add_record, read_records};
pub use triage::{Tracked, triage, unmatched};
pub use tries::Searches;
