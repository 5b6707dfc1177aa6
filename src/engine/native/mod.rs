//! The crate's own engine. It is pure: it turns transforms into passes, and a pass into PTX.
//!
//! A *pass* is one kernel. Each line of its array is read, multiplied, transformed, perhaps
//! multiplied and transformed back, and written, and stays on chip in between.
//!
//! The planner works on *ports*: an array with the element-wise work next to it, addressed by sums
//! of labelled indices. Substituting for an index pads, crops, tiles, mirrors or splits an axis, so
//! the emitter knows none of those.
//!
//! | Files | Job |
//! |---|---|
//! | `linear`, `sums`, `port`, `pass` | what a pass does, as plain data |
//! | `model`, `design`, `images`, `memo` | how threads share lines or whole images, from the device's limits |
//! | `planner`, `chain`, `cascade`, `axis`, `phases`, `paired_images` | which passes a job takes |
//! | `caching` | what they prefetch, and what they let go of |
//! | `tables`, `roots` | constants, on the host and in a kernel |
//! | `butterfly`, `arrangement`, `stages`, `access`, `evaluate`, `bands`, `writer`, `emit` | the kernel |

mod access;
mod arrangement;
mod axis;
mod bands;
mod butterfly;
mod caching;
mod cascade;
mod chain;
mod design;
mod emit;
mod evaluate;
mod hardware;
mod images;
mod linear;
mod memo;
mod model;
mod opening;
mod paired_images;
mod pass;
mod phases;
mod planner;
mod port;
mod roots;
mod stages;
mod sums;
mod tables;
mod writer;

pub(crate) use axis::{AxisStep, packs};
pub(crate) use caching::PREFETCHED_TIME;
pub(crate) use cascade::{CircularAxis, Packing, Response};
pub(crate) use chain::{ChainWork, Link};
pub(crate) use design::{RANKED_DESIGNS, is_smooth};
pub(crate) use emit::Needs;
pub(crate) use hardware::{Hardware, Rates, Reported};
pub(crate) use images::ImageDesign;
pub(crate) use linear::Label;
pub(crate) use linear::Linear;
pub(crate) use model::{LAUNCH_BYTES, Size, arithmetic};
pub(crate) use pass::Pass;
pub(crate) use phases::LineWork;
pub(crate) use planner::{AxisWork, Planner};
pub(crate) use port::{MemoryView, Op, OperandPlace, Port};
pub(crate) use sums::{FrameOverlap, Sum, Sweep};
pub(crate) use tables::table_values;
