pub mod base_release;
pub mod duration;
pub mod new_tests;
