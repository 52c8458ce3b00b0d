pub mod age;
pub mod describer;
pub mod other_releases;
pub mod silence;
pub mod streams;
pub mod variants;
