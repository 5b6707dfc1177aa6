//! The kernel of a scan, in which each thread takes the steps of one run in turn.

mod code;
mod kernel;
mod launch;
mod steps;
mod thread;
mod tiles;

pub(crate) use code::ScanCode;
pub(crate) use launch::{Scan, ScanWalk};
