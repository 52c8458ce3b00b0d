//! What is remembered about incidents from night to night.

mod ledger;

pub use ledger::Ledger;
