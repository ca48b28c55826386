//! Built-ins of modules and funs.

mod modules;
