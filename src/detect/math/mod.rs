//! Stage 2: the model's arithmetic, on counts and times alone.

pub mod bayes;
pub mod contrast;
pub mod log_product;
pub mod ranks;
pub mod time_distribution;
pub mod usual_rate;
pub mod window_factors;
