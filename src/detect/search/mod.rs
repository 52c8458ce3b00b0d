pub mod edges;
pub mod episode;
pub mod evidence;
pub mod fit;
pub mod scope_classes;
pub mod screen;
