//! What all the types ask of their arguments.

use crate::error::{Result, ensure, error};
use crate::graph::FineGrid;

pub(super) fn check_tolerance(tolerance: f64) -> Result<()> {
    ensure!(
        0.0 < tolerance && tolerance < 1.0,
        "the tolerance is {tolerance}; make it above 0 and below 1"
    );
    Ok(())
}

pub(super) fn check_count(count: usize) -> Result<()> {
    ensure!(
        count <= FineGrid::MOST,
        "there are {count} points; transform fewer than 2^31 at a time"
    );
    Ok(())
}

/// The axes and the number of the points whose coordinates have this shape.
pub(super) fn points_of(shape: &[usize]) -> Result<[usize; 2]> {
    match *shape {
        [count] => Ok([1, count]),
        [rank @ 1..=3, count] => Ok([rank, count]),
        _ => Err(error!(
            InvalidArgument,
            "the coordinates have the shape {shape:?}; give a row for each of 1 to 3 axes"
        )),
    }
}

pub(super) fn check_strengths(shape: &[usize], count: usize) -> Result<()> {
    ensure!(
        shape.last() == Some(&count),
        "the strengths have the shape {shape:?}; give a last axis for the {count} points"
    );
    Ok(())
}
