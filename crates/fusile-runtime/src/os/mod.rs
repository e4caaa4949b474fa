//! Every call that the runtime makes to Unix itself. A port to another system replaces this module.

pub mod files;
pub mod libraries;
pub mod pages;
pub mod process;
pub mod signals;
