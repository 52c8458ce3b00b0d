pub mod background;
pub mod batch_failures;
pub mod failure_pattern;
pub mod grow;
pub mod membership;
pub mod merge;
pub mod messages;
