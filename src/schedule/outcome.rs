//! A finished schedule.

use super::explain;
use super::memory::Address;
use super::tasks::{Task, TaskTree};
use crate::engine::recipe::{Method, Recipe};
use std::sync::Arc;

pub(crate) struct Schedule {
    pub method: Method,
    /// Whether the setup reads arguments, and so runs whenever those are set.
    pub has_settings: bool,
    /// What depends on no other argument. It fills the fixed memory.
    pub setup: Vec<TaskTree<Task<Address>>>,
    pub main: Vec<TaskTree<Task<Address>>>,
    /// What the fixed memory has before that, at these bytes.
    pub tables: Vec<(usize, Arc<[u8]>)>,
    pub fixed_bytes: usize,
    /// What the setup takes while it runs, and what each call does.
    pub temporary_bytes: [usize; 2],
}

impl Schedule {
    /// The sum of a measure over the recipes of a call.
    pub fn total(&self, measure: impl Fn(&Recipe) -> f64) -> f64 {
        fn of(trees: &[TaskTree<Task<Address>>], measure: &dyn Fn(&Recipe) -> f64) -> f64 {
            let of_tree = |tree: &TaskTree<Task<_>>| match tree {
                TaskTree::Run(task) => measure(&task.recipe),
                TaskTree::Repeat { count, body } => *count as f64 * of(body, measure),
            };
            trees.iter().map(of_tree).sum()
        }
        of(&self.main, &measure)
    }

    /// A line for each task of a call.
    pub fn explain(&self) -> String {
        explain::explain(&self.main, "")
    }
}
