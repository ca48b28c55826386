//! Built-in functions that work in slices, so that a large input starves no one.

pub use trapline_builtins::md5;
